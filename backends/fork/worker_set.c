#include "worker_set.h"

#include "common/clock.h"
#include "common/fd.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A worker set that could not be set up has no array. */
static worker_slot *slots_end(const worker_set *set)
{
    return set->slots != NULL ? set->slots + set->size : NULL;
}

int worker_set_init(worker_set *set, const worker_settings *settings)
{
    *set = (worker_set){
        .forker.context = set,
        .plan = {.parent = getpid(),
                 .bell = pl_bell_open(),
                 .max_items = (size_t)settings->max_items,
                 .max_memory = (size_t)settings->max_memory},
    };
    return set->plan.bell >= 0 ? PLAIT_OK
                               : fork_fail_errno(errno, "open a descriptor for workers to ring");
}

int worker_set_grow(worker_set *set, unsigned size)
{
    if (size <= set->size)
        return PLAIT_OK;
    struct pollfd *fds = realloc(set->fds, ((size_t)size + 1) * sizeof *fds);
    if (fds != NULL)
        set->fds = fds;
    worker_slot *slots = fds != NULL ? realloc(set->slots, size * sizeof *slots) : NULL;
    if (slots == NULL)
        return fork_fail_errno(ENOMEM, "make room for workers");
    memset(slots + set->size, 0, (size - set->size) * sizeof *slots);
    set->slots = slots;
    set->size = size;
    return PLAIT_OK;
}

static void fork_workers(void *context)
{
    worker_set *set = context;
    for (worker_slot *slot = set->slots; slot != slots_end(set); slot++) {
        if (slot->shared == NULL || slot->child.pid != 0)
            continue;
        const pid_t pid =
            channel_set_inherited(slot->shared, true) ? pl_child_fork(&slot->child) : -1;
        if (pid == 0)
            worker_main(&set->plan, slot->shared);
        if (pid < 0)
            slot->failure = errno;
        channel_set_inherited(slot->shared, false);
    }
}

int worker_set_fork(worker_set *set)
{
    return forker_run(&set->forker, fork_workers);
}

void worker_set_kill_busy(worker_set *set)
{
    worker_slot *const end = slots_end(set);
    for (worker_slot *slot = set->slots; slot != end; slot++)
        if (slot->count > 0)
            pl_child_signal(&slot->child, SIGKILL);
    for (worker_slot *slot = set->slots; slot != end; slot++) {
        if (slot->count > 0)
            pl_child_reap(&slot->child);
        if (slot->child.pid == 0)
            slot_close_channel(slot, false);
        slot->count = 0;
    }
}

/* The forker's last errand: its end would kill the workers before they have tidied up. */
static void reap_workers(void *context)
{
    worker_set *set = context;
    for (worker_slot *slot = set->slots; slot != slots_end(set); slot++) {
        if (!pl_child_await(&slot->child, set->deadline))
            pl_child_signal(&slot->child, SIGKILL);
        slot_close_channel(slot, pl_child_reap(&slot->child) == 0);
    }
}

void worker_set_stop(worker_set *set, double patience)
{
    for (worker_slot *slot = set->slots; slot != slots_end(set); slot++) {
        if (slot->shared != NULL) {
            atomic_store(&slot->shared->stop, true);
            ring_wake_other(&slot->end.out);
        }
    }
    set->deadline = pl_now() + patience;
    forker_end(&set->forker, reap_workers);

    for (unsigned i = 0; i < set->size; i++)
        free(set->slots[i].chunks);
    free(set->slots);
    free(set->fds);
    close(set->plan.bell);
}
