#include "keeper/worker_loop.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/futex.h"
#include "keeper/pipes.h"
#include "keeper/process.h"
#include "settings/assignment.h"
#include "worker/worker.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* The next chunk usually comes sooner than a sleeping process wakes. */
#define SPIN_SECONDS 50e-6
/* A thread's stack too has a little less than was asked for. */
#define STACK_SLACK ((size_t)32 << 10)

typedef struct worker {
    pl_channel *shared;
    pl_channel_end end;
    plait_worker described;
    plait_loaded *loaded;
    void *job;
    plait_bytes arg;
    const plait_inspector *inspector;
} worker;

/* Tells the caller of this thread's error. */
static _Noreturn void give_up(const worker *self)
{
    snprintf(self->shared->complaint, sizeof self->shared->complaint, "%s",
             plait_last_error()->message);
    _exit(EXIT_FAILURE);
}

static _Noreturn void give_up_for_memory(const worker *self, size_t size)
{
    pl_fail(PLAIT_ENOMEM, "no memory for a message of %zu bytes", size);
    give_up(self);
}

/* Pages of private, writable memory; -1 with errno set on failure. */
static long long data_pages(void)
{
    char text[256];
    const ssize_t size = pl_read_file("/proc/self/statm", text, sizeof text);
    long long pages = -1;
    char *at = text;
    for (int field = 0; size > 0 && field < 6; field++)
        pages = strtoll(at, &at, 10);
    return pages;
}

/* Allows `more` bytes on top of what the worker inherited. */
static int limit_memory(size_t more)
{
    const long long pages = data_pages();
    struct rlimit limit;
    if (pages < 0 || getrlimit(RLIMIT_DATA, &limit) != 0)
        return pl_fail_errno(errno, "cannot read /proc/self/statm for max_memory");
    const rlim_t wanted = (rlim_t)pages * (rlim_t)sysconf(_SC_PAGESIZE) + more;
    if (wanted < limit.rlim_cur)
        limit.rlim_cur = wanted;
    return setrlimit(RLIMIT_DATA, &limit) == 0 ? PLAIT_OK
                                               : pl_fail_errno(errno, "cannot apply max_memory");
}

/* One wait for a ring. Zeroed at first. */
typedef struct ring_wait {
    double spin_until;
    bool asked;
} ring_wait;

/* Between two tries of a ring that is blocked. */
static void back_off(pl_ring *blocked, ring_wait *wait)
{
    if (wait->spin_until == 0)
        wait->spin_until = pl_now() + SPIN_SECONDS;
    if (pl_yield_until(wait->spin_until))
        return;
    if (wait->asked)
        pl_ring_sleep(blocked);
    else
        pl_ring_ask_wake(blocked);
    wait->asked = !wait->asked;
}

/* False when it is time to stop. */
static bool receive(worker *self, pl_ring_message *message)
{
    for (ring_wait wait = {0};;) {
        switch (pl_ring_get(&self->end.in, message)) {
        case PL_RING_WHOLE:
            return true;
        case PL_RING_PART:
            wait = (ring_wait){0};
            break;
        case PL_RING_BLOCKED:
            if (atomic_load(&self->shared->stop))
                return false;
            back_off(&self->end.in, &wait);
            break;
        case PL_RING_NO_MEMORY:
            give_up_for_memory(self, self->end.in.total);
        case PL_RING_DAMAGED:
            pl_fail(PLAIT_EBACKEND, "an item wrote over its worker's channel");
            give_up(self);
        }
    }
}

static void put(worker *self, const pl_ring_message *message)
{
    ring_wait wait = {0};
    for (pl_ring_result result; (result = pl_ring_put(&self->end.out, message)) != PL_RING_WHOLE;) {
        if (result == PL_RING_BLOCKED)
            back_off(&self->end.out, &wait);
        else
            wait = (ring_wait){0};
    }
}

/* A bulky reply is read where it lies on the desk, while the next takes shape on the other side. */
static void answer(worker *self, plait_bytes chunk)
{
    plait_bytes reply;
    if (pl_worker_run(self->loaded, &self->described, chunk, &reply) != PLAIT_OK)
        give_up(self);
    if (self->inspector != NULL) {
        atomic_store(&self->shared->inspecting, true);
        self->inspector->chunk();
        atomic_store(&self->shared->inspecting, false);
    }
    pl_desk *desk = self->described.desk;
    const pl_reply_place place = {(uintptr_t)reply.data - (uintptr_t)desk->sides, reply.size};
    if (reply.size < PL_BULKY || place.offset >= sizeof desk->sides) {
        put(self, &(pl_ring_message){.kind = PL_SEND_REPLY, .head = reply});
        return;
    }
    self->shared->bulky = true;
    put(self, &(pl_ring_message){.kind = PL_SEND_PLACE, .head = {&place, sizeof place}});
    desk->side++;
}

static void *keep(worker *self, const pl_ring_message *message)
{
    void *bytes = pl_ring_keep(&self->end.in, message);
    if (bytes == NULL)
        give_up_for_memory(self, message->head.size);
    return bytes;
}

static void drop_job(worker *self)
{
    pl_job_free(self->loaded);
    free(self->job);
    self->loaded = NULL;
    self->job = NULL;
}

static void handle(worker *self, const pl_ring_message *message)
{
    if (message->kind == PL_SEND_ARG) {
        drop_job(self);
        free((void *)self->arg.data);
        self->arg = (plait_bytes){keep(self, message), message->head.size};
    } else if (message->kind == PL_SEND_JOB) {
        drop_job(self);
        self->job = keep(self, message);
        /* If the job cannot be had, each reply says why. */
        pl_job_load(&self->loaded, (plait_bytes){self->job, message->head.size}, self->arg);
    } else {
        answer(self, message->head);
    }
    pl_ring_release(&self->end.in);
}

static worker worker_on(pl_channel *shared, int bell)
{
    return (worker){.shared = shared,
                    .end = pl_channel_worker_end(shared, bell),
                    .described = {.size = sizeof(plait_worker),
                                  .desk = pl_channel_desk(shared),
                                  .max_items = (size_t)shared->terms.max_items}};
}

__attribute__((noinline)) static void serve(worker *self)
{
    const size_t max_items = self->described.max_items;
    const size_t max_memory = (size_t)self->shared->terms.max_memory;
    if (pl_worker_begin(self->described.desk) != PLAIT_OK ||
        (max_memory != 0 && limit_memory(max_memory) != PLAIT_OK))
        give_up(self);
    atomic_store(&self->shared->ready, true);
    pl_ring_message message;
    while ((max_items == 0 || self->described.items < max_items) && receive(self, &message))
        handle(self, &message);
    pl_worker_end();
}

/* An item has ended the worker's thread. Another thread must not keep the process alive. */
static void end_with_thread(void *unused)
{
    (void)unused;
    exit(EXIT_SUCCESS);
}

static _Noreturn void *work(void *self)
{
    pthread_cleanup_push(end_with_thread, NULL);
    serve(self);
    pthread_cleanup_pop(0);
    _exit(EXIT_SUCCESS);
}

static void inherit(worker *self, plait_session *session)
{
    self->inspector = session->inspector;
    if (self->inspector != NULL) {
        static plait_job original;
        plait_job *spec = &((pl_session *)session)->job->spec;
        original = *spec;
        spec->fn = self->inspector->call;
        self->inspector->begin(session, &original);
    }
    pl_job_inherit(&self->loaded, session);
}

void pl_worker_forked(const pl_fork_plan *plan, pl_channel *shared)
{
    worker self = worker_on(shared, plan->bell);
    if (pl_process_settle(plan->parent) != PLAIT_OK)
        give_up(&self);
    if (plan->inherited == NULL)
        pl_pipes_give_up();
    else if (pl_pipes_follow(plan->parent, plan->forker) != PLAIT_OK)
        give_up(&self);
    else
        inherit(&self, plan->inherited);
    work(&self);
}

int pl_worker_launched(int channel_fd, int bell)
{
    pl_channel *shared = pl_channel_map(channel_fd);
    if (shared == NULL || fcntl(bell, F_SETFD, FD_CLOEXEC) != 0)
        return pl_fail_errno(errno, "a worker cannot use the descriptors that its caller gave it");
    close(channel_fd);
    pl_family_join(shared->family_key);
    pl_guard_prepare();
    worker self = worker_on(shared, bell);
    sigset_t before;
    pl_block_signals(&before);
    if (pl_main_stack_left() + STACK_SLACK >= shared->terms.stack_size)
        work(&self);
    /* Items get a thread with the stack that was asked for, and every signal goes there. */
    pthread_t thread;
    const int number = pl_thread_spawn(&thread, (size_t)shared->terms.stack_size, work, &self);
    if (number == 0)
        pthread_join(thread, NULL);
    pl_fail_errno(number, "cannot start a thread with a stack of `stack_size`");
    give_up(&self);
}
