/* plait_serve: keeps an executor running until the worker is told to leave. */
#include "worker.h"

#include "common/child.h"
#include "common/clock.h"
#include "common/errors.h"
#include "common/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { IDLE_DEATHS_MAX = 10 };
#define LONGEST_IDLE_LOOK 0.25

static const int signals[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGCHLD};
#define SIGNAL_COUNT (sizeof signals / sizeof *signals)

static atomic_bool serving;
static atomic_bool *told_to_drain; /* in shared memory, where the executor sees it */
static atomic_bool told_to_quit;
static int wake = -1; /* a bell that signals ring */

typedef struct monitor {
    remote_worker worker;
    remote_heart heart;
    void *salvaged;       /* the body of worker.answer */
    unsigned idle_deaths; /* of executors in a row that had taken no chunk */
    uint64_t chunks;      /* that had been taken when the executor started */
    double drain_until;
    uint64_t chunks_seen; /* at the latest look for idleness */
    double active_at;
    bool idle;
    struct sigaction old_actions[SIGNAL_COUNT];
    sigset_t old_mask;
} monitor;

int remote_is_worker(void)
{
    const char *value = secure_getenv(REMOTE_WORKER_VARIABLE);
    return atomic_load(&serving) || (value != NULL && value[0] != '\0');
}

int remote_may_call(void)
{
    if (atomic_load(&serving))
        return remote_host->fail(
            PLAIT_EUNSUPPORTED,
            "a thread of a remote worker cannot start a remote job, which would "
            "wait for the same workers; push backend=pthreads around it");
    if (remote_is_worker())
        return remote_host->fail(
            PLAIT_ESTATE, "this process was started as a worker, but starts a job; begin main "
                          "with `if (plait_is_worker()) return plait_serve();`");
    return PLAIT_OK;
}

static int fail_system(const char *what)
{
    return pl_fail_errno_by(remote_host->fail, errno, "a worker cannot %s", what);
}

static void on_signal(int signal)
{
    if (signal != SIGCHLD)
        atomic_store(told_to_drain, true);
    if (signal == SIGQUIT)
        atomic_store(&told_to_quit, true);
    pl_bell_ring(wake);
}

static void catch_signals(monitor *self)
{
    told_to_drain = &self->worker.shared->signalled;
    sigset_t caught;
    sigemptyset(&caught);
    const struct sigaction action = {.sa_handler = on_signal,
                                     .sa_flags = SA_RESTART | SA_NOCLDSTOP};
    for (size_t i = 0; i < SIGNAL_COUNT; i++) {
        sigaction(signals[i], NULL, &self->old_actions[i]);
        if (signals[i] != SIGHUP || self->old_actions[i].sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
        sigaddset(&caught, signals[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &caught, &self->old_mask);
}

static void restore_signals(const monitor *self)
{
    for (size_t i = 0; i < SIGNAL_COUNT; i++)
        sigaction(signals[i], &self->old_actions[i], NULL);
    pthread_sigmask(SIG_SETMASK, &self->old_mask, NULL);
}

static void tell_supervisor(const char *letter)
{
    const char *text = secure_getenv(REMOTE_READY_VARIABLE);
    const long fd = text == NULL ? -1 : strtol(text, NULL, 10);
    if (fd > STDERR_FILENO && fd <= INT_MAX && send((int)fd, letter, 1, MSG_NOSIGNAL) == 1)
        fcntl((int)fd, F_SETFD, FD_CLOEXEC);
}

/* In the executor. */
static void leave_monitor(void *context)
{
    monitor *self = context;
    remote_conn_free(&self->heart.conn);
    /* Programs that items start are no workers. */
    unsetenv(REMOTE_WORKER_VARIABLE);
    unsetenv(REMOTE_READY_VARIABLE);
    unsetenv(REMOTE_IDLE_VARIABLE);
    restore_signals(self);
    pl_close(&wake);
}

static int execute(int code, void *context)
{
    monitor *self = context;
    /* The keeper already shields it from SIGINT, and from what the program catches. */
    for (size_t i = 0; i < SIGNAL_COUNT; i++)
        if (signals[i] != SIGCHLD && signals[i] != SIGINT &&
            self->old_actions[i].sa_handler == SIG_DFL)
            remote_shelter(self->worker.shared, signals[i]);
    return remote_execute(&self->worker, code);
}

static int start_executor(monitor *self)
{
    self->chunks = self->worker.shared->chunks;
    fflush(stdout);
    fflush(stderr);
    const int code = remote_host->keeper->process_start(&self->heart.executor, self->worker.desk,
                                                        leave_monitor, execute, self);
    free(self->salvaged);
    self->salvaged = NULL;
    self->worker.answer = (remote_answer){0};
    return code;
}

/* Prepares the answer to the chunk that the executor was running. */
static void salvage(monitor *self, int status)
{
    remote_worker *worker = &self->worker;
    remote_answer *answer = &worker->answer;
    answer->chunk = worker->shared->held;
    answer->chunk.entry[REMOTE_ENTRY_MAX - 1] = '\0';
    plait_bytes reply;
    const char *death = pl_status_text(status);
    if (worker->shared->stopped) {
        remote_answer_with(worker, REMOTE_RETURNED, PLAIT_OK, "was stopped");
    } else if (remote_host->transport->salvage(worker->desk, answer->chunk.ticket, status,
                                               &reply) &&
               (self->salvaged = malloc(reply.size + 1)) != NULL) {
        answer->kind = REMOTE_REPLY;
        answer->body = (plait_bytes){memcpy(self->salvaged, reply.data, reply.size), reply.size};
    } else {
        remote_answer_with(worker, REMOTE_LOST, PLAIT_OK, "%s", death);
    }
    remote_host->log(PLAIT_LOG_INFO, "the worker's executor %s, and is replaced", death);
}

/* Returns PLAIT_AGAIN if there is to be another executor. */
static int handle_exit(monitor *self)
{
    remote_shared *shared = self->worker.shared;
    const int status = remote_host->keeper->process_reap(self->heart.executor);
    self->heart.executor = NULL;
    if (shared->code != PLAIT_OK)
        return remote_host->fail(shared->code, "%.*s", (int)sizeof shared->error, shared->error);
    const bool had_chunk = shared->held.entry[0] != '\0';
    if (had_chunk)
        salvage(self, status);
    shared->held = (remote_chunk){0};
    shared->running = shared->stopped = false;
    if (!had_chunk && atomic_load(&shared->draining))
        return PLAIT_OK;
    self->idle_deaths = shared->chunks != self->chunks ? 0 : self->idle_deaths + 1;
    if (self->idle_deaths < IDLE_DEATHS_MAX)
        return PLAIT_AGAIN;
    return remote_host->fail(PLAIT_ECRASHED,
                             "%d executors in a row died without a chunk; the last %s",
                             IDLE_DEATHS_MAX, pl_status_text(status));
}

/* An idle executor may end in its own way, which destroys its objects and frees its locks. */
static bool must_interrupt(remote_shared *shared)
{
    remote_shared_lock(shared);
    shared->quitting = true;
    const bool busy = shared->running || shared->offline_since != 0;
    remote_shared_unlock(shared);
    return busy;
}

static void watch_idleness(monitor *self)
{
    remote_shared *shared = self->worker.shared;
    remote_shared_lock(shared);
    const bool active = shared->held.entry[0] != '\0' || shared->chunks != self->chunks_seen;
    self->chunks_seen = shared->chunks;
    remote_shared_unlock(shared);
    const double now = remote_host->now();
    if (active)
        self->active_at = now;
    const bool idle = now - self->active_at >= self->worker.config.times.idle;
    if (idle == self->idle)
        return;
    self->idle = idle;
    if (secure_getenv(REMOTE_IDLE_VARIABLE) != NULL)
        tell_supervisor(idle ? "i" : "r");
    else if (idle)
        atomic_store(told_to_drain, true);
}

/* Acts on the times that are up, and sets when to look again. */
static void watch_clock(monitor *self)
{
    const remote_times *times = &self->worker.config.times;
    const double now = remote_host->now();
    self->heart.until = PLAIT_FOREVER;
    if (times->idle < PLAIT_FOREVER) {
        watch_idleness(self);
        self->heart.until = now + pl_sooner(times->idle / 10, LONGEST_IDLE_LOOK);
    }
    if (!atomic_load(told_to_drain) || atomic_load(&told_to_quit))
        return;
    self->heart.until = self->drain_until = pl_sooner(self->drain_until, now + times->drain);
    if (now < self->drain_until)
        return;
    remote_host->log(
        PLAIT_LOG_WARNING,
        "the worker has drained for %g s (remote.drain_timeout), and hands its work back",
        times->drain);
    atomic_store(&told_to_quit, true);
}

/* Returns PLAIT_AGAIN until the worker is to leave. */
static int supervise(monitor *self)
{
    int code = self->heart.executor == NULL ? start_executor(self) : PLAIT_OK;
    if (code == PLAIT_OK)
        code = remote_heart_run(&self->heart, wake);
    pl_bell_clear(wake);
    watch_clock(self);
    if (code != PLAIT_OK || (atomic_load(&told_to_quit) && must_interrupt(self->worker.shared)))
        return code;
    if (atomic_load(told_to_drain) && !atomic_exchange(&self->worker.shared->draining, true) &&
        write(self->worker.drain[1], "", 1) != 1)
        return fail_system("tell its executor to drain");
    return remote_host->keeper->process_ended(self->heart.executor, 0) ? handle_exit(self)
                                                                       : PLAIT_AGAIN;
}

static int prepare(remote_worker *worker)
{
    int code = remote_config_read(&worker->config);
    worker->id = remote_new_id();
    if (code == PLAIT_OK)
        code = remote_pool_describe(&worker->pool);
    if (code == PLAIT_OK)
        code = remote_shared_new(worker);
    if (code != PLAIT_OK)
        return code;
    snprintf(worker->name, sizeof worker->name, REMOTE_ID, worker->id);
    worker->monitor = getpid();
    /* A pool should outlast any outage of its server. */
    worker->config.times.reconnect = PLAIT_FOREVER;
    if (gethostname(worker->host, sizeof worker->host - 1) != 0)
        return fail_system("learn its host's name");
    wake = pl_bell_open();
    if (wake < 0 || !pl_pipe(worker->drain, 0))
        return fail_system("make a pipe");
    return PLAIT_OK;
}

static int serve(monitor *self)
{
    const char *mode = secure_getenv(REMOTE_WORKER_VARIABLE);
    remote_heart_init(&self->heart, &self->worker);
    self->heart.conn.reached = mode != NULL && strcmp(mode, "restart") == 0;
    int code = self->heart.conn.reached ? PLAIT_OK : remote_heart_run(&self->heart, -1);
    if (code == PLAIT_OK) {
        catch_signals(self);
        tell_supervisor("r");
        self->active_at = remote_host->now();
        watch_clock(self);
        do
            code = supervise(self);
        while (code == PLAIT_AGAIN);
        remote_host->keeper->process_kill(self->heart.executor);
        remote_host->keeper->process_reap(self->heart.executor);
        self->heart.executor = NULL;
        remote_heart_leave(&self->heart);
        restore_signals(self);
    }
    remote_conn_free(&self->heart.conn);
    return code;
}

int remote_serve(void)
{
    if (atomic_exchange(&serving, true))
        return remote_host->fail(PLAIT_ESTATE, "this process is already a remote worker");
    atomic_store(&told_to_quit, false);
    tell_supervisor("s");
    monitor self = {.worker.drain = {-1, -1}, .drain_until = PLAIT_FOREVER};
    int code = prepare(&self.worker);
    if (code == PLAIT_OK)
        code = serve(&self);
    free(self.salvaged);
    pl_close(&wake);
    pl_close(&self.worker.drain[0]);
    pl_close(&self.worker.drain[1]);
    remote_shared_free(&self.worker);
    remote_pool_free(&self.worker.pool);
    atomic_store(&serving, false);
    return code;
}
