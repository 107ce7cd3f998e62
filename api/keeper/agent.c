#include "keeper/agent.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/thread.h"
#include "keeper/link.h"
#include "keeper/worker_set.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A caller that is done with its job answers our hello only when it has another. */
#define GREETING_SECONDS 600.0
/* How long workers get to destroy their objects, and our last words to get out. */
#define ENDING_SECONDS 1.5
#define LONGEST_SLEEP 0.25
/* Items that print wait while so much is unsent. */
#define LARGEST_BACKLOG ((size_t)1 << 20)
#define PIPE_SIZE ((size_t)64 << 10)

enum { FROM_AT, TO_AT, PRINTED_AT, OWN_FDS = PRINTED_AT + 2 };
_Static_assert(OWN_FDS <= PL_OWNER_FDS, "a worker set has room for an agent's descriptors");

typedef struct agent {
    pl_link link;
    int printed[2]; /* what is written to standard output and error comes out here */
    pl_agent_terms terms;
    bool ready; /* the terms are known, and there is a set */
    pl_forker forker;
    pl_worker_set set;
    pl_order order; /* its job and arg are ours to free */
    double beat_at;
} agent;

static volatile sig_atomic_t hung_up;

static void on_hang_up(int signal)
{
    (void)signal;
    hung_up = 1;
}

static int post(agent *self, pl_link_kind kind, uint64_t number, plait_bytes bytes)
{
    return pl_link_post(&self->link,
                        &(pl_link_message){.kind = kind, .number = number, .head = bytes}, true);
}

static bool redirect(int fd, int *reader)
{
    int ends[2];
    if (!pl_pipe(ends, 0))
        return false;
    *reader = ends[0];
    const bool done = fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 && dup2(ends[1], fd) >= 0;
    pl_close(&ends[1]);
    return done;
}

/* Moves the streams out of reach of items, and of what the program has yet to flush. */
static int take_streams(agent *self)
{
    const int code = pl_link_open(&self->link, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3),
                                  fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3));
    if (code != PLAIT_OK)
        return code;
    int null = pl_fd_lift(open("/dev/null", O_RDONLY | O_CLOEXEC));
    const bool done = null >= 0 && dup2(null, STDIN_FILENO) >= 0 &&
                      redirect(STDOUT_FILENO, &self->printed[0]) &&
                      redirect(STDERR_FILENO, &self->printed[1]);
    pl_close(&null);
    return done ? PLAIT_OK : pl_fail_errno(errno, "cannot redirect the standard streams");
}

/* One read takes all that a pipe holds. */
static int relay_printed(agent *self)
{
    static char text[PIPE_SIZE];
    int code = PLAIT_OK;
    for (unsigned i = 0; code == PLAIT_OK && i < 2; i++) {
        const ssize_t size = read(self->printed[i], text, sizeof text);
        if (size > 0)
            code = post(self, PL_LINK_OUTPUT, STDOUT_FILENO + i, (plait_bytes){text, (size_t)size});
    }
    return code;
}

/* What the chunk's items printed goes first, so that it is out when the job returns. */
static int deliver(void *context, const plait_chunk *chunk, plait_bytes reply)
{
    agent *self = context;
    free((void *)chunk->head.data);
    const int code = relay_printed(self);
    return code == PLAIT_OK ? post(self, PL_LINK_REPLY, chunk->ticket, reply) : code;
}

static int take_printed(void *context, uint64_t ticket, int fd, bool first, plait_bytes text)
{
    agent *self = context;
    if (ticket == 0)
        return post(self, PL_LINK_OUTPUT, (uint64_t)fd, text);
    const pl_link_message message = {PL_LINK_PRINTED, (uint16_t)fd, first, ticket, text, {0}};
    return pl_link_post(&self->link, &message, true);
}

static void end_job(agent *self)
{
    pl_worker_set *set = &self->set;
    for (unsigned i = 0; i < set->order.workers; i++)
        for (size_t k = 0; k < set->slots[i].count; k++)
            free((void *)set->slots[i].chunks[k].head.data);
    pl_worker_set_end(set);
    free((void *)self->order.job.data);
    self->order.job = (plait_bytes){0};
}

static int fail_unexpected(const pl_link_message *message)
{
    return pl_fail(PLAIT_EBACKEND, "the caller's message of kind %d is out of place or malformed",
                   (int)message->kind);
}

static int take_terms(agent *self, const pl_link_message *message)
{
    pl_reader reader = pl_reader_of(message->head);
    const void *head = pl_read(&reader, sizeof self->terms);
    const char *directory = pl_read_field(&reader).data;
    const char *task = pl_read_field(&reader).data;
    const char *file = pl_read_field(&reader).data;
    const char *build = pl_read_field(&reader).data;
    if (message->kind != PL_LINK_TERMS || reader.failed)
        return fail_unexpected(message);
    memcpy(&self->terms, head, sizeof self->terms);
    plait_fn *fn = NULL;
    int code = pl_task_find(task, file, build, self->terms.any_build != 0, &fn);
    if (code != PLAIT_OK)
        return code;
    /* A machine that does not share the caller's files may still run its items. */
    if (chdir(directory) != 0 && errno != ENOENT && errno != EACCES && errno != ENOTDIR)
        return pl_fail_errno(errno, "cannot enter \"%s\"", directory);

    const unsigned wanted = self->terms.workers != 0 ? self->terms.workers : plait_cpus();
    self->order = (pl_order){.workers = (unsigned)pl_min(wanted, PL_MAX_WORKERS),
                             .signals_taken = pl_signal_mask(),
                             .deliver = deliver,
                             .printed = take_printed,
                             .context = self};
    pl_guard_prepare();
    code = pl_worker_set_init(&self->set, &self->forker, NULL, &self->terms.worker);
    self->ready = code == PLAIT_OK;
    return self->ready ? post(self, PL_LINK_READY, self->order.workers, (plait_bytes){0}) : code;
}

static int take_job(agent *self, const pl_link_message *message)
{
    end_job(self);
    self->order.job = (plait_bytes){pl_link_keep(&self->link), message->head.size};
    pl_job_view view;
    const int code = pl_wire_read_job(&view, self->order.job);
    if (code != PLAIT_OK || self->order.arg_digest == 0)
        return code != PLAIT_OK ? code : fail_unexpected(message);
    self->order.timeout = view.head.timeout;
    return pl_worker_set_begin(&self->set, &self->order);
}

static int take_chunk(agent *self, const pl_link_message *message)
{
    if (message->worker >= self->set.order.workers || message->head.size < sizeof(pl_wire_chunk))
        return fail_unexpected(message);
    pl_wire_chunk *bytes = pl_link_keep(&self->link);
    /* The caller may have meant it for another worker at first. */
    bytes->worker = message->seat;
    const plait_chunk chunk = {
        .ticket = message->number, .head = {bytes, message->head.size}, .worker = message->worker};
    const int code = pl_worker_set_send(&self->set, &chunk);
    if (code != PLAIT_OK)
        free(bytes);
    return code;
}

/* PLAIT_END when it is time to leave. */
static int take(agent *self, const pl_link_message *message)
{
    if (message->kind == PL_LINK_QUIT)
        return PLAIT_END;
    if (!self->ready)
        return take_terms(self, message);
    switch (message->kind) {
    case PL_LINK_ARG:
        end_job(self);
        free((void *)self->order.arg.data);
        self->order.arg = (plait_bytes){pl_link_keep(&self->link), message->head.size};
        self->order.arg_digest = message->number;
        return PLAIT_OK;
    case PL_LINK_JOB:
        return take_job(self, message);
    case PL_LINK_CHUNK:
        return take_chunk(self, message);
    case PL_LINK_NOTE:
        pl_worker_set_note(&self->set, message->number);
        return PLAIT_OK;
    case PL_LINK_END:
        end_job(self);
        return relay_printed(self) == PLAIT_OK ? post(self, PL_LINK_ENDED, 0, (plait_bytes){0})
                                               : PLAIT_ENOMEM;
    default:
        return fail_unexpected(message);
    }
}

static int take_messages(agent *self)
{
    if (!pl_link_read(&self->link))
        return PLAIT_END;
    pl_link_message message;
    int code;
    while ((code = pl_link_get(&self->link, &message)) == PLAIT_OK &&
           (code = take(self, &message)) == PLAIT_OK)
        continue;
    return code == PLAIT_AGAIN ? PLAIT_OK : code;
}

/* PLAIT_END once the caller is gone. */
static int keep_in_touch(agent *self)
{
    const double now = pl_now();
    const double timeout = self->ready ? self->terms.timeout : GREETING_SECONDS;
    if (hung_up || now - self->link.heard_at > timeout)
        return PLAIT_END;
    if (self->ready && now >= self->beat_at) {
        self->beat_at = now + timeout / PL_BEATS;
        pl_link_beat(&self->link);
    }
    return PLAIT_OK;
}

static int turn(agent *self)
{
    struct pollfd own[OWN_FDS];
    struct pollfd *fds = own;
    size_t count = OWN_FDS;
    double timeout = LONGEST_SLEEP;
    if (!pl_link_flush(&self->link))
        return PLAIT_END;
    self->set.congested = self->link.backlog >= LARGEST_BACKLOG;
    const bool has_job = self->set.order.workers > 0;
    int code = has_job ? pl_worker_set_prepare(&self->set, &count, &timeout) : PLAIT_OK;
    if (code != PLAIT_OK)
        return code;
    if (!pl_link_flush(&self->link))
        return PLAIT_END;
    if (has_job)
        fds = self->set.fds;
    const bool has_room = self->link.backlog < LARGEST_BACKLOG;
    fds[FROM_AT] = (struct pollfd){.fd = self->link.from, .events = POLLIN};
    fds[TO_AT] = (struct pollfd){.fd = pl_link_has_output(&self->link) ? self->link.to : -1,
                                 .events = POLLOUT};
    for (size_t i = 0; i < 2; i++)
        fds[PRINTED_AT + i] =
            (struct pollfd){.fd = has_room ? self->printed[i] : -1, .events = POLLIN};
    if (has_room && self->set.congested)
        timeout = 0;
    if (self->ready)
        timeout = pl_sooner(timeout, self->beat_at - pl_now());
    if (pl_poll(fds, count, timeout) < 0)
        return pl_fail_errno(errno, "cannot wait for the caller");

    const bool has_input = fds[FROM_AT].revents != 0;
    if ((fds[PRINTED_AT].revents | fds[PRINTED_AT + 1].revents) != 0)
        code = relay_printed(self);
    if (code == PLAIT_OK && has_job)
        code = pl_worker_set_collect(&self->set);
    if (code == PLAIT_OK && (has_input || pl_now() - self->link.heard_at > LONGEST_SLEEP))
        code = take_messages(self);
    return code == PLAIT_OK ? keep_in_touch(self) : code;
}

static void send_last_words(agent *self)
{
    const double deadline = pl_now() + ENDING_SECONDS;
    while (pl_link_flush(&self->link) && pl_link_has_output(&self->link) && pl_now() < deadline)
        pl_poll(&(struct pollfd){.fd = self->link.to, .events = POLLOUT}, 1, LONGEST_SLEEP);
}

int pl_agent_serve(void)
{
    static agent self;
    int code = take_streams(&self);
    if (code != PLAIT_OK)
        return code;
    sigaction(SIGHUP, &(struct sigaction){.sa_handler = on_hang_up, .sa_flags = SA_RESTART}, NULL);
    code = post(&self, PL_LINK_HELLO, PL_LINK_VERSION, (plait_bytes){0});
    while (code == PLAIT_OK)
        code = turn(&self);
    if (code != PLAIT_END) {
        const char *why = plait_last_error()->message;
        post(&self, PL_LINK_FAILED, 0, (plait_bytes){why, strlen(why)});
    }
    if (self.ready) {
        end_job(&self);
        pl_worker_set_stop(&self.set, ENDING_SECONDS, NULL);
    }
    relay_printed(&self);
    send_last_words(&self);
    /* As in a worker, the program's exit handlers are not to run. */
    _exit(code == PLAIT_END ? EXIT_SUCCESS : EXIT_FAILURE);
}
