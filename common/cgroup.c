/* CPU quotas of cgroups, version 1 and 2. */
#include "common/cpus.h"
#include "common/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* This process's place in the hierarchy that has the cpu controller. */
typedef struct group {
    const char *root;
    bool v1;
    char path[PATH_MAX];
} group;

static bool list_has(const char *list, const char *word)
{
    const size_t size = strlen(word);
    for (const char *at = list; (at = strstr(at, word)) != NULL; at += size)
        if ((at == list || at[-1] == ',') && (at[size] == ',' || at[size] == '\0'))
            return true;
    return false;
}

static bool join(char *path, const char *first, const char *second, const char *third)
{
    return (size_t)snprintf(path, PATH_MAX, "%s%s%s", first, second, third) < PATH_MAX;
}

/* Gives each line to `use`, until it returns true. */
static void each_line(const char *root, const char *name, bool (*use)(char *, void *), void *state)
{
    char path[PATH_MAX];
    FILE *file = join(path, root, name, "") ? fopen(path, "re") : NULL;
    if (file == NULL)
        return;
    char *line = NULL;
    size_t capacity = 0;
    for (bool done = false; !done && getline(&line, &capacity, file) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        done = use(line, state);
    }
    free(line);
    fclose(file);
}

/* "ID:CONTROLLERS:PATH". Where both versions are mounted, one of version 1 with cpu decides. */
static bool note_membership(char *line, void *state)
{
    group *self = state;
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    if (line == NULL || (*controllers != '\0' && !list_has(controllers, "cpu")))
        return false;
    self->v1 = *controllers != '\0';
    if (!join(self->path, line, "", ""))
        self->path[0] = '\0';
    return self->v1;
}

/* Reads up to two numbers; what is missing or no number, such as "max", is 0. */
static void read_numbers(const char *directory, const char *name, long long numbers[2])
{
    char path[PATH_MAX];
    char text[64] = {0};
    const int fd = join(path, directory, "/", name) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0) {
        if (PL_RETRY(read(fd, text, sizeof text - 1)) < 0)
            text[0] = '\0';
        close(fd);
    }
    char *rest = NULL;
    numbers[0] = strtoll(text, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

static unsigned quota_of(const char *directory, bool v1)
{
    long long numbers[2];
    read_numbers(directory, v1 ? "cpu.cfs_quota_us" : "cpu.max", numbers);
    const long long quota = numbers[0];
    if (quota <= 0)
        return UINT_MAX;
    if (v1)
        read_numbers(directory, "cpu.cfs_period_us", numbers);
    const long long period = numbers[v1 ? 0 : 1];
    if (period <= 0)
        return UINT_MAX;
    const long long cpus = (quota - 1) / period + 1;
    return cpus < UINT_MAX ? (unsigned)cpus : UINT_MAX;
}

typedef struct search {
    group group;
    unsigned cpus;
} search;

/* Climbs from the group at `below` to the mount point. False if there is no such group. */
static bool climb(search *self, const char *mount, const char *below)
{
    char directory[PATH_MAX];
    if (strcmp(below, "/") == 0)
        below = "";
    char members[PATH_MAX];
    if (!join(directory, self->group.root, mount, below) ||
        !join(members, directory, "/cgroup.procs", "") || access(members, F_OK) != 0)
        return false;
    char *top = directory + strlen(directory) - strlen(below);
    for (char *end = top + strlen(below); end != NULL; end = strrchr(top, '/')) {
        *end = '\0';
        const unsigned cpus = quota_of(directory, self->group.v1);
        self->cpus = cpus < self->cpus ? cpus : self->cpus;
    }
    return true;
}

/* mountinfo writes a space as \040. */
static char *unescape(char *text)
{
    char *to = text;
    for (const char *from = text; *from != '\0'; from++) {
        const bool octal = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to++ = (char)(octal ? (from[1] - '0') * 64 + (from[2] - '0') * 8 + from[3] - '0' : *from);
        from += octal ? 3 : 0;
    }
    *to = '\0';
    return text;
}

/* "ID PARENT DEVICE ROOT MOUNT OPTIONS [TAGS] - TYPE SOURCE OPTIONS" */
static bool try_mount(char *line, void *state)
{
    search *self = state;
    char *tail = strstr(line, self->group.v1 ? " - cgroup " : " - cgroup2 ");
    if (tail == NULL || (self->group.v1 && !list_has(strrchr(tail, ' ') + 1, "cpu")))
        return false;
    char *fields[5];
    for (size_t i = 0; i < 5; i++)
        fields[i] = strsep(&line, " ");
    if (line == NULL)
        return false;
    /* A container may have only its own part of the hierarchy mounted. */
    const char *top = unescape(fields[3]);
    const size_t size = strcmp(top, "/") == 0 ? 0 : strlen(top);
    const char *path = self->group.path;
    return strncmp(path, top, size) == 0 && (path[size] == '/' || path[size] == '\0') &&
           climb(self, unescape(fields[4]), path + size);
}

unsigned pl_cgroup_cpus(const char *root)
{
    search self = {.group.root = root, .cpus = UINT_MAX};
    each_line(root, "/proc/self/cgroup", note_membership, &self.group);
    /* A group outside our namespace shows as "/..", and none of its limits can be seen. */
    const char *path = self.group.path;
    if (path[0] != '/' || strncmp(path, "/../", 4) == 0 || strcmp(path, "/..") == 0)
        return UINT_MAX;
    /* The table of mounts is slow to read, so the usual place is tried first. */
    if (!climb(&self, self.group.v1 ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup", path))
        each_line(root, "/proc/self/mountinfo", try_mount, &self);
    return self.cpus;
}
