#include "settings/entry.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

const plait_error *pl_config_error(const char *format, ...)
{
    const plait_error like = {.code = PLAIT_ECONFIG, .index = PLAIT_NO_INDEX};
    va_list arguments;
    va_start(arguments, format);
    const plait_error *error = pl_error_newv(&like, (plait_bytes){0}, format, arguments);
    va_end(arguments);
    return error;
}

const plait_error *pl_memory_error(void)
{
    const plait_error like = {.code = PLAIT_ENOMEM, .index = PLAIT_NO_INDEX};
    return pl_error_new(&like, (plait_bytes){0}, "%s", plait_code_text(PLAIT_ENOMEM));
}

int pl_raise(const plait_error *error)
{
    if (error == NULL)
        return PLAIT_OK;
    const int code = pl_fail_with(error);
    plait_error_free(error);
    return code;
}

/* The core's text settings that are more than free text. */
typedef struct form {
    const char *accepts;
    bool (*holds)(const pl_entry *entry);
    bool any_case;
} form;

static bool is_count(const pl_entry *entry)
{
    return pl_workers_parse(entry->text, 1) != 0;
}

static bool is_not_empty(const pl_entry *entry)
{
    return entry->text[strspn(entry->text, ", \t")] != '\0';
}

/* A file is read from whatever directory a program runs in, so it must not name that one. */
static bool is_search_path(const pl_entry *entry)
{
    pl_span list = pl_span_of(entry->text);
    pl_span directory;
    while ((entry->flags & PL_ENTRY_FILE) && pl_span_next(&list, ':', &directory))
        if (directory.at < directory.end && *directory.at != '/')
            return false;
    return true;
}

/* Likewise: programs in two directories would each get a lock of their own. */
static bool is_directory(const pl_entry *entry)
{
    return !(entry->flags & PL_ENTRY_FILE) || entry->text[0] == '\0' || entry->text[0] == '/';
}

static const form *form_of(const pl_declared *declared)
{
    static const form count = {"auto, a number from 1 to 4096, -1 (all), -2 (all but one) and so "
                               "on, or a share such as 50%",
                               is_count, true};
    static const form backends = {"names of backends, separated by commas", is_not_empty, true};
    static const form backend = {"the name of a backend", is_not_empty, true};
    static const form observers = {"names of plugins, separated by commas", NULL, true};
    static const form path = {"directories, separated by colons (absolute ones, in a file)",
                              is_search_path, false};
    static const form directory = {"a directory (an absolute one, in a file)", is_directory, false};
    static const form *const forms[PL_CORE_SETTINGS + 1] = {
        [PL_SET_WORKERS] = &count,        [PL_SET_BACKEND] = &backends,
        [PL_SET_OBSERVERS] = &observers,  [PL_SET_PLUGIN_PATH] = &path,
        [PL_SET_LOCK_WORKERS] = &backend, [PL_SET_LOCK_LOCAL] = &backend,
        [PL_SET_LOCK_HOST] = &backend,    [PL_SET_LOCK_CLUSTER] = &backend,
        [PL_SET_LOCK_DIR] = &directory,   [PL_SET_LOCK_CLUSTER_DIR] = &directory};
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

const plait_error *pl_entry_add(pl_entry **list, pl_span key, pl_span text, const char *origin,
                                unsigned flags)
{
    const pl_span from = pl_span_of(origin);
    pl_entry *entry =
        malloc(sizeof *entry + pl_span_size(key) + pl_span_size(text) + pl_span_size(from) + 3);
    if (entry == NULL)
        return pl_memory_error();
    entry->next = *list;
    entry->flags = flags;
    char *origin_at = copy(entry->key, key);
    entry->origin = origin_at;
    entry->text = copy(origin_at, from);
    make_lower(entry->key);

    const pl_declared *declared = pl_registry_find(entry->key);
    const form *special = declared != NULL ? form_of(declared) : NULL;
    const bool any_case = special != NULL && special->any_case;
    copy(entry->text, any_case ? pl_span_trim(text) : text);
    if (any_case)
        make_lower(entry->text);
    *list = entry;
    return NULL;
}

void pl_entries_free(pl_entry *list)
{
    while (list != NULL) {
        pl_entry *next = list->next;
        free(list);
        list = next;
    }
}

const pl_entry *pl_entry_find(const plait_scope *scope, const pl_declared *declared)
{
    const unsigned barred = declared->setting.flags & PL_PRIVATE_FLAGS ? PL_ENTRY_FOREIGN : 0;
    const pl_entry *weak = NULL;
    for (; scope != NULL; scope = scope->parent) {
        for (const pl_entry *entry = scope->entries; entry != NULL; entry = entry->next) {
            if ((entry->flags & barred) || !pl_same_key(entry->key, declared->setting.key))
                continue;
            if (!(entry->flags & PL_ENTRY_WEAK))
                return entry;
            if (weak == NULL)
                weak = entry;
        }
    }
    return weak;
}

void pl_declared_describe(const pl_declared *declared, pl_buffer *out)
{
    const form *special = form_of(declared);
    if (special != NULL)
        pl_buffer_printf(out, "%s", special->accepts);
    else
        pl_value_describe(&declared->setting, out);
}

const plait_error *pl_entry_read(const pl_entry *entry, const pl_declared *declared,
                                 plait_value *value)
{
    const plait_setting *setting = &declared->setting;
    const form *special = entry != NULL ? form_of(declared) : NULL;
    value->text = entry != NULL ? entry->text : setting->fallback;
    value->origin = entry != NULL ? entry->origin : "default";
    if (pl_value_parse(setting, value->text, value) &&
        (special == NULL || special->holds == NULL || special->holds(entry)))
        return NULL;

    pl_buffer shown = {0};
    pl_buffer accepts = {0};
    pl_value_show(setting, value->text, &shown);
    pl_declared_describe(declared, &accepts);
    const plait_error *error =
        shown.failed || accepts.failed
            ? pl_memory_error()
            : pl_config_error("bad value \"%.100s%s\" for %s (from %s); expected %s", shown.data,
                              shown.size > 100 ? "..." : "", setting->key, value->origin,
                              accepts.data);
    pl_buffer_free(&shown);
    pl_buffer_free(&accepts);
    return error;
}
