#include "lock/state.h"

#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define BUCKETS 1024U

char pl_lock_who[PLAIT_LOCK_TEXT_MAX];

/* Under PL_GLOBAL_LOCKS. */
static pl_lock_state *buckets[BUCKETS];
static pl_buffer disowned;
static unsigned who_stamp;

static pl_lock_state **bucket_of(const pl_lock_state *state)
{
    return &buckets[(state->resource >> 32) % BUCKETS];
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

static pl_lock_state *new_state(const pl_buffer *key, const pl_plugin *plugin, const char *name)
{
    pl_lock_state *state = calloc(1, sizeof *state + key->size);
    if (state == NULL)
        return NULL;
    state->plugin = plugin;
    if (plugin != NULL) {
        state->backend = plugin->lock;
        state->quick = plugin->lock.extent <= PLAIT_LOCK_FORKS && plugin->lock.flags == 0 &&
                       plugin->lock.renew == NULL && plugin->lock.evict == NULL;
    }
    state->resource = pl_lock_resource(key->data, key->size);
    state->key_size = key->size;
    memcpy(state->key, key->data, key->size);
    state->name = state->key + key->size - strlen(name) - 1;
    state->scope = pl_scope_keep(pl_scope_current());
    return state;
}

int pl_lock_state_get(pl_lock_state **state, const pl_plugin *plugin, const char *name)
{
    pl_buffer key = {0};
    int code = make_key(&key, plugin, name);
    pl_lock_state *fresh = code == PLAIT_OK ? new_state(&key, plugin, name) : NULL;
    pl_buffer_free(&key);
    if (fresh == NULL)
        return code != PLAIT_OK ? code : pl_fail_memory();

    pl_global_lock(PL_GLOBAL_LOCKS);
    pl_lock_state **link = bucket_of(fresh);
    while (*link != NULL && ((*link)->key_size != fresh->key_size ||
                             memcmp((*link)->key, fresh->key, fresh->key_size) != 0))
        link = &(*link)->next;
    if (*link == NULL)
        *link = fresh;
    *state = *link;
    (*state)->references++;
    pl_global_unlock(PL_GLOBAL_LOCKS);

    if (*state != fresh) {
        plait_scope_free(fresh->scope);
        free(fresh);
    }
    return PLAIT_OK;
}

void pl_lock_state_keep(pl_lock_state *state)
{
    pl_global_lock(PL_GLOBAL_LOCKS);
    state->references++;
    pl_global_unlock(PL_GLOBAL_LOCKS);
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

void pl_lock_state_drop(pl_lock_state *state)
{
    pl_global_lock(PL_GLOBAL_LOCKS);
    const bool last = --state->references == 0 && atomic_load(&state->pinned) != pl_fork_stamp();
    if (last) {
        pl_lock_state **link = bucket_of(state);
        while (*link != state)
            link = &(*link)->next;
        *link = state->next;
    }
    pl_global_unlock(PL_GLOBAL_LOCKS);
    if (!last)
        return;
    if (state->opened != pl_fork_stamp())
        pl_lock_disown(state->backend_state);
    else if (state->backend.close != NULL)
        state->backend.close(state->backend_state);
    plait_scope_free(state->scope);
    free(state);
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
