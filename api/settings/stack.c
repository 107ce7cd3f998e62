/* A thread's pushed scopes. */
#include "common/thread.h"

#include "settings/assignment.h"

#include <stdlib.h>
#include <string.h>

#define RECENT 16U

/* A scope that was pushed lately. To push it again costs a comparison, and keeps its caches. */
typedef struct recent {
    plait_scope *scope;
    char *text;
} recent;

typedef struct stack {
    recent recents[RECENT]; /* the latest first */
    size_t depth;
    size_t capacity;
    plait_scope *below[]; /* what each push hid; borrowed */
} stack;

typedef struct pushes {
    stack *stack;
    /* Pushes that found no memory for the stack, and what the first of them hid. */
    size_t unrecorded;
    plait_scope *below_unrecorded;
} pushes;

static PL_THREAD_LOCAL pushes mine;

static void forget(recent *old)
{
    plait_scope_free(old->scope);
    free(old->text);
}

static void end_thread(void)
{
    pl_scope_unwind();
    for (size_t i = 0; mine.stack != NULL && i < RECENT; i++)
        forget(&mine.stack->recents[i]);
    free(mine.stack);
    mine.stack = NULL;
}

static bool make_room(void)
{
    stack *old = mine.stack;
    if (mine.unrecorded > 0)
        return false;
    if (old != NULL && old->depth < old->capacity)
        return true;
    const size_t capacity = old != NULL ? 2 * old->capacity : 16;
    stack *grown = realloc(old, sizeof *grown + capacity * sizeof *grown->below);
    if (grown == NULL)
        return false;
    if (old == NULL)
        memset(grown, 0, sizeof *grown);
    grown->capacity = capacity;
    mine.stack = grown;
    pl_at_thread_exit(PL_EXIT_SCOPES, end_thread);
    return true;
}

/* Takes over the reference. Even without memory it pushes something, for plait_pop to match. */
static int enter(plait_scope *scope)
{
    pl_context *context = &pl_self.context;
    if (make_room()) {
        mine.stack->below[mine.stack->depth++] = context->scope;
    } else {
        plait_scope_free(scope);
        scope = pl_scope_exhausted();
        if (mine.unrecorded++ == 0)
            mine.below_unrecorded = context->scope;
    }
    context->scope = scope;
    context->pushed++;
    pl_mark_dirty();
    return scope->error != NULL ? pl_fail_with(scope->error) : PLAIT_OK;
}

void plait_pop(void)
{
    pl_context *context = &pl_self.context;
    if (context->pushed == 0)
        return;
    context->pushed--;
    plait_scope_free(context->scope);
    if (mine.unrecorded == 0)
        context->scope = mine.stack->below[--mine.stack->depth];
    else if (--mine.unrecorded == 0)
        context->scope = mine.below_unrecorded;
}

void pl_scope_unwind(void)
{
    while (pl_self.context.pushed > 0)
        plait_pop();
}

static void move_to_front(size_t from, recent latest)
{
    recent *recents = mine.stack->recents;
    for (; from > 0; from--)
        recents[from] = recents[from - 1];
    recents[0] = latest;
}

static plait_scope *recall(const plait_scope *parent, const char *text, bool for_job)
{
    for (size_t i = 0; mine.stack != NULL && i < RECENT; i++) {
        const recent found = mine.stack->recents[i];
        if (found.scope != NULL && found.scope->parent == parent &&
            found.scope->for_job == for_job && strcmp(found.text, text) == 0) {
            move_to_front(i, found);
            return pl_scope_keep(found.scope);
        }
    }
    return NULL;
}

static void remember(plait_scope *scope, const char *text)
{
    char *copy = strdup(text);
    if (copy == NULL)
        return;
    forget(&mine.stack->recents[RECENT - 1]);
    move_to_front(RECENT - 1, (recent){pl_scope_keep(scope), copy});
}

static int enter_invalid(const char *message)
{
    pl_fail(PLAIT_EINVAL, "%s", message);
    return enter(pl_scope_new(pl_scope_current(), NULL, plait_error_keep(plait_last_error())));
}

int pl_scope_push(const char *settings, const plait_error *(*check)(const plait_scope *scope))
{
    if (settings == NULL)
        return enter_invalid("plait_push: the settings are NULL");
    plait_scope *parent = pl_scope_current();
    plait_scope *scope = recall(parent, settings, false);
    if (scope != NULL)
        return enter(scope);
    pl_assignment *assignments = NULL;
    const plait_error *error = pl_parse_scope(&assignments, settings);
    scope = pl_scope_new(parent, assignments, error);
    if (scope->error == NULL)
        scope->error = check(scope);
    const int code = enter(scope);
    /* A bad one may be good next time, once its plugin is there. */
    if (code == PLAIT_OK)
        remember(pl_self.context.scope, settings);
    return code;
}

int pl_scope_push_job(const char *label)
{
    plait_scope *parent = pl_scope_current();
    /* Items inherit their job's sections, but a job that one of its callbacks starts does not. */
    const pl_frame *frame = pl_self.context.frame;
    if (parent->for_job && (frame == NULL || frame->scope != parent))
        parent = parent->parent;
    pl_buffer matches = {0};
    if (label != NULL)
        pl_sections_matching(parent, label, &matches);
    plait_scope *scope = matches.failed      ? pl_scope_exhausted()
                         : matches.size == 0 ? pl_scope_keep(parent)
                                             : recall(parent, matches.data, true);
    const bool known = scope != NULL;
    const int code = enter(known ? scope : pl_scope_new_for_job(parent, label));
    if (!known && code == PLAIT_OK && matches.data != NULL)
        remember(pl_self.context.scope, matches.data);
    pl_buffer_free(&matches);
    return code;
}

int plait_push_job(const char *label) __attribute__((alias("pl_scope_push_job")));

int plait_scope_capture(plait_scope **scope)
{
    if (scope == NULL)
        return pl_fail(PLAIT_EINVAL, "plait_scope_capture: the place for the scope is NULL");
    *scope = pl_scope_keep(pl_scope_current());
    return PLAIT_OK;
}

int plait_scope_adopt(plait_scope *scope)
{
    if (scope == NULL)
        return enter_invalid("plait_scope_adopt: the scope is NULL");
    return enter(pl_scope_keep(scope));
}
