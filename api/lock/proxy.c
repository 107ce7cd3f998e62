#include "lock/proxy.h"

#include "base/error.h"
#include "common/child.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/futex.h"
#include "pool/background.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Between looks at the readers. The last one's release waits for the next look. */
#define SHORTEST_PAUSE 0.0002
#define LONGEST_PAUSE 0.02
#define LONGEST_PERIOD 30.0
/* How long a proxy may take to start, and how long it bears a backend that only fails. */
#define PATIENCE 60.0
/* For a lock that was free a moment ago, and that somebody may only be probing. */
#define MOMENT 0.02

/* In the order in which they are taken. */
enum { LOCK, FIRST_BIT, OPEN = FIRST_BIT + PL_PROXY_BITS, PARTS };

typedef struct proxy {
    pl_lock_state *state;
    plait_scope *scope;
    double lease;
    unsigned slots;
    int pipe; /* to the first reader */
    pl_part parts[PARTS];
} proxy;

/* Small enough to be written in one piece. */
typedef struct answer {
    uint64_t token;
    int code;
    char text[2 * PLAIT_LOCK_TEXT_MAX]; /* the error, or the takeover */
} answer;

static bool bit_of(pl_notice notice, unsigned bit)
{
    return (bit < 64 ? notice.token >> bit : notice.slots >> (bit - 64)) & 1U;
}

int pl_proxy_read(pl_lock_state *state, double lease, pl_notice *notice)
{
    pl_notice read = {0};
    *notice = read;
    for (unsigned bit = 0; bit < PL_PROXY_BITS; bit++) {
        const int code = pl_part_probe((pl_part_name){state, "bit", bit}, lease);
        if (code == PLAIT_ETIMEOUT && bit < 64)
            read.token |= UINT64_C(1) << bit;
        else if (code == PLAIT_ETIMEOUT)
            read.slots |= 1U << (bit - 64);
        else if (code != PLAIT_OK)
            return code;
    }
    /* One that died meanwhile left only a part of it. */
    const int code = pl_part_probe((pl_part_name){state, "open", 0}, lease);
    if (code != PLAIT_ETIMEOUT)
        return code;
    *notice = read;
    return PLAIT_OK;
}

int pl_proxy_probe_readers(pl_lock_state *state, double lease, unsigned slots, unsigned *first)
{
    const unsigned room = pl_proxy_room(slots);
    for (unsigned i = 0; i < room; i++, *first = (*first + 1) % room) {
        const int code = pl_part_probe((pl_part_name){state, "reader", *first}, lease);
        if (code != PLAIT_OK)
            return code;
    }
    return PLAIT_OK;
}

static int take(proxy *self, size_t part, const char *role, unsigned number)
{
    return pl_part_take(&self->parts[part], (pl_part_name){self->state, role, number}, self->lease,
                        MOMENT);
}

static int open_up(proxy *self)
{
    int code = take(self, LOCK, NULL, 0);
    const pl_notice notice = {self->parts[LOCK].claim.token, self->slots};
    for (unsigned bit = 0; bit < PL_PROXY_BITS && code == PLAIT_OK; bit++)
        if (bit_of(notice, bit))
            code = take(self, FIRST_BIT + bit, "bit", bit);
    if (code == PLAIT_OK)
        code = take(self, OPEN, "open", 0);
    /* So that the lock's lease outlasts that of "open", by which readers learn of a death. */
    return code == PLAIT_OK ? pl_part_renew(&self->parts[LOCK]) : code;
}

static void close_up(proxy *self)
{
    for (size_t i = PARTS; i-- > 0;)
        pl_part_drop(&self->parts[i], PLAIT_OK);
}

static int renew(proxy *self)
{
    int code = PLAIT_OK;
    for (size_t i = PARTS; i-- > 0 && code == PLAIT_OK;)
        code = pl_part_renew(&self->parts[i]);
    return code;
}

/* PLAIT_OK once it has closed, because no reader was left. */
static int look(proxy *self, unsigned *reader)
{
    pl_part door = {0};
    int code = pl_part_take(&door, (pl_part_name){self->state, "door", 0}, self->lease, MOMENT);
    if (code == PLAIT_OK)
        code = pl_proxy_probe_readers(self->state, self->lease, self->slots, reader);
    /* Had we stalled and lost the door, a reader might have come in behind our back. */
    if (code == PLAIT_OK && pl_part_renew(&door) != PLAIT_OK)
        code = PLAIT_AGAIN;
    if (code == PLAIT_OK)
        close_up(self);
    pl_part_drop(&door, PLAIT_OK);
    return code;
}

static void watch(proxy *self)
{
    const double period = pl_sooner(self->parts[LOCK].claim.lease / 3, LONGEST_PERIOD);
    const double start = pl_now();
    double renewed = start;
    double answered = start;
    unsigned reader = 0;
    for (double now; (now = pl_now()) < answered + PATIENCE;) {
        pl_sleep(pl_sooner(SHORTEST_PAUSE + (now - start) / 8, pl_sooner(LONGEST_PAUSE, period)));
        int code = PLAIT_OK;
        if (pl_now() >= renewed + period && (code = renew(self)) == PLAIT_OK)
            renewed = now;
        if (code != PLAIT_ELOST)
            code = look(self, &reader);
        if (code == PLAIT_OK || code == PLAIT_ELOST || code == PLAIT_ENOTFOUND)
            break;
        if (code == PLAIT_ETIMEOUT)
            answered = now;
    }
}

static void serve(proxy *self)
{
    answer reply = {.code = open_up(self)};
    const plait_lock_claim *claim = &self->parts[LOCK].claim;
    reply.token = claim->token;
    snprintf(reply.text, sizeof reply.text, "%s",
             reply.code == PLAIT_OK ? claim->takeover : plait_last_error()->message);
    if (reply.code != PLAIT_OK)
        close_up(self);
    pl_write_all(self->pipe, &reply, sizeof reply);
    close(self->pipe);
    if (reply.code == PLAIT_OK)
        watch(self);
    close_up(self);
}

static void free_proxy(proxy *self)
{
    plait_scope_free(self->scope);
    pl_lock_state_drop(self->state);
    free(self);
}

static void run_thread(void *argument)
{
    proxy *self = argument;
    pl_scope_swap(self->scope);
    serve(self);
    pl_scope_swap(NULL);
    free_proxy(self);
}

/* It must keep none of the program's pipes open, nor its locks alive. The numbers stay in use, so
 * that code which remembers one cannot reach a file that is opened later. */
static bool shed_descriptors(int kept, int most)
{
    const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    DIR *listing = null >= 0 ? opendir("/proc/self/fd") : NULL;
    if (listing == NULL)
        return false;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        const int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd <= most && fd != kept && fd != dirfd(listing))
            dup2(null, fd);
    }
    closedir(listing);
    return true;
}

/* With every signal blocked. The second fork leaves the program no child to wait for. */
__attribute__((noreturn)) static void run_process(proxy *self)
{
    /* A lock that only forks share may well be a descriptor that they inherit. */
    const int most = self->state->backend.extent == PLAIT_LOCK_FORKS ? STDERR_FILENO : INT_MAX;
    const pid_t pid = setsid() >= 0 && shed_descriptors(self->pipe, most) ? fork() : -1;
    if (pid == 0) {
        serve(self);
    } else if (pid < 0) {
        answer reply = {.code = pl_fail_errno(errno, "cannot start a proxy for the readers of %s",
                                              self->state->name)};
        snprintf(reply.text, sizeof reply.text, "%s", plait_last_error()->message);
        pl_write_all(self->pipe, &reply, sizeof reply);
    }
    _exit(0);
}

/* Takes over `self` and its pipe. */
static int start(proxy *self)
{
    int code = PLAIT_OK;
    if (self->state->backend.extent == PLAIT_LOCK_THREADS) {
        code = pl_background_start(NULL, (size_t)self->scope->core[PL_SET_STACK_SIZE].integer,
                                   run_thread, self);
        if (code == PLAIT_OK)
            return code;
    } else {
        sigset_t all;
        sigset_t mask;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &mask);
        pl_child child = {0};
        const pid_t pid = pl_child_fork(&child);
        if (pid == 0)
            run_process(self);
        if (pid < 0)
            code = pl_fail_errno(errno, "cannot start a proxy for the readers of %s",
                                 self->state->name);
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
        if (pid > 0)
            pl_child_reap(&child);
    }
    close(self->pipe);
    free_proxy(self);
    return code;
}

static int await_answer(int fd, plait_lock_claim *claim)
{
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    int ready = 0;
    for (const double end = pl_now() + PATIENCE; ready == 0 && pl_now() < end;)
        ready = pl_poll(&readable, 1, end - pl_now());
    answer reply;
    if (ready <= 0 || pl_read_all(fd, &reply, sizeof reply) != (ssize_t)sizeof reply)
        return pl_fail(PLAIT_EBACKEND, "the proxy for the readers of %s did not answer",
                       claim->name);
    if (reply.code == PLAIT_ETIMEOUT || reply.code == PLAIT_ELOST)
        return PLAIT_ETIMEOUT;
    if (reply.code != PLAIT_OK)
        return pl_fail(reply.code, "%s", reply.text);
    claim->token = reply.token;
    pl_claim_note_takeover(claim, reply.text);
    return PLAIT_OK;
}

int pl_proxy_start(pl_lock_state *state, plait_lock_claim *claim)
{
    proxy *self = calloc(1, sizeof *self);
    if (self == NULL)
        return pl_fail_memory();
    int ends[2];
    if (!pl_pipe(ends, 0)) {
        const int code = pl_fail_errno(errno, "cannot make a pipe for lock %s", claim->name);
        free(self);
        return code;
    }
    pl_lock_state_keep(state);
    self->state = state;
    self->scope = pl_scope_keep(pl_scope_current());
    self->lease = claim->lease;
    self->slots = claim->slots;
    self->pipe = ends[1];
    int code = start(self);
    if (code == PLAIT_OK)
        code = await_answer(ends[0], claim);
    close(ends[0]);
    return code;
}
