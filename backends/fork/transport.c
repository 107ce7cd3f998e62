/* One job: which slot gets a chunk, when workers start, and what follows a death. */
#include "warm.h"

#include "common/fd.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* How often to ask after a worker whose end no descriptor shows. */
#define POLL_SECONDS 0.01
/* An item may have closed its worker's bell. */
#define LONGEST_SLEEP 0.25
/* Workers that may die in a row without having begun a chunk, beyond two for each slot. */
#define SPARE_STARTS 6

typedef struct job_state {
    worker_set *set; /* `cold`, or a warm one */
    worker_set cold;
    unsigned slot_count;
    uint64_t stop_mark;
    unsigned failed_starts;
} job_state;

static int read_settings(worker_settings *settings, bool *warm)
{
    enum { WARM, IDLE, ITEMS, MEMORY, STACK, COUNT };
    static const char *const names[COUNT] = {"fork.warm", "fork.idle", "fork.max_items",
                                             "fork.max_memory", "stack_size"};
    plait_value values[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        const int code = fork_host->setting(names[i], &values[i]);
        if (code != PLAIT_OK)
            return code;
    }
    *warm = values[WARM].integer != 0;
    *settings = (worker_settings){.stack_size = values[STACK].integer,
                                  .max_items = values[ITEMS].integer,
                                  .max_memory = values[MEMORY].integer,
                                  .idle = values[IDLE].seconds};
    return PLAIT_OK;
}

static void close_session(plait_session *session)
{
    job_state *self = session->state;
    worker_set_kill_busy(self->set);
    if (self->set == &self->cold)
        worker_set_stop(self->set, PLAIT_FOREVER);
    else
        warm_park(self->set);
    free(self);
}

static int open_session(plait_session *session)
{
    worker_settings settings;
    bool warm = false;
    int code = read_settings(&settings, &warm);
    if (code != PLAIT_OK)
        return code;
    job_state *self = calloc(1, sizeof *self);
    if (self == NULL)
        return fork_fail_errno(ENOMEM, "make room for workers");

    session->inherit = !warm || session->task == NULL;
    self->set = &self->cold;
    code = session->inherit ? worker_set_init(&self->cold, &settings)
                            : warm_take(&self->set, &settings, session->epoch);
    if (code != PLAIT_OK) {
        free(self);
        return code;
    }
    self->set->plan.inherited = session->inherit ? session : NULL;
    self->slot_count = session->workers;
    session->state = self;
    code = worker_set_grow(self->set, self->slot_count);
    if (code != PLAIT_OK) {
        close_session(session);
        return code;
    }
    for (unsigned i = 0; i < self->slot_count; i++)
        slot_begin(&self->set->slots[i], session);
    return PLAIT_OK;
}

/* The slot that takes a closed one's chunks: the least busy, preferring those with a process. */
static worker_slot *substitute(const job_state *self)
{
    worker_slot *best = NULL;
    for (worker_slot *slot = self->set->slots; slot < self->set->slots + self->slot_count; slot++) {
        if (slot->closed)
            continue;
        const bool running = slot->child.pid != 0;
        if (best == NULL ||
            (running == (best->child.pid != 0) ? slot->count < best->count : running))
            best = slot;
    }
    return best;
}

static int send_chunk(plait_session *session, const plait_chunk *chunk)
{
    const job_state *self = session->state;
    worker_slot *slot = &self->set->slots[chunk->worker];
    if (slot->closed)
        slot = substitute(self);
    const int code = slot_add(slot, chunk);
    if (code == PLAIT_OK && slot->shared != NULL)
        slot_send(slot, session);
    return code;
}

static bool wants_process(const worker_slot *slot)
{
    return slot->count > 0 && slot->child.pid == 0;
}

/* Goes on with fewer workers, if any are left. */
static int close_slot(plait_session *session, worker_slot *slot)
{
    slot->closed = true;
    fork_fail_errno(slot->failure, "start a worker process");
    if (substitute(session->state) == NULL)
        return fork_host->last_error()->code;
    fork_host->log(PLAIT_LOG_WARNING, "fork: %s; going on with fewer",
                   fork_host->last_error()->message);
    int code = PLAIT_OK;
    for (size_t i = 0; code == PLAIT_OK && i < slot->count; i++)
        code = slot_add(substitute(session->state), &slot->chunks[i]);
    slot->count = 0;
    return code;
}

/* A worker starts only when it has a chunk, and finds that waiting in its channel. */
static int start_workers(plait_session *session)
{
    job_state *self = session->state;
    worker_slot *const first = self->set->slots;
    worker_slot *const end = first + self->slot_count;
    for (;;) {
        bool wanted = false;
        for (worker_slot *slot = first; slot < end; slot++) {
            if (!wants_process(slot))
                continue;
            wanted = true;
            if (slot_open_channel(slot, session, self->stop_mark))
                slot_send(slot, session);
        }
        if (!wanted)
            return PLAIT_OK;

        int code = worker_set_fork(self->set);
        for (worker_slot *slot = first; code == PLAIT_OK && slot < end; slot++) {
            if (wants_process(slot) && slot->failure != 0) {
                slot_close_channel(slot, false);
                code = close_slot(session, slot);
            }
        }
        if (code != PLAIT_OK)
            return code;
    }
}

static int fail_to_start(const job_state *self, const worker_slot *slot, int status)
{
    char why[sizeof slot->shared->complaint];
    if (slot->shared->complaint[0] != '\0')
        snprintf(why, sizeof why, "%.*s", (int)sizeof why - 1, slot->shared->complaint);
    else if (status == PL_STATUS_LOST)
        snprintf(why, sizeof why, "it is not known how");
    else if (WIFSIGNALED(status))
        snprintf(why, sizeof why, "killed by signal %d", WTERMSIG(status));
    else
        snprintf(why, sizeof why, "exit status %d", WEXITSTATUS(status));
    return fork_host->fail(PLAIT_EBACKEND,
                           "%u fork workers in a row ended before they ran an item (the last: %s)",
                           self->failed_starts, why);
}

static int handle_exit(plait_session *session, worker_slot *slot)
{
    job_state *self = session->state;
    const pid_t pid = slot->child.pid;
    const int status = pl_child_reap(&slot->child);
    fork_host->log(PLAIT_LOG_DEBUG, "fork: worker process %d ended with wait status %d", (int)pid,
                   status);
    int code = slot_salvage(slot, session, status);
    self->failed_starts = slot->answered ? 0 : self->failed_starts + 1;
    if (code == PLAIT_OK && self->failed_starts >= 2 * self->slot_count + SPARE_STARTS)
        code = fail_to_start(self, slot, status);
    slot_close_channel(slot, false);
    return code;
}

static int exchange(plait_session *session, bool *moved)
{
    const job_state *self = session->state;
    int code = PLAIT_OK;
    for (unsigned i = 0; code == PLAIT_OK && i < self->slot_count; i++) {
        worker_slot *slot = &self->set->slots[i];
        if (slot->count == 0)
            continue;
        if (slot_send(slot, session))
            *moved = true;
        code = slot_receive(slot, session, moved);
    }
    return code;
}

/* Fills in the descriptors to poll: the bell, then one for each slot. Returns the timeout. */
static double watch(const job_state *self)
{
    worker_set *set = self->set;
    double timeout = LONGEST_SLEEP;
    set->fds[0] = (struct pollfd){.fd = set->plan.bell, .events = POLLIN};
    for (unsigned i = 0; i < self->slot_count; i++) {
        worker_slot *slot = &set->slots[i];
        const bool running = slot->child.pid != 0;
        set->fds[i + 1] = (struct pollfd){.fd = running ? slot->child.fd : -1, .events = POLLIN};
        if (running)
            slot_ask_wake(slot);
        if (running && slot->child.fd < 0)
            timeout = POLL_SECONDS;
    }
    return timeout;
}

static int wait_session(plait_session *session)
{
    const job_state *self = session->state;
    worker_set *set = self->set;
    int code = start_workers(session);
    if (code != PLAIT_OK)
        return code;
    const double timeout = watch(self);
    bool moved = false;
    code = exchange(session, &moved);
    if (code != PLAIT_OK)
        return code;

    if (fork_host->transport->poll(session, set->fds, (size_t)self->slot_count + 1,
                                   moved ? 0 : timeout) < 0)
        return fork_host->last_error()->code;
    if (set->fds[0].revents != 0)
        pl_bell_clear(set->plan.bell);
    code = exchange(session, &moved);
    for (unsigned i = 0; code == PLAIT_OK && i < self->slot_count; i++) {
        worker_slot *slot = &set->slots[i];
        if (slot->child.pid != 0 &&
            (slot->child.fd >= 0 ? set->fds[i + 1].revents != 0 : pl_child_ended(&slot->child)))
            code = handle_exit(session, slot);
    }
    return code;
}

static void notify(plait_session *session, uint64_t stop_mark)
{
    job_state *self = session->state;
    self->stop_mark = stop_mark;
    for (unsigned i = 0; i < self->slot_count; i++)
        if (self->set->slots[i].shared != NULL)
            fork_host->transport->note(channel_desk(self->set->slots[i].shared), stop_mark);
}

const plait_transport fork_transport = {
    .size = sizeof fork_transport,
    .open = open_session,
    .send = send_chunk,
    .wait = wait_session,
    .close = close_session,
    .notify = notify,
};
