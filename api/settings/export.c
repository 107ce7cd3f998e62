/* Scopes on their way to another process: a format number, a family key, then for each setting
 * that is not at its default its flags, key, text and origin. A job section's setting has
 * SECTION_MARK before its key, which makes a reader that knows no sections ignore it, and its glob
 * on a line before its origin. */
#include "settings/assignment.h"

#include <stdlib.h>
#include <string.h>

#define FORMAT 1U
#define SECTION_MARK "job:"
#define MOST_ASSIGNMENTS 4096U

static void add_joined(pl_buffer *out, const char *first, const char *between, const char *last)
{
    pl_buffer text = {0};
    pl_buffer_printf(&text, "%s%s%s", first, between, last);
    pl_buffer_add_text(out, text.data);
    out->failed |= text.failed;
    pl_buffer_free(&text);
}

static void add_assignment(pl_buffer *out, const pl_assignment *given)
{
    pl_buffer_add_u64(out, given->flags);
    if (given->glob == NULL) {
        pl_buffer_add_text(out, given->key);
        pl_buffer_add_text(out, given->text);
        pl_buffer_add_text(out, given->origin);
        return;
    }
    add_joined(out, SECTION_MARK, "", given->key);
    pl_buffer_add_text(out, given->text);
    add_joined(out, given->glob, "\n", given->origin);
}

static bool may_leave(const pl_declared *declared)
{
    return declared != NULL && !(declared->setting.flags & PL_PRIVATE_FLAGS);
}

/* Keys that no loaded plugin declares stay behind, since nothing says that they are not secret. */
void pl_scope_export(const plait_scope *scope, pl_buffer *out)
{
    pl_buffer_add_u64(out, FORMAT);
    pl_buffer_add_u64(out, 0);
    for (const pl_declared *at = pl_registry_next(NULL); at != NULL; at = pl_registry_next(at)) {
        const pl_assignment *given = pl_assignment_find(scope, at);
        if (given != NULL && may_leave(at))
            add_assignment(out, given);
    }
    for (; scope != NULL && scope->has_sections; scope = scope->parent)
        for (const pl_assignment *given = scope->assignments; given != NULL; given = given->next)
            if (given->glob != NULL && may_leave(pl_registry_find(given->key)))
                add_assignment(out, given);
}

/* Every assignment goes, strongest first, so a worker forked before a reload is right too. */
void pl_scope_export_to_forks(const plait_scope *scope, pl_buffer *out)
{
    pl_buffer_add_u64(out, FORMAT);
    pl_buffer_add_u64(out, pl_family_key());
    for (; scope != NULL; scope = scope->parent)
        for (const pl_assignment *given = scope->assignments; given != NULL; given = given->next)
            add_assignment(out, given);
}

static const char *read_text(pl_reader *reader)
{
    const plait_bytes field = pl_read_field(reader);
    if (!reader->failed && strnlen(field.data, field.size + 1) != field.size)
        reader->failed = true;
    return field.data;
}

static const plait_error *add_imported(pl_assignment **list, const char *key, const char *text,
                                       const char *origin, unsigned flags)
{
    const char *glob_end = strchr(origin, '\n');
    if (strncmp(key, SECTION_MARK, strlen(SECTION_MARK)) != 0 || glob_end == NULL)
        return pl_assignment_add(list, pl_span_of(key), pl_span_of(text), origin, flags);
    char *glob = strndup(origin, (size_t)(glob_end - origin));
    if (glob == NULL)
        return pl_error_no_memory();
    const plait_error *error = pl_assignment_add_for(
        list, glob, pl_span_of(key + strlen(SECTION_MARK)), pl_span_of(text), glob_end + 1, flags);
    free(glob);
    return error;
}

static const plait_error *read_assignments(pl_reader *reader, pl_assignment **end, bool foreign)
{
    for (unsigned count = 0; reader->left > 0 && !reader->failed; count++) {
        const uint64_t flags =
            pl_read_u64(reader) & (PL_ASSIGNMENT_WEAK | PL_ASSIGNMENT_FOREIGN | PL_ASSIGNMENT_JOB);
        const char *key = read_text(reader);
        const char *text = read_text(reader);
        const char *origin = read_text(reader);
        if (reader->failed || (foreign && count == MOST_ASSIGNMENTS)) {
            reader->failed = true;
            break;
        }
        const plait_error *error = add_imported(
            end, key, text, origin, (unsigned)flags | (foreign ? PL_ASSIGNMENT_FOREIGN : 0));
        if (error != NULL)
            return error;
        if (*end != NULL)
            end = &(*end)->next;
    }
    return reader->failed ? pl_config_error("the caller's settings arrived damaged") : NULL;
}

int pl_scope_import(plait_scope **scope, plait_bytes exported)
{
    *scope = NULL;
    pl_reader reader = pl_reader_of(exported);
    const uint64_t format = pl_read_u64(&reader);
    const bool foreign = pl_read_u64(&reader) != pl_family_key();
    if (!reader.failed && format != FORMAT)
        return pl_fail(PLAIT_ECONFIG, "the caller's settings are in a format that this version of "
                                      "Plait does not know");
    pl_assignment *assignments = NULL;
    const plait_error *error = read_assignments(&reader, &assignments, foreign);
    plait_scope *made =
        pl_scope_new(foreign ? pl_scope_root() : pl_scope_defaults(), assignments, error);
    if (made->error != NULL) {
        const int code = pl_fail_with(made->error);
        plait_scope_free(made);
        return code;
    }
    *scope = made;
    return PLAIT_OK;
}
