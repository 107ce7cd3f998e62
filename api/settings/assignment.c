#include "settings/assignment.h"

#include <stdlib.h>
#include <string.h>

int pl_raise(const plait_error *error)
{
    return error != NULL ? pl_fail_taking(error) : PLAIT_OK;
}

/* The core's text settings that are more than free text. */
typedef struct form {
    const char *accepts;
    bool (*holds)(const pl_assignment *given);
    bool any_case;
} form;

static bool is_count(const pl_assignment *given)
{
    return pl_workers_parse(given->text, 1) != 0;
}

static bool is_inner_threads(const pl_assignment *given)
{
    return strcmp(given->text, "keep") == 0 || strcmp(given->text, "share") == 0 ||
           (given->text[strspn(given->text, "0123456789")] == '\0' && is_count(given));
}

static bool is_not_empty(const pl_assignment *given)
{
    return given->text[strspn(given->text, ", \t")] != '\0';
}

/* A file is read from whatever directory a program runs in, so it must not name that one. */
static bool is_search_path(const pl_assignment *given)
{
    pl_span list = pl_span_of(given->text);
    pl_span directory;
    while ((given->flags & PL_ASSIGNMENT_FILE) && pl_span_next(&list, ':', &directory))
        if (directory.at < directory.end && *directory.at != '/')
            return false;
    return true;
}

/* Likewise: programs in two directories would each get a lock or a journal of their own. */
static bool is_directory(const pl_assignment *given)
{
    return !(given->flags & PL_ASSIGNMENT_FILE) || given->text[0] == '\0' || given->text[0] == '/';
}

static const form *form_of(const pl_declared *declared)
{
    static const form count = {"auto, a number from 1 to 4096, -1 (all), -2 (all but one) and so "
                               "on, or a share such as 50%",
                               is_count, true};
    static const form inner = {"keep, share, or a number from 1 to 4096", is_inner_threads, true};
    static const form backends = {"names of backends, separated by commas", is_not_empty, true};
    static const form backend = {"the name of a backend", is_not_empty, true};
    static const form observers = {"names of plugins, separated by commas", NULL, true};
    static const form path = {"directories, separated by colons (absolute ones, in a file)",
                              is_search_path, false};
    static const form directory = {"a directory (an absolute one, in a file)", is_directory, false};
    static const form *const forms[PL_CORE_SETTINGS + 1] = {
        [PL_SET_INNER_THREADS] = &inner,        [PL_SET_WORKERS] = &count,
        [PL_SET_BACKEND] = &backends,           [PL_SET_OBSERVERS] = &observers,
        [PL_SET_PLUGIN_PATH] = &path,           [PL_SET_LOCK_WORKERS] = &backend,
        [PL_SET_LOCK_LOCAL] = &backend,         [PL_SET_LOCK_HOST] = &backend,
        [PL_SET_LOCK_CLUSTER] = &backend,       [PL_SET_LOCK_DIR] = &directory,
        [PL_SET_LOCK_CLUSTER_DIR] = &directory, [PL_SET_JOURNAL] = &directory};
    return forms[pl_registry_core_id(declared)];
}

static char *copy(char *to, pl_span from)
{
    if (from.at != from.end)
        memcpy(to, from.at, pl_span_size(from));
    to[pl_span_size(from)] = '\0';
    return to + pl_span_size(from) + 1;
}

static void make_lower(char *text)
{
    for (; *text != '\0'; text++)
        *text = pl_lower(*text);
}

const plait_error *pl_assignment_add(pl_assignment **list, pl_span key, pl_span text,
                                     const char *origin, unsigned flags)
{
    return pl_assignment_add_for(list, NULL, key, text, origin, flags);
}

const plait_error *pl_assignment_add_for(pl_assignment **list, const char *glob, pl_span key,
                                         pl_span text, const char *origin, unsigned flags)
{
    const pl_span from = pl_span_of(origin);
    const pl_span pattern = pl_span_of(glob != NULL ? glob : "");
    pl_assignment *given = malloc(sizeof *given + pl_span_size(key) + pl_span_size(text) +
                                  pl_span_size(from) + pl_span_size(pattern) + 4);
    if (given == NULL)
        return pl_error_no_memory();
    given->next = *list;
    given->flags = flags;
    char *origin_at = copy(given->key, key);
    given->origin = origin_at;
    char *glob_at = copy(origin_at, from);
    given->glob = glob != NULL ? glob_at : NULL;
    given->text = copy(glob_at, pattern);
    make_lower(given->key);

    const pl_declared *declared = pl_registry_find(given->key);
    const form *special = declared != NULL ? form_of(declared) : NULL;
    const bool any_case = special != NULL && special->any_case;
    copy(given->text, any_case ? pl_span_trim(text) : text);
    if (any_case)
        make_lower(given->text);
    *list = given;
    return NULL;
}

void pl_assignments_free(pl_assignment *list)
{
    while (list != NULL) {
        pl_assignment *next = list->next;
        free(list);
        list = next;
    }
}

const pl_assignment *pl_assignment_find(const plait_scope *scope, const pl_declared *declared)
{
    const unsigned barred = declared->setting.flags & PL_PRIVATE_FLAGS ? PL_ASSIGNMENT_FOREIGN : 0;
    const pl_assignment *weak = NULL;
    const pl_assignment *for_job = NULL; /* yields only to a scope, even an enclosing one */
    for (; scope != NULL; scope = scope->parent) {
        for (const pl_assignment *given = scope->assignments; given != NULL; given = given->next) {
            if ((given->flags & barred) || given->glob != NULL ||
                !pl_same_key(given->key, declared->setting.key))
                continue;
            if (given->flags & PL_ASSIGNMENT_WEAK)
                weak = weak != NULL ? weak : given;
            else if (given->flags & PL_ASSIGNMENT_JOB)
                for_job = for_job != NULL ? for_job : given;
            else if (for_job == NULL || strcmp(given->origin, PL_SCOPE_ORIGIN) == 0)
                return given;
        }
    }
    return for_job != NULL ? for_job : weak;
}

void pl_declared_describe(const pl_declared *declared, pl_buffer *out)
{
    const form *special = form_of(declared);
    if (special != NULL)
        pl_buffer_printf(out, "%s", special->accepts);
    else
        pl_value_describe(&declared->setting, out);
}

const plait_error *pl_assignment_read(const pl_assignment *given, const pl_declared *declared,
                                      plait_value *value)
{
    const plait_setting *setting = &declared->setting;
    const form *special = given != NULL ? form_of(declared) : NULL;
    value->text = given != NULL ? given->text : setting->fallback;
    value->origin = given != NULL ? given->origin : "default";
    if (pl_value_parse(setting, value->text, value) &&
        (special == NULL || special->holds == NULL || special->holds(given))) {
        /* What runs on the main thread must run on a worker too. */
        if (given == NULL && declared == &pl_core_declared[PL_SET_STACK_SIZE] &&
            pl_stack_limit() > (size_t)value->integer)
            value->integer = (int64_t)pl_stack_limit();
        return NULL;
    }

    pl_buffer shown = {0};
    pl_buffer accepts = {0};
    pl_value_show(setting, value->text, &shown);
    pl_declared_describe(declared, &accepts);
    const plait_error *error =
        shown.failed || accepts.failed
            ? pl_error_no_memory()
            : pl_config_error("bad value \"%.100s%s\" for %s (from %s); expected %s", shown.data,
                              shown.size > 100 ? "..." : "", setting->key, value->origin,
                              accepts.data);
    pl_buffer_free(&shown);
    pl_buffer_free(&accepts);
    return error;
}
