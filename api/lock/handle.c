/* Handles, and what can be asked of a lock without holding it. */
#include "lock/handle.h"

#include "base/error.h"
#include "lock/choose.h"
#include "lock/name.h"
#include "lock/owner.h"
#include "lock/readers.h"
#include "lock/retry.h"
#include "lock/slots.h"
#include "settings/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int pl_handle_prepare(plait_lock *lock)
{
    if (lock->refusal != NULL)
        return pl_fail_with(lock->refusal);
    if (lock->born != pl_fork_stamp() && lock->state->backend.extent == PLAIT_LOCK_THREADS)
        return pl_fail(PLAIT_EUNSUPPORTED,
                       "lock \"%s\" is on backend \"%s\", which does not reach into a forked "
                       "process; use lock.workers=auto",
                       lock->label, lock->state->plugin->plugin.name);
    const int code = pl_lock_state_ready(lock->state);
    if (code == PLAIT_OK)
        atomic_store_explicit(&lock->ready, pl_fork_stamp(), memory_order_release);
    return code;
}

static int bind_handle(plait_lock *lock, plait_scope *scope)
{
    const pl_plugin *plugin = NULL;
    char name[PLAIT_LOCK_NAME_MAX];
    int code = pl_lock_choose(scope, lock->reach, &plugin);
    if (code == PLAIT_OK)
        code = pl_name_resolve(name, lock->label, lock->reach, plugin);
    if (code == PLAIT_OK)
        code = pl_lock_state_get(&lock->state, plugin, name);
    lock->born = pl_fork_stamp();
    if (scope->core[PL_SET_LOCK_ENABLED].integer != 0)
        return code == PLAIT_OK ? pl_handle_prepare(lock) : code;
    if (code == PLAIT_OK || code == PLAIT_ENOMEM)
        return code;
    /* Locking is often disabled just because it cannot work here. */
    lock->refusal = plait_error_keep(plait_last_error());
    return pl_lock_state_get(&lock->state, NULL, lock->label);
}

void pl_handle_free(plait_lock *lock)
{
    if (lock->state != NULL)
        pl_lock_state_drop(lock->state);
    if (lock->refusal != NULL)
        plait_error_free(lock->refusal);
    free(lock);
}

static int open_handle(plait_lock **lock, const char *name, plait_reach reach, unsigned slots)
{
    if (lock == NULL)
        return pl_fail(PLAIT_EINVAL, "plait_lock_open: the place for the handle is NULL");
    *lock = NULL;
    plait_scope *scope = pl_scope_current();
    int code = scope->error != NULL ? pl_fail_with(scope->error) : pl_name_check(name, reach);
    if (code != PLAIT_OK)
        return code;
    const size_t size = strlen(name) + 1;
    plait_lock *made = calloc(1, sizeof *made + size);
    if (made == NULL)
        return pl_fail_memory();
    memcpy(made->label, name, size);
    static _Atomic uint64_t opened;
    made->mark = PLAIT_HANDLE_MARK;
    made->serial = 2 * ++opened;
    made->slots = slots;
    made->reach = reach;
    code = bind_handle(made, scope);
    if (code == PLAIT_OK)
        *lock = made;
    else
        pl_handle_free(made);
    return code;
}

int plait_lock_open(plait_lock **lock, const char *name, plait_reach reach)
{
    return open_handle(lock, name, reach, 0);
}

int plait_lock_open_slots(plait_lock **lock, const char *name, plait_reach reach, unsigned slots)
{
    if (lock == NULL || (slots >= 1 && slots <= PLAIT_LOCK_SLOTS_MAX))
        return open_handle(lock, name, reach, slots);
    *lock = NULL;
    return pl_fail(slots == 0 ? PLAIT_EINVAL : PLAIT_ELIMIT, "a lock has 1 to %u slots, not %u",
                   PLAIT_LOCK_SLOTS_MAX, slots);
}

void plait_lock_on_trouble(plait_lock *lock, plait_lock_trouble_fn *fn, void *context)
{
    if (lock == NULL)
        return;
    pl_global_lock(PL_GLOBAL_LOCKS);
    lock->on_trouble = fn;
    lock->context = context;
    pl_global_unlock(PL_GLOBAL_LOCKS);
}

static int usable(plait_lock *lock, const char *function)
{
    if (lock == NULL)
        return pl_fail(PLAIT_EINVAL, "%s: the lock is NULL", function);
    const plait_scope *scope = pl_scope_current();
    return scope->error != NULL ? pl_fail_with(scope->error) : pl_handle_ready(lock);
}

static int read_owner(const plait_lock *lock, char owner[PLAIT_LOCK_TEXT_MAX])
{
    int code = PLAIT_OK;
    pl_retry retry = {.label = lock->label};
    do
        code = pl_owner_read(lock->state, owner);
    while (pl_retry_again(&retry, &code));
    return code;
}

int plait_lock_owner(plait_lock *lock, char *text, size_t size)
{
    if (text == NULL || size == 0)
        return pl_fail(PLAIT_EINVAL, "plait_lock_owner: there is no room for the text");
    text[0] = '\0';
    char owner[PLAIT_LOCK_TEXT_MAX];
    int code = usable(lock, "plait_lock_owner");
    if (code == PLAIT_OK)
        code = read_owner(lock, owner);
    if (code == PLAIT_OK)
        pl_owner_clean(text, size, owner);
    return code;
}

int plait_lock_holders(plait_lock *lock, plait_lock_holder_fn *fn, void *context)
{
    if (fn == NULL)
        return pl_fail(PLAIT_EINVAL, "plait_lock_holders: the function is NULL");
    int code = usable(lock, "plait_lock_holders");
    if (code != PLAIT_OK)
        return code;
    pl_retry retry = {.label = lock->label};
    do
        code = pl_owner_list(lock->state, fn, context);
    while (pl_retry_again(&retry, &code));
    return code;
}

static int evict(const plait_lock *lock)
{
    pl_lock_state *state = lock->state;
    int code = state->backend.evict(state->backend_state, state->name);
    if (code == PLAIT_OK && !pl_readers_native(state))
        code = pl_readers_evict(state, lock->slots);
    return code == PLAIT_OK ? pl_slots_evict(state, lock->slots) : code;
}

int plait_lock_break(plait_lock *lock)
{
    int code = usable(lock, "plait_lock_break");
    if (code != PLAIT_OK)
        return code;
    pl_lock_state *state = lock->state;
    char owner[PLAIT_LOCK_TEXT_MAX];
    if (state->backend.evict == NULL) {
        code = read_owner(lock, owner);
        if (code != PLAIT_OK || owner[0] == '\0')
            return code;
        return pl_fail(PLAIT_EUNSUPPORTED,
                       "lock \"%s\" is held by %s, and backend \"%s\" cannot take it from a live "
                       "holder; end that process to free it",
                       lock->label, owner, state->plugin->plugin.name);
    }
    /* A lock may need breaking just because its owner cannot be read. */
    const bool known = pl_log_enabled(pl_scope_current(), PLAIT_LOG_WARNING) &&
                       pl_owner_read(state, owner) == PLAIT_OK && owner[0] != '\0';
    pl_retry retry = {.label = lock->label};
    do
        code = evict(lock);
    while (pl_retry_again(&retry, &code));
    if (code == PLAIT_OK && known)
        pl_log(PLAIT_LOG_WARNING, "lock \"%s\" was taken from %s by a forced break", lock->label,
               owner);
    return code;
}
