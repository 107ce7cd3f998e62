/* One job on a crew: which seat gets a chunk, when workers start, and what follows a death. */
#include "warm.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

/* How often to ask after a worker whose end no descriptor shows. */
#define BLIND_SECONDS 0.01
/* An item may have closed its worker's bell. */
#define LONGEST_SLEEP 0.25
/* Workers that may die in a row without having begun a chunk, beyond two for each seat. */
#define SPARE_STARTS 6

typedef struct shift {
    crew *team; /* `cold`, or a warm one */
    crew cold;
    unsigned seats;
    uint64_t note;
    unsigned stillborn;
} shift;

static int read_terms(crew_terms *terms, bool *warm)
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
    *terms = (crew_terms){.stack_size = values[STACK].integer,
                          .max_items = values[ITEMS].integer,
                          .max_memory = values[MEMORY].integer,
                          .idle = values[IDLE].seconds};
    return PLAIT_OK;
}

static void close_session(plait_session *session)
{
    shift *self = session->state;
    crew_kill_busy(self->team);
    if (self->team == &self->cold)
        crew_disband(self->team, PLAIT_FOREVER);
    else
        warm_park(self->team);
    free(self);
}

static int open_session(plait_session *session)
{
    crew_terms terms;
    bool warm = false;
    int code = read_terms(&terms, &warm);
    if (code != PLAIT_OK)
        return code;
    shift *self = calloc(1, sizeof *self);
    if (self == NULL)
        return fork_fail_errno(ENOMEM, "make room for workers");

    session->inherit = !warm || session->task == NULL;
    self->team = &self->cold;
    code = session->inherit ? crew_init(&self->cold, &terms)
                            : warm_take(&self->team, &terms, session->epoch);
    if (code != PLAIT_OK) {
        free(self);
        return code;
    }
    self->team->plan.inherited = session->inherit ? session : NULL;
    self->seats = session->workers;
    session->state = self;
    code = crew_grow(self->team, self->seats);
    if (code != PLAIT_OK) {
        close_session(session);
        return code;
    }
    for (unsigned i = 0; i < self->seats; i++)
        seat_begin(&self->team->seats[i], session);
    return PLAIT_OK;
}

/* Where the chunks of a closed seat go: the open one with the least to do, best with a process. */
static seat *stand_in(const shift *self)
{
    seat *best = NULL;
    for (seat *place = self->team->seats; place < self->team->seats + self->seats; place++) {
        if (place->closed)
            continue;
        const bool running = place->child.pid != 0;
        if (best == NULL ||
            (running == (best->child.pid != 0) ? place->count < best->count : running))
            best = place;
    }
    return best;
}

static int send_chunk(plait_session *session, const plait_chunk *chunk)
{
    const shift *self = session->state;
    seat *place = &self->team->seats[chunk->worker];
    if (place->closed)
        place = stand_in(self);
    const int code = seat_add(place, chunk);
    if (code == PLAIT_OK && place->shared != NULL)
        seat_send(place, session);
    return code;
}

static bool wants_process(const seat *place)
{
    return place->count > 0 && place->child.pid == 0;
}

/* Goes on with fewer workers, if any are left. */
static int close_seat(plait_session *session, seat *place)
{
    place->closed = true;
    fork_fail_errno(place->failure, "start a worker process");
    if (stand_in(session->state) == NULL)
        return fork_host->last_error()->code;
    fork_host->log(PLAIT_LOG_WARNING, "fork: %s; going on with fewer",
                   fork_host->last_error()->message);
    int code = PLAIT_OK;
    for (size_t i = 0; code == PLAIT_OK && i < place->count; i++)
        code = seat_add(stand_in(session->state), &place->chunks[i]);
    place->count = 0;
    return code;
}

/* A worker starts only when it has a chunk, and finds that waiting in its channel. */
static int start_workers(plait_session *session)
{
    shift *self = session->state;
    seat *const first = self->team->seats;
    seat *const end = first + self->seats;
    for (;;) {
        bool wanted = false;
        for (seat *place = first; place < end; place++) {
            if (!wants_process(place))
                continue;
            wanted = true;
            if (seat_furnish(place, session, self->note))
                seat_send(place, session);
        }
        if (!wanted)
            return PLAIT_OK;

        int code = crew_fork(self->team);
        for (seat *place = first; code == PLAIT_OK && place < end; place++) {
            if (wants_process(place) && place->failure != 0) {
                seat_vacate(place, false);
                code = close_seat(session, place);
            }
        }
        if (code != PLAIT_OK)
            return code;
    }
}

static int fail_to_start(const shift *self, const seat *place, int status)
{
    char why[sizeof place->shared->complaint];
    if (place->shared->complaint[0] != '\0')
        snprintf(why, sizeof why, "%.*s", (int)sizeof why - 1, place->shared->complaint);
    else if (status == -1)
        snprintf(why, sizeof why, "it is not known how");
    else if (WIFSIGNALED(status))
        snprintf(why, sizeof why, "killed by signal %d", WTERMSIG(status));
    else
        snprintf(why, sizeof why, "exit status %d", WEXITSTATUS(status));
    return fork_host->fail(PLAIT_EBACKEND,
                           "%u fork workers in a row ended before they ran an item (the last: %s)",
                           self->stillborn, why);
}

static int bury(plait_session *session, seat *place)
{
    shift *self = session->state;
    const pid_t pid = place->child.pid;
    const int status = process_reap(&place->child, PLAIT_FOREVER);
    fork_host->log(PLAIT_LOG_DEBUG, "fork: worker process %d ended with wait status %d", (int)pid,
                   status);
    int code = seat_salvage(place, session, status);
    self->stillborn = place->answered ? 0 : self->stillborn + 1;
    if (code == PLAIT_OK && self->stillborn >= 2 * self->seats + SPARE_STARTS)
        code = fail_to_start(self, place, status);
    seat_vacate(place, false);
    return code;
}

static int exchange(plait_session *session, bool *moved)
{
    const shift *self = session->state;
    int code = PLAIT_OK;
    for (unsigned i = 0; code == PLAIT_OK && i < self->seats; i++) {
        seat *place = &self->team->seats[i];
        if (place->count == 0)
            continue;
        if (seat_send(place, session))
            *moved = true;
        code = seat_receive(place, session, moved);
    }
    return code;
}

/* The bell, and then the seats in order. Returns the longest that they may be slept on. */
static double watch(const shift *self)
{
    crew *team = self->team;
    double timeout = LONGEST_SLEEP;
    team->fds[0] = (struct pollfd){.fd = team->plan.bell, .events = POLLIN};
    for (unsigned i = 0; i < self->seats; i++) {
        seat *place = &team->seats[i];
        const bool running = place->child.pid != 0;
        team->fds[i + 1] = (struct pollfd){.fd = running ? place->child.fd : -1, .events = POLLIN};
        if (running)
            seat_ask_wake(place);
        if (running && place->child.fd < 0)
            timeout = BLIND_SECONDS;
    }
    return timeout;
}

static int wait_session(plait_session *session)
{
    const shift *self = session->state;
    crew *team = self->team;
    int code = start_workers(session);
    if (code != PLAIT_OK)
        return code;
    const double timeout = watch(self);
    bool moved = false;
    code = exchange(session, &moved);
    if (code != PLAIT_OK)
        return code;

    if (fork_host->transport->poll(session, team->fds, (size_t)self->seats + 1,
                                   moved ? 0 : timeout) < 0)
        return fork_host->last_error()->code;
    if (team->fds[0].revents != 0)
        eventfd_read(team->plan.bell, &(eventfd_t){0});
    code = exchange(session, &moved);
    for (unsigned i = 0; code == PLAIT_OK && i < self->seats; i++) {
        seat *place = &team->seats[i];
        if (place->child.pid != 0 &&
            (place->child.fd >= 0 ? team->fds[i + 1].revents != 0 : process_ended(&place->child)))
            code = bury(session, place);
    }
    return code;
}

static void notify(plait_session *session, uint64_t note)
{
    shift *self = session->state;
    self->note = note;
    for (unsigned i = 0; i < self->seats; i++)
        if (self->team->seats[i].shared != NULL)
            fork_host->transport->note(channel_desk(self->team->seats[i].shared), note);
}

const plait_transport fork_transport = {
    .size = sizeof fork_transport,
    .open = open_session,
    .send = send_chunk,
    .wait = wait_session,
    .close = close_session,
    .notify = notify,
};
