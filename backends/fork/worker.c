#include "worker.h"

#include "common/child.h"
#include "common/fd.h"

#include "stacks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* The next chunk usually comes sooner than a sleeping process wakes. */
#define SPIN_SECONDS 50e-6

typedef struct worker {
    channel *shared;
    channel_end end;
    plait_worker described;
    plait_loaded *loaded;
    plait_bytes job;
    void *arg;
} worker;

/* Tells the caller of this thread's error. */
static _Noreturn void give_up(const worker *self)
{
    snprintf(self->shared->complaint, sizeof self->shared->complaint, "%s",
             fork_host->last_error()->message);
    _exit(EXIT_FAILURE);
}

static _Noreturn void give_up_for_memory(const worker *self, size_t size)
{
    fork_host->fail(PLAIT_ENOMEM, "no memory for a message of %zu bytes", size);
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
        return fork_fail_errno(errno, "read /proc/self/statm for fork.max_memory");
    const rlim_t wanted = (rlim_t)pages * (rlim_t)sysconf(_SC_PAGESIZE) + more;
    if (wanted < limit.rlim_cur)
        limit.rlim_cur = wanted;
    return setrlimit(RLIMIT_DATA, &limit) == 0 ? PLAIT_OK
                                               : fork_fail_errno(errno, "apply fork.max_memory");
}

/* A pipe or a socket that an idle worker held would not close when the program closes it. The
 * numbers stay taken, so that using one is an error and never reaches another file. */
static void close_connections(void)
{
    DIR *list = opendir("/proc/self/fd");
    if (list == NULL)
        return;
    int dead = open("/", O_PATH | O_CLOEXEC);
    for (const struct dirent *entry; dead >= 0 && (entry = readdir(list)) != NULL;) {
        const int fd = (int)strtol(entry->d_name, NULL, 10);
        struct stat info;
        if (fd > STDERR_FILENO && fstat(fd, &info) == 0 &&
            (S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode)))
            dup3(dead, fd, O_CLOEXEC);
    }
    pl_close(&dead);
    closedir(list);
}

static int begin(worker *self, const worker_plan *plan)
{
    if (!pl_child_tie(plan->parent, SIGKILL))
        return fork_fail_errno(errno, "tie a worker's life to its parent's");
    stacks_preserve();
    const int code = fork_host->transport->worker_begin(self->described.desk);
    if (code != PLAIT_OK)
        return code;
    /* If the job cannot be had, each reply says why. */
    if (plan->inherited != NULL)
        fork_host->transport->job_inherit(&self->loaded, plan->inherited);
    else
        close_connections();
    return plan->max_memory != 0 ? limit_memory(plan->max_memory) : PLAIT_OK;
}

/* One wait for a ring. Zeroed at first. */
typedef struct ring_wait {
    double spin_until;
    bool asked;
} ring_wait;

/* Between two tries of a ring that is blocked. */
static void back_off(ring *blocked, ring_wait *wait)
{
    const double now = fork_host->now();
    if (wait->spin_until == 0)
        wait->spin_until = now + SPIN_SECONDS;
    if (now < wait->spin_until) {
        sched_yield();
        return;
    }
    if (wait->asked)
        ring_sleep(blocked);
    else
        ring_ask_wake(blocked);
    wait->asked = !wait->asked;
}

/* False when it is time to stop. */
static bool receive(worker *self, ring_message *message)
{
    for (ring_wait wait = {0};;) {
        switch (ring_get(&self->end.in, message)) {
        case RING_WHOLE:
            return true;
        case RING_PART:
            wait = (ring_wait){0};
            break;
        case RING_BLOCKED:
            if (atomic_load(&self->shared->stop))
                return false;
            back_off(&self->end.in, &wait);
            break;
        case RING_NO_MEMORY:
            give_up_for_memory(self, self->end.in.total);
        case RING_DAMAGED:
            fork_host->fail(PLAIT_EBACKEND, "an item wrote over its worker's channel");
            give_up(self);
        }
    }
}

static void answer(worker *self, plait_bytes chunk)
{
    ring_message reply = {.kind = MESSAGE_REPLY};
    if (fork_host->transport->run(self->loaded, &self->described, chunk, &reply.head) != PLAIT_OK)
        give_up(self);

    ring_wait wait = {0};
    for (ring_result result; (result = ring_put(&self->end.out, &reply)) != RING_WHOLE;) {
        if (result == RING_BLOCKED)
            back_off(&self->end.out, &wait);
        else
            wait = (ring_wait){0};
    }
}

static void *keep(worker *self, const ring_message *message)
{
    void *bytes = ring_keep(&self->end.in, message);
    if (bytes == NULL)
        give_up_for_memory(self, message->head.size);
    return bytes;
}

static void drop_job(worker *self)
{
    if (self->loaded != NULL)
        fork_host->transport->job_free(self->loaded);
    free((void *)self->job.data);
    free(self->arg);
    self->loaded = NULL;
    self->job = (plait_bytes){0};
    self->arg = NULL;
}

static void handle(worker *self, const ring_message *message)
{
    if (message->kind == MESSAGE_JOB) {
        drop_job(self);
        self->job = (plait_bytes){keep(self, message), message->head.size};
    } else if (message->kind == MESSAGE_ARG) {
        free(self->arg);
        self->arg = keep(self, message);
        fork_host->transport->job_load(&self->loaded, self->job,
                                       (plait_bytes){self->arg, message->head.size});
    } else {
        answer(self, message->head);
    }
    ring_release(&self->end.in);
}

void worker_main(const worker_plan *plan, channel *shared)
{
    worker self = {
        .shared = shared,
        .end = channel_worker_end(shared, plan->bell),
        .described = {.size = sizeof(plait_worker),
                      .desk = channel_desk(shared),
                      .max_items = plan->max_items},
    };
    if (begin(&self, plan) != PLAIT_OK)
        give_up(&self);

    ring_message message;
    while ((plan->max_items == 0 || self.described.items < plan->max_items) &&
           receive(&self, &message))
        handle(&self, &message);
    fork_host->transport->worker_end();
    _exit(EXIT_SUCCESS);
}
