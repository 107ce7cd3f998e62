#include "loader/search.h"

#include "common/library.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "plait-"
#define SUFFIX ".so"

bool pl_is_plugin_name(const char *name)
{
    size_t size = 0;
    while (pl_is_name_letter(name[size]) && pl_lower(name[size]) == name[size])
        size++;
    return size > 0 && size <= PL_NAME_MAX && name[size] == '\0';
}

typedef struct walk {
    pl_span rest;
    bool ended;
    char directory[PATH_MAX + sizeof "/plait"];
} walk;

static char library_directory[PATH_MAX];

/* At load time, so that a later chdir cannot redirect it. */
__attribute__((constructor)) static void find_library(void)
{
    if (!pl_library_directory(library_directory))
        library_directory[0] = '\0';
}

static bool next_directory(walk *self)
{
    pl_span part;
    while (pl_span_next(&self->rest, ':', &part)) {
        /* An empty part does not mean the current directory, as it would in PATH. */
        if (part.at < part.end && pl_span_size(part) < PATH_MAX) {
            snprintf(self->directory, sizeof self->directory, "%.*s", PL_SPAN(part));
            return true;
        }
    }
    if (self->ended || library_directory[0] == '\0')
        return false;
    self->ended = true;
    snprintf(self->directory, sizeof self->directory, "%s/plait", library_directory);
    return true;
}

bool pl_search(const char *plugin_path, bool beside, const char *name, char *path,
               struct stat *info)
{
    walk self = {.rest = pl_span_of(plugin_path), .ended = !beside};
    while (next_directory(&self)) {
        /* A link that leads nowhere is found, and then refused: no other copy runs in its place. */
        if (snprintf(path, PATH_MAX, "%s/" PREFIX "%s" SUFFIX, self.directory, name) < PATH_MAX &&
            (stat(path, info) == 0 || lstat(path, info) == 0))
            return true;
    }
    return false;
}

bool pl_names_add(pl_names *names, const char *name)
{
    size_t at = 0;
    while (at < names->count && strcmp(names->names[at], name) < 0)
        at++;
    if (at < names->count && strcmp(names->names[at], name) == 0)
        return true;
    pl_name *grown = realloc(names->names, (names->count + 1) * sizeof *grown);
    if (grown == NULL)
        return false;
    memmove(grown + at + 1, grown + at, (names->count++ - at) * sizeof *grown);
    snprintf(grown[at], sizeof *grown, "%s", name);
    names->names = grown;
    return true;
}

static bool add_file(pl_names *names, const char *file)
{
    const char *suffix = strrchr(file, '.');
    if (strncmp(file, PREFIX, strlen(PREFIX)) != 0 || suffix == NULL || strcmp(suffix, SUFFIX) != 0)
        return true;
    const pl_span middle = {file + strlen(PREFIX), suffix};
    pl_name name;
    if ((size_t)snprintf(name, sizeof name, "%.*s", PL_SPAN(middle)) >= sizeof name)
        return true;
    return !pl_is_plugin_name(name) || pl_names_add(names, name);
}

bool pl_search_all(const char *plugin_path, pl_names *names)
{
    walk self = {.rest = pl_span_of(plugin_path)};
    bool whole = true;
    while (whole && next_directory(&self)) {
        DIR *files = opendir(self.directory);
        if (files == NULL) {
            whole = errno != ENOMEM;
            continue;
        }
        for (const struct dirent *file = NULL; whole && (file = readdir(files)) != NULL;)
            whole = add_file(names, file->d_name);
        closedir(files);
    }
    return whole;
}
