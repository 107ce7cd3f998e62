#include "lock/state.h"

#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define FIRST_BUCKETS 1024U

char pl_lock_who[PLAIT_LOCK_TEXT_MAX];

/* Under PL_GLOBAL_LOCKS. */
static pl_lock_state *first_buckets[FIRST_BUCKETS];
static pl_lock_state **buckets = first_buckets;
static size_t bucket_count = FIRST_BUCKETS; /* a power of two */
static size_t state_count;
static pl_buffer disowned;
static unsigned who_stamp;

static pl_lock_state **bucket_of(const pl_lock_state *state)
{
    return &buckets[(state->resource >> 32) & (bucket_count - 1)];
}

/* Without memory, the chains just grow longer. */
static void grow(void)
{
    pl_lock_state **old = buckets;
    pl_lock_state **more = calloc(2 * bucket_count, sizeof(pl_lock_state *));
    if (more == NULL)
        return;
    buckets = more;
    bucket_count *= 2;
    for (size_t i = 0; i < bucket_count / 2; i++)
        for (pl_lock_state *state; (state = old[i]) != NULL;) {
            old[i] = state->next;
            state->next = *bucket_of(state);
            *bucket_of(state) = state;
        }
    if (old != first_buckets)
        free(old);
}

static int make_key(pl_buffer *key, const pl_plugin *plugin, const char *name)
{
    char place[PLAIT_LOCK_NAME_MAX] = "";
    if (plugin != NULL && plugin->lock.place != NULL) {
        const int code = plugin->lock.place(place, sizeof place);
        if (code != PLAIT_OK)
            return code;
    }
    pl_buffer_printf(key, "%s%c%.*s%c%s%c", plugin != NULL ? plugin->plugin.name : "", 0,
                     (int)sizeof place, place, 0, name, 0);
    return key->failed ? pl_fail_memory() : PLAIT_OK;
}

static pl_lock_state *new_state(const pl_buffer *key, const pl_plugin *plugin, size_t name_length,
                                plait_scope *scope)
{
    pl_lock_state *state = calloc(1, sizeof *state + key->size);
    if (state == NULL)
        return NULL;
    state->plugin = plugin;
    if (plugin != NULL) {
        state->backend = plugin->lock;
        state->quick = plugin->lock.extent <= PLAIT_LOCK_FORKS &&
                       (plugin->lock.flags & ~PLAIT_LOCK_SHARED) == 0 &&
                       plugin->lock.renew == NULL && plugin->lock.evict == NULL;
    }
    state->resource = pl_lock_resource(key->data, key->size);
    state->key_size = key->size;
    memcpy(state->key, key->data, key->size);
    state->name = state->key + key->size - name_length - 1;
    state->scope = pl_scope_keep(scope);
    return state;
}

/* Takes over `fresh`, and returns the state with its key. The reference goes to any `whole`. */
static pl_lock_state *intern(pl_lock_state *fresh, pl_lock_state *whole)
{
    pl_global_lock(PL_GLOBAL_LOCKS);
    if (state_count >= bucket_count)
        grow();
    pl_lock_state **link = bucket_of(fresh);
    while (*link != NULL && ((*link)->key_size != fresh->key_size ||
                             memcmp((*link)->key, fresh->key, fresh->key_size) != 0))
        link = &(*link)->next;
    if (*link == NULL) {
        *link = fresh;
        state_count++;
    }
    pl_lock_state *state = *link;
    if (whole == NULL || !state->is_part)
        state->references++;
    if (whole != NULL && !state->is_part) {
        state->is_part = true;
        state->next_part = whole->parts;
        whole->parts = state;
    }
    pl_global_unlock(PL_GLOBAL_LOCKS);

    if (state != fresh) {
        plait_scope_free(fresh->scope);
        free(fresh);
    }
    return state;
}

int pl_lock_state_get(pl_lock_state **state, const pl_plugin *plugin, const char *name)
{
    pl_buffer key = {0};
    const int code = make_key(&key, plugin, name);
    pl_lock_state *fresh =
        code == PLAIT_OK ? new_state(&key, plugin, strlen(name), pl_scope_current()) : NULL;
    pl_buffer_free(&key);
    if (fresh == NULL)
        return code != PLAIT_OK ? code : pl_fail_memory();
    *state = intern(fresh, NULL);
    return PLAIT_OK;
}

int pl_lock_state_derive(pl_lock_state **state, pl_lock_state *whole, const char *suffix)
{
    const size_t length = strlen(whole->name) + strlen(suffix);
    if (length >= PLAIT_LOCK_NAME_MAX)
        return pl_fail(PLAIT_ELIMIT, "the lock path \"%.60s...\" is too long for readers or slots",
                       whole->name);
    pl_buffer key = {0};
    pl_buffer_add(&key, whole->key, whole->key_size - 1);
    pl_buffer_add(&key, suffix, strlen(suffix) + 1);
    pl_lock_state *fresh = key.failed ? NULL : new_state(&key, whole->plugin, length, whole->scope);
    pl_buffer_free(&key);
    if (fresh == NULL)
        return pl_fail_memory();
    *state = intern(fresh, whole);
    return PLAIT_OK;
}

void pl_lock_state_keep(pl_lock_state *state)
{
    state->references++;
}

static void disown(void *inherited)
{
    if (inherited != NULL)
        pl_buffer_add(&disowned, &inherited, sizeof inherited);
}

void pl_lock_disown(void *inherited)
{
    pl_global_lock(PL_GLOBAL_LOCKS);
    disown(inherited);
    pl_global_unlock(PL_GLOBAL_LOCKS);
}

/* Under PL_GLOBAL_LOCKS. If that was the last reference, it moves the state to `*unused`. */
static void unreference(pl_lock_state *state, pl_lock_state **unused)
{
    if (--state->references != 0 || atomic_load(&state->pinned) == pl_fork_stamp())
        return;
    pl_lock_state **link = bucket_of(state);
    while (*link != state)
        link = &(*link)->next;
    *link = state->next;
    state_count--;
    state->next = *unused;
    *unused = state;
}

void pl_lock_state_drop(pl_lock_state *state)
{
    for (size_t count = state->references; count > 1;)
        if (atomic_compare_exchange_weak(&state->references, &count, count - 1))
            return;
    pl_lock_state *unused = NULL;
    pl_global_lock(PL_GLOBAL_LOCKS);
    unreference(state, &unused);
    for (pl_lock_state *whole = unused; whole != NULL; whole = whole->next)
        for (pl_lock_state *part = whole->parts; part != NULL; part = part->next_part) {
            part->is_part = false;
            unreference(part, &whole->next);
        }
    pl_global_unlock(PL_GLOBAL_LOCKS);
    while ((state = unused) != NULL) {
        unused = state->next;
        if (state->opened != pl_fork_stamp())
            pl_lock_disown(state->backend_state);
        else if (state->backend.close != NULL)
            state->backend.close(state->backend_state);
        plait_scope_free(state->scope);
        free(state);
    }
}

static void describe_process(void)
{
    struct utsname system;
    snprintf(pl_lock_who, sizeof pl_lock_who, "pid %ld (%.40s) on %.64s", (long)getpid(),
             program_invocation_short_name, uname(&system) == 0 ? system.nodename : "this machine");
    who_stamp = pl_fork_stamp();
}

int pl_lock_state_ready(pl_lock_state *state)
{
    pl_global_lock(PL_GLOBAL_LOCKS);
    if (who_stamp != pl_fork_stamp())
        describe_process();
    const bool ready = state->opened == pl_fork_stamp();
    pl_global_unlock(PL_GLOBAL_LOCKS);
    if (ready || state->backend.open == NULL)
        return PLAIT_OK;

    /* The scope of a forked child might name another place than the key does. */
    plait_scope *const current = pl_scope_swap(state->scope);
    void *opened = NULL;
    const int code = state->backend.open(&opened, state->name);
    pl_scope_swap(current);
    if (code != PLAIT_OK)
        return code == PLAIT_AGAIN ? pl_fail(PLAIT_EBACKEND, "%s", plait_last_error()->message)
                                   : code;

    pl_global_lock(PL_GLOBAL_LOCKS);
    const bool first = state->opened != pl_fork_stamp();
    if (first) {
        disown(state->backend_state);
        state->backend_state = opened;
        state->opened = pl_fork_stamp();
    }
    pl_global_unlock(PL_GLOBAL_LOCKS);
    if (!first && state->backend.close != NULL)
        state->backend.close(opened);
    return PLAIT_OK;
}
