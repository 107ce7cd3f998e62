#include "keeper/worker_set.h"

#include "base/cancel.h"
#include "base/error.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/memory.h"
#include "common/process.h"
#include "keeper/stacks.h"
#include "settings/assignment.h"
#include "settings/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How often to ask after a worker whose end no descriptor shows. */
#define POLL_SECONDS 0.01
/* An item may have closed its worker's bell. */
#define LONGEST_SLEEP 0.25
#define LONGEST_GLANCING 1e-3
/* Workers that may die in a row without having begun a chunk, beyond two for each slot. */
#define SPARE_STARTS 6
/* How long idle workers still get to destroy their objects once the job is cancelled. */
#define CANCEL_SECONDS 1.0

#define BELL_AT PL_OWNER_FDS
#define SLOTS_AT (PL_OWNER_FDS + 1)

int pl_worker_set_init(pl_worker_set *set, pl_forker *forker, const pl_launcher *launcher,
                       const pl_worker_terms *terms)
{
    *set = (pl_worker_set){.forker = forker,
                           .launcher = launcher,
                           .terms = *terms,
                           .plan = {.parent = getpid(), .bell = pl_bell_open()}};
    if (set->plan.bell < 0)
        return pl_fail_errno(errno, "cannot open a descriptor for workers to ring");
    if (launcher == NULL) {
        forker->stack_size = (size_t)terms->stack_size;
        pl_stacks_init();
    }
    return PLAIT_OK;
}

static int grow(pl_worker_set *set, unsigned size)
{
    struct pollfd *fds =
        realloc(set->fds, ((size_t)size * (1 + PL_TAP_FDS) + SLOTS_AT) * sizeof *fds);
    if (fds != NULL)
        set->fds = fds;
    pl_worker_slot *slots = fds != NULL ? realloc(set->slots, size * sizeof *slots) : NULL;
    if (slots == NULL)
        return pl_fail_errno(ENOMEM, "cannot make room for workers");
    memset(slots + set->size, 0, (size - set->size) * sizeof *slots);
    set->slots = slots;
    set->size = size;
    return PLAIT_OK;
}

int pl_worker_set_begin(pl_worker_set *set, const pl_order *order)
{
    const int code = order->workers > set->size ? grow(set, order->workers) : PLAIT_OK;
    if (code != PLAIT_OK)
        return code;
    set->order = *order;
    set->plan.inherited = order->inherited;
    set->stop_mark = 0;
    set->failed_starts = 0;
    set->turned_at = pl_now();
    for (unsigned i = 0; i < set->order.workers; i++)
        pl_slot_begin(&set->slots[i]);
    return PLAIT_OK;
}

/* The slot that takes a closed one's chunks: the least busy, preferring those with a process. */
static pl_worker_slot *substitute(const pl_worker_set *set)
{
    pl_worker_slot *best = NULL;
    for (unsigned i = 0; i < set->order.workers; i++) {
        pl_worker_slot *slot = &set->slots[i];
        const bool running = pl_slot_is_running(slot);
        if (!slot->closed &&
            (best == NULL ||
             (running == pl_slot_is_running(best) ? slot->count < best->count : running)))
            best = slot;
    }
    return best;
}

int pl_worker_set_send(pl_worker_set *set, const plait_chunk *chunk)
{
    pl_worker_slot *slot = &set->slots[chunk->worker];
    if (slot->closed)
        slot = substitute(set);
    const int code = pl_slot_add(slot, chunk);
    if (code == PLAIT_OK && slot->shared != NULL)
        pl_slot_send(slot, &set->order);
    return code;
}

void pl_worker_set_note(pl_worker_set *set, uint64_t stop_mark)
{
    set->stop_mark = stop_mark;
    for (unsigned i = 0; i < set->order.workers; i++)
        if (set->slots[i].shared != NULL)
            pl_desk_stop(set->slots[i].process.desk, stop_mark);
}

void pl_worker_set_end(pl_worker_set *set)
{
    for (unsigned i = 0; i < set->order.workers; i++)
        if (set->slots[i].count > 0)
            pl_process_kill(&set->slots[i].process);
    for (unsigned i = 0; i < set->order.workers; i++) {
        pl_worker_slot *slot = &set->slots[i];
        if (slot->count > 0) {
            pl_process_collect(&slot->process);
            pl_slot_relay(slot, &set->order);
        }
        if (!pl_slot_is_running(slot))
            pl_slot_close_channel(slot, false);
        slot->count = 0;
    }
    set->order.workers = 0;
}

static bool wants_process(const pl_worker_slot *slot)
{
    return slot->count > 0 && !pl_slot_is_running(slot);
}

/* After a failure to start its process: goes on with fewer workers, if any are left. */
static int close_slot(pl_worker_set *set, pl_worker_slot *slot)
{
    pl_slot_close_channel(slot, false);
    slot->closed = true;
    if (substitute(set) == NULL)
        return plait_last_error()->code;
    pl_log(PLAIT_LOG_WARNING, "%s; going on with fewer", plait_last_error()->message);
    int code = PLAIT_OK;
    for (size_t i = 0; code == PLAIT_OK && i < slot->count; i++)
        code = pl_slot_add(substitute(set), &slot->chunks[i]);
    slot->count = 0;
    return code;
}

static int fail_to_start(int number)
{
    return pl_fail_errno(number, "cannot start a worker process");
}

/* A worker finds its terms and its first chunk waiting. */
static bool open_channel(pl_worker_set *set, pl_worker_slot *slot, int *fd)
{
    if (!pl_slot_open_channel(slot, fd))
        return false;
    if (set->terms.captures && !pl_tap_open(&slot->tap)) {
        const int number = errno;
        pl_slot_close_channel(slot, false);
        errno = number;
        return false;
    }
    slot->shared->terms = set->terms;
    slot->shared->family_key = pl_family_key();
    slot->process.desk->signals =
        (pl_signal_plan){.taken = set->order.signals_taken,
                         .program = set->plan.inherited == NULL ? set->plan.parent : 0};
    pl_desk_stop(slot->process.desk, set->stop_mark);
    pl_slot_send(slot, &set->order);
    return true;
}

static int launch_worker(pl_worker_set *set, pl_worker_slot *slot)
{
    int fd = -1;
    const int code =
        open_channel(set, slot, &fd)
            ? pl_launch_worker(set->launcher, set->forker, fd, set->plan.bell, &slot->tap,
                               &slot->process.child)
            : pl_fail_errno(errno, "cannot make the memory file that a worker process needs");
    pl_close(&fd);
    pl_tap_hand_over(&slot->tap);
    return code == PLAIT_OK ? PLAIT_OK : close_slot(set, slot);
}

static void fork_workers(void *context)
{
    pl_worker_set *set = context;
    set->plan.forker = pl_thread_id();
    void *const unneeded = (void *)set->order.unneeded.data;
    const size_t size = set->order.unneeded.size;
    const bool withheld = pl_pages_withhold(unneeded, size, true);
    for (unsigned i = 0; i < set->order.workers; i++) {
        pl_worker_slot *slot = &set->slots[i];
        if (slot->shared == NULL || pl_slot_is_running(slot))
            continue;
        const pid_t pid =
            pl_channel_set_inherited(slot->shared, true) ? pl_child_fork(&slot->process.child) : -1;
        if (pid == 0 && withheld)
            pl_pages_forbid(unneeded, size);
        if (pid == 0) {
            pl_tap_attach(&slot->tap);
            pl_worker_forked(&set->plan, slot->shared);
        }
        pl_tap_hand_over(&slot->tap);
        if (pid < 0)
            slot->failure = errno;
        pl_channel_set_inherited(slot->shared, false);
    }
    if (withheld)
        pl_pages_withhold(unneeded, size, false);
}

static int fork_wanted(pl_worker_set *set)
{
    for (unsigned i = 0; i < set->order.workers; i++)
        if (wants_process(&set->slots[i]) && !open_channel(set, &set->slots[i], NULL))
            set->slots[i].failure = errno;
    int code = pl_forker_run(set->forker, fork_workers, set);
    for (unsigned i = 0; i < set->order.workers; i++) {
        pl_worker_slot *slot = &set->slots[i];
        if (code == PLAIT_OK && wants_process(slot) && slot->failure != 0) {
            fail_to_start(slot->failure);
            code = close_slot(set, slot);
        }
    }
    return code;
}

/* A worker starts only when it has a chunk. */
static int start_workers(pl_worker_set *set)
{
    int code = PLAIT_OK;
    for (unsigned i = 0; code == PLAIT_OK && i < set->order.workers;) {
        pl_worker_slot *slot = &set->slots[i++];
        if (!wants_process(slot))
            continue;
        code = set->launcher != NULL ? launch_worker(set, slot) : fork_wanted(set);
        /* A slot that failed has handed its chunks to others. */
        i = set->launcher == NULL || slot->closed ? 0 : i;
    }
    return code;
}

/* Why workers do not get as far as an item. */
static int fail_dying(const pl_worker_set *set, const pl_worker_slot *slot, int status)
{
    const char *complaint = slot->shared->complaint;
    char why[sizeof slot->shared->complaint];
    if (complaint[0] != '\0')
        snprintf(why, sizeof why, "%.*s", (int)sizeof why - 1, complaint);
    else if (status == PL_STATUS_LOST)
        snprintf(why, sizeof why, "it is not known how");
    else if (WIFSIGNALED(status))
        snprintf(why, sizeof why, "killed by signal %d", WTERMSIG(status));
    else
        snprintf(why, sizeof why, "exit status %d", WEXITSTATUS(status));
    if (set->launcher != NULL && !slot->shared->ready)
        return pl_fail(PLAIT_EBACKEND,
                       "the worker %s did not begin to serve (%s); " PL_SERVE_ADVICE,
                       set->launcher->file, why);
    return pl_fail(PLAIT_EBACKEND,
                   "%u workers in a row ended before they ran an item (the last: %s)",
                   set->failed_starts, why);
}

static int handle_exit(pl_worker_set *set, pl_worker_slot *slot)
{
    const pid_t pid = slot->process.child.pid;
    const int status = pl_process_collect(&slot->process);
    pl_log(PLAIT_LOG_DEBUG, "worker process %d ended with wait status %d", (int)pid, status);
    int code = pl_slot_salvage(slot, &set->order, status);
    if (code == PLAIT_OK)
        code = pl_slot_relay(slot, &set->order);
    set->failed_starts = slot->answered ? 0 : set->failed_starts + 1;
    /* A program that has run its own main instead is not to do that again. */
    const bool unwilling = set->launcher != NULL && !slot->shared->ready &&
                           status != PL_STATUS_LOST && WIFEXITED(status);
    if (code == PLAIT_OK &&
        (unwilling || set->failed_starts >= 2 * set->order.workers + SPARE_STARTS))
        code = fail_dying(set, slot, status);
    pl_slot_close_channel(slot, false);
    return code;
}

static int exchange(pl_worker_set *set, bool *moved)
{
    int code = PLAIT_OK;
    for (unsigned i = 0; code == PLAIT_OK && i < set->order.workers; i++) {
        pl_worker_slot *slot = &set->slots[i];
        if (slot->count == 0 || slot->shared == NULL)
            continue;
        if (pl_slot_send(slot, &set->order))
            *moved = true;
        code = pl_slot_receive(slot, &set->order, moved);
    }
    return code;
}

bool pl_worker_set_may_glance(const pl_worker_set *set)
{
    for (unsigned i = 0; i < set->order.workers; i++)
        if (wants_process(&set->slots[i]))
            return false;
    return pl_now() < set->turned_at + LONGEST_GLANCING;
}

int pl_worker_set_glance(pl_worker_set *set)
{
    return exchange(set, &(bool){false});
}

static struct pollfd *tap_fds(const pl_worker_set *set, unsigned slot)
{
    return set->fds + SLOTS_AT + set->order.workers + (size_t)slot * PL_TAP_FDS;
}

static void watch_taps(const pl_worker_set *set, size_t *count)
{
    for (unsigned i = 0; i < set->order.workers; i++)
        pl_tap_watch(set->congested ? &(pl_tap){0} : &set->slots[i].tap, tap_fds(set, i));
    *count += (size_t)set->order.workers * PL_TAP_FDS;
}

static int relay_taps(pl_worker_set *set)
{
    int code = PLAIT_OK;
    for (unsigned i = 0; code == PLAIT_OK && i < set->order.workers; i++)
        if ((tap_fds(set, i)[0].revents | tap_fds(set, i)[1].revents) != 0)
            code = pl_slot_relay(&set->slots[i], &set->order);
    return code;
}

int pl_worker_set_prepare(pl_worker_set *set, size_t *count, double *timeout)
{
    int code = start_workers(set);
    if (code != PLAIT_OK)
        return code;
    set->turned_at = pl_now();
    *count = (size_t)set->order.workers + SLOTS_AT;
    *timeout = LONGEST_SLEEP;
    set->fds[BELL_AT] = (struct pollfd){.fd = set->plan.bell, .events = POLLIN};
    struct pollfd *fd = set->fds + SLOTS_AT;
    for (unsigned i = 0; i < set->order.workers; i++) {
        pl_worker_slot *slot = &set->slots[i];
        const bool running = pl_slot_is_running(slot);
        *fd++ = (struct pollfd){.fd = running ? slot->process.child.fd : -1, .events = POLLIN};
        if (running)
            pl_slot_ask_wake(slot);
        if (running && slot->process.child.fd < 0)
            *timeout = POLL_SECONDS;
    }
    if (set->terms.captures)
        watch_taps(set, count);
    bool moved = false;
    code = exchange(set, &moved);
    if (moved)
        *timeout = 0;
    return code;
}

/* For a worker that owes a reply. */
static int watch(const pl_worker_set *set, pl_worker_slot *slot)
{
    if (set->launcher == NULL || slot->shared->ready) {
        if (set->order.timeout > 0 && !slot->shared->inspecting)
            pl_process_watch(&slot->process, set->order.timeout, pl_slot_traffic(slot));
        return PLAIT_OK;
    }
    if (pl_now() - slot->started_at < set->launcher->start_timeout)
        return PLAIT_OK;
    return pl_fail(
        PLAIT_EBACKEND,
        "the worker %s did not begin to serve within %g s (start_timeout); " PL_SERVE_ADVICE,
        set->launcher->file, set->launcher->start_timeout);
}

int pl_worker_set_collect(pl_worker_set *set)
{
    if (set->fds[BELL_AT].revents != 0)
        pl_bell_clear(set->plan.bell);
    bool moved = false;
    int code = exchange(set, &moved);
    if (code == PLAIT_OK && set->terms.captures)
        code = relay_taps(set);
    for (unsigned i = 0; code == PLAIT_OK && i < set->order.workers; i++) {
        pl_worker_slot *slot = &set->slots[i];
        const pl_child *child = &slot->process.child;
        if (!pl_slot_is_running(slot))
            continue;
        if (slot->process.killed ||
            (child->fd >= 0 ? set->fds[SLOTS_AT + i].revents != 0 : pl_child_ended(child)))
            code = handle_exit(set, slot);
        else if (slot->count > 0)
            code = watch(set, slot);
    }
    return code;
}

static bool await_worker(pl_worker_set *set, pl_worker_slot *slot)
{
    for (;;) {
        const double now = pl_now();
        if (pl_cancel_triggered(set->cancel))
            set->deadline = pl_sooner(set->deadline, now + CANCEL_SECONDS);
        const bool ended =
            pl_child_await(&slot->process.child, pl_sooner(set->deadline, now + LONGEST_SLEEP));
        /* The destructors of its objects may print. */
        pl_slot_relay(slot, &set->order);
        if (ended)
            return true;
        if (now >= set->deadline)
            return false;
    }
}

/* The forker's last errand: its end would kill the workers before they have tidied up. */
static void reap_workers(void *context)
{
    pl_worker_set *set = context;
    for (unsigned i = 0; i < set->size; i++) {
        pl_worker_slot *slot = &set->slots[i];
        if (!await_worker(set, slot)) {
            pl_process_kill(&slot->process);
            set->overdue++;
        }
        const int status = pl_process_collect(&slot->process);
        pl_slot_close_channel(slot, status == 0 && set->launcher == NULL);
    }
}

void pl_worker_set_forget_descriptors(pl_worker_set *set)
{
    set->plan.bell = -1;
    for (unsigned i = 0; i < set->size; i++) {
        set->slots[i].process.child.fd = -1;
        for (unsigned k = 0; k < PL_TAP_FDS; k++)
            set->slots[i].tap.ours[k] = -1;
    }
}

void pl_worker_set_stop(pl_worker_set *set, double patience, const plait_cancel *cancel)
{
    for (unsigned i = 0; i < set->size; i++) {
        pl_worker_slot *slot = &set->slots[i];
        if (slot->shared != NULL) {
            atomic_store(&slot->shared->stop, true);
            pl_ring_wake_other(&slot->end.out);
        }
    }
    set->deadline = pl_now() + patience;
    set->cancel = cancel;
    pl_forker_end(set->forker, reap_workers, set);
    if (set->overdue > 0)
        pl_log(PLAIT_LOG_WARNING, "%u idle workers did not end in time, and were killed",
               set->overdue);

    for (unsigned i = 0; i < set->size; i++)
        free(set->slots[i].chunks);
    free(set->slots);
    free(set->fds);
    pl_close(&set->plan.bell);
}
