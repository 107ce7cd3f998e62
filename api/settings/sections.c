/* What [job "GLOB"] sections give to a job. */
#include "settings/sections.h"

#include "settings/assignment.h"

#include <fnmatch.h>
#include <string.h>

/* A walk over the settings of all job sections in force, strongest first. */
typedef struct walk {
    const plait_scope *scope;
    const pl_assignment *at;
} walk;

static bool advance(walk *self)
{
    for (; self->scope != NULL; self->scope = self->scope->parent) {
        self->at = self->at != NULL ? self->at->next : self->scope->assignments;
        while (self->at != NULL && self->at->glob == NULL)
            self->at = self->at->next;
        if (self->at != NULL)
            return true;
    }
    return false;
}

static bool matches(const pl_assignment *given, const char *label)
{
    return fnmatch(given->glob, label, 0) == 0;
}

void pl_sections_matching(const plait_scope *scope, const char *label, pl_buffer *out)
{
    const char *glob = "";
    unsigned number = 0;
    for (walk sections = {.scope = scope}; advance(&sections); number++) {
        if (strcmp(sections.at->glob, glob) != 0 && matches(sections.at, label))
            pl_buffer_printf(out, "%u,", number);
        glob = sections.at->glob;
    }
}

static bool is_applied(const plait_scope *scope, const pl_assignment *given)
{
    for (; scope != NULL; scope = scope->parent)
        for (const pl_assignment *at = scope->assignments; at != NULL; at = at->next)
            if ((at->flags & PL_ASSIGNMENT_JOB) && strcmp(at->origin, given->origin) == 0)
                return true;
    return false;
}

/* A job inside an item runs inline, unless a section places it that is not also meant for the jobs
 * around it. One that matches any label is meant for those too. */
static bool places(const plait_scope *scope, const pl_assignment *given)
{
    const pl_declared *declared = pl_registry_find(given->key);
    const pl_core_setting id = pl_registry_core_id(declared);
    return (id == PL_SET_BACKEND || id == PL_SET_WORKERS) &&
           strcmp(scope->core[id].origin, given->origin) == 0 && !matches(given, "") &&
           !is_applied(scope->parent, given);
}

plait_scope *pl_scope_new_for_job(plait_scope *parent, const char *label)
{
    pl_assignment *copies = NULL;
    pl_assignment **end = &copies;
    const plait_error *error = NULL;
    for (walk sections = {.scope = parent}; error == NULL && advance(&sections);) {
        const pl_assignment *given = sections.at;
        if (matches(given, label))
            error = pl_assignment_add(end, pl_span_of(given->key), pl_span_of(given->text),
                                      given->origin, given->flags | PL_ASSIGNMENT_JOB);
        if (*end != NULL)
            end = &(*end)->next;
    }
    plait_scope *scope = pl_scope_new(parent, copies, error);
    if (scope == pl_scope_exhausted())
        return scope;
    scope->for_job = true;
    for (walk sections = {.scope = parent}; advance(&sections);)
        if (places(scope, sections.at))
            pl_scope_place(scope);
    return scope;
}

void pl_scope_steer(plait_scope **scope, const char *label)
{
    plait_scope *imported = *scope;
    if (label != NULL && imported->has_sections) {
        *scope = pl_scope_new_for_job(imported, label);
        plait_scope_free(imported);
    }
}

int pl_scope_each_rival(plait_scope *scope, pl_core_setting id, pl_rival_fn *each, void *context)
{
    const pl_declared *declared = &pl_core_declared[id];
    const pl_assignment *decides = pl_assignment_find(scope, declared);
    if (!scope->has_sections || (decides != NULL && !(decides->flags & PL_ASSIGNMENT_WEAK) &&
                                 strcmp(decides->origin, PL_SCOPE_ORIGIN) == 0))
        return each(scope, context);
    const plait_scope *plain = scope;
    while (decides != NULL && (decides->flags & PL_ASSIGNMENT_JOB) && plain->parent != NULL)
        decides = pl_assignment_find(plain = plain->parent, declared);
    int code = each(plain, context);
    for (walk sections = {.scope = scope}; code == PLAIT_OK && advance(&sections);) {
        const pl_assignment *given = sections.at;
        if (!pl_same_key(given->key, declared->setting.key))
            continue;
        pl_assignment *copy = NULL;
        const plait_error *error =
            pl_assignment_add(&copy, pl_span_of(given->key), pl_span_of(given->text), given->origin,
                              PL_ASSIGNMENT_JOB);
        plait_scope *rival = pl_scope_new(scope, copy, error);
        if (rival->error == NULL)
            code = each(rival, context);
        else if (rival->error->code == PLAIT_ENOMEM)
            code = pl_fail_memory();
        plait_scope_free(rival);
    }
    return code;
}
