#include "lock/entry.h"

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
static pl_entry *buckets[BUCKETS];
static pl_buffer shelf;
static unsigned who_epoch;

static pl_entry **bucket_of(const char *key, size_t size)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)key[i]) * 16777619U;
    return &buckets[hash % BUCKETS];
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

static pl_entry *new_entry(const pl_buffer *key, const pl_plugin *plugin, const char *name)
{
    pl_entry *entry = calloc(1, sizeof *entry + key->size);
    if (entry == NULL)
        return NULL;
    entry->plugin = plugin;
    if (plugin != NULL) {
        entry->backend = plugin->lock;
        entry->quick = plugin->lock.extent <= PLAIT_LOCK_FORKS && plugin->lock.flags == 0 &&
                       plugin->lock.renew == NULL && plugin->lock.evict == NULL;
    }
    entry->key_size = key->size;
    memcpy(entry->key, key->data, key->size);
    entry->name = entry->key + key->size - strlen(name) - 1;
    entry->scope = pl_scope_keep(pl_scope_current());
    return entry;
}

int pl_entry_get(pl_entry **entry, const pl_plugin *plugin, const char *name)
{
    pl_buffer key = {0};
    int code = make_key(&key, plugin, name);
    pl_entry *fresh = code == PLAIT_OK ? new_entry(&key, plugin, name) : NULL;
    pl_buffer_free(&key);
    if (fresh == NULL)
        return code != PLAIT_OK ? code : pl_fail_memory();

    pl_global_lock(PL_GLOBAL_LOCKS);
    pl_entry **link = bucket_of(fresh->key, fresh->key_size);
    while (*link != NULL && ((*link)->key_size != fresh->key_size ||
                             memcmp((*link)->key, fresh->key, fresh->key_size) != 0))
        link = &(*link)->next;
    if (*link == NULL)
        *link = fresh;
    *entry = *link;
    (*entry)->references++;
    pl_global_unlock(PL_GLOBAL_LOCKS);

    if (*entry != fresh) {
        plait_scope_free(fresh->scope);
        free(fresh);
    }
    return PLAIT_OK;
}

void pl_entry_keep(pl_entry *entry)
{
    pl_global_lock(PL_GLOBAL_LOCKS);
    entry->references++;
    pl_global_unlock(PL_GLOBAL_LOCKS);
}

static void shelve(void *inherited)
{
    if (inherited != NULL)
        pl_buffer_add(&shelf, &inherited, sizeof inherited);
}

void pl_lock_shelve(void *inherited)
{
    pl_global_lock(PL_GLOBAL_LOCKS);
    shelve(inherited);
    pl_global_unlock(PL_GLOBAL_LOCKS);
}

void pl_entry_drop(pl_entry *entry)
{
    pl_global_lock(PL_GLOBAL_LOCKS);
    const bool last = --entry->references == 0 && atomic_load(&entry->pinned) != pl_lock_epoch();
    if (last) {
        pl_entry **link = bucket_of(entry->key, entry->key_size);
        while (*link != entry)
            link = &(*link)->next;
        *link = entry->next;
    }
    pl_global_unlock(PL_GLOBAL_LOCKS);
    if (!last)
        return;
    if (entry->opened != pl_lock_epoch())
        pl_lock_shelve(entry->state);
    else if (entry->backend.close != NULL)
        entry->backend.close(entry->state);
    plait_scope_free(entry->scope);
    free(entry);
}

static void describe_process(void)
{
    struct utsname system;
    snprintf(pl_lock_who, sizeof pl_lock_who, "pid %ld (%.40s) on %.64s", (long)getpid(),
             program_invocation_short_name, uname(&system) == 0 ? system.nodename : "this machine");
    who_epoch = pl_lock_epoch();
}

int pl_entry_ready(pl_entry *entry)
{
    pl_global_lock(PL_GLOBAL_LOCKS);
    if (who_epoch != pl_lock_epoch())
        describe_process();
    const bool ready = entry->opened == pl_lock_epoch();
    pl_global_unlock(PL_GLOBAL_LOCKS);
    if (ready || entry->backend.open == NULL)
        return PLAIT_OK;

    /* The scope of a forked child might name another place than the key does. */
    plait_scope *const current = pl_self.context.scope;
    pl_self.context.scope = entry->scope;
    void *state = NULL;
    const int code = entry->backend.open(&state, entry->name);
    pl_self.context.scope = current;
    if (code != PLAIT_OK)
        return code == PLAIT_AGAIN ? pl_fail(PLAIT_EBACKEND, "%s", plait_last_error()->message)
                                   : code;

    pl_global_lock(PL_GLOBAL_LOCKS);
    const bool first = entry->opened != pl_lock_epoch();
    if (first) {
        shelve(entry->state);
        entry->state = state;
        entry->opened = pl_lock_epoch();
    }
    pl_global_unlock(PL_GLOBAL_LOCKS);
    if (!first && entry->backend.close != NULL)
        entry->backend.close(state);
    return PLAIT_OK;
}
