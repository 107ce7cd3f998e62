/* A group of hosts: starting them, hearing from them, and ending them. */
#include "keeper/hosts.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/fd.h"
#include "deal/output.h"
#include "deal/transport.h"
#include "keeper/seats.h"
#include "keeper/warm.h"
#include "settings/log.h"

#include <stdlib.h>
#include <unistd.h>

/* Chunks are longer than local ones, since each passes several processes and a network. */
#define CHUNK_SECONDS 10e-3
/* How long a job waits for the other hosts, once the first is ready. They may still join later. */
#define STRAGGLER_SECONDS 1.0
/* How long a host gets to stop its busy workers before it is cut off, which stops them too. */
#define ENDING_SECONDS 2.0

typedef struct host_group {
    pl_group group;
    pl_peer_terms terms;
    pl_buffer roster;
    pl_peer *peers;
    size_t peer_count;
    struct pollfd *fds;
    pl_seats seats;
} host_group;

static size_t count_in(const host_group *self, pl_peer_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < self->peer_count; i++)
        count += self->peers[i].state == state;
    return count;
}

static int send_chunk(plait_session *session, const plait_chunk *chunk)
{
    host_group *self = session->state;
    return pl_seats_add(&self->seats, chunk);
}

static int serve_peer(host_group *self, pl_peer *peer, const struct pollfd *fds)
{
    const bool was_ready = peer->state == PL_PEER_READY;
    int code = PLAIT_OK;
    pl_peer_pump(peer, fds);
    for (pl_link_message message; pl_peer_receive(peer, &message);) {
        if (message.kind == PL_LINK_ENDED)
            peer->ending = false;
        else if (self->seats.session != NULL && code == PLAIT_OK && message.kind == PL_LINK_PRINTED)
            code = pl_printed(self->seats.session, message.number, message.worker, message.seat,
                              message.head);
        else if (self->seats.session != NULL && code == PLAIT_OK)
            code = pl_seats_take_reply(&self->seats, peer, &message);
    }
    if (self->seats.session == NULL || was_ready == (peer->state == PL_PEER_READY))
        return code;
    if (was_ready && code == PLAIT_OK)
        code = pl_seats_take_back(&self->seats, peer);
    pl_seats_arrange(&self->seats);
    return code;
}

/* Sleeps once, until `deadline` at the latest, and deals with what the hosts say. */
static int turn(host_group *self, double deadline)
{
    for (size_t i = 0; i < self->peer_count; i++)
        deadline = pl_sooner(deadline, pl_peer_watch(&self->peers[i], self->fds + i * PL_PEER_FDS));
    const size_t count = self->peer_count * PL_PEER_FDS;
    if (self->seats.session == NULL)
        pl_poll(self->fds, count, deadline - pl_now());
    else if (pl_session_poll(self->seats.session, self->fds, count, deadline - pl_now()) < 0)
        return plait_last_error()->code;
    int code = PLAIT_OK;
    for (size_t i = 0; code == PLAIT_OK && i < self->peer_count; i++)
        code = serve_peer(self, &self->peers[i], self->fds + i * PL_PEER_FDS);
    return code;
}

static int fail_all_down(const host_group *self)
{
    pl_buffer reasons = {0};
    for (size_t i = 0; i < self->peer_count; i++)
        pl_buffer_printf(&reasons, "%s%s", i > 0 ? "; " : "", self->peers[i].why->message);
    const int code = reasons.failed
                         ? pl_fail_memory()
                         : pl_fail(PLAIT_EBACKEND, "backend \"%s\" has no host left: %s",
                                   self->terms.launcher.plugin->plugin.name, reasons.data);
    pl_buffer_free(&reasons);
    return code;
}

/* Starts the hosts that are down and due, and returns when the next one is. */
static double start_due(host_group *self)
{
    double next = PLAIT_FOREVER;
    for (size_t i = 0; i < self->peer_count; i++) {
        pl_peer *peer = &self->peers[i];
        if (peer->state == PL_PEER_DOWN && pl_now() >= peer->due_at)
            pl_peer_start(peer);
        if (peer->state == PL_PEER_DOWN)
            next = pl_sooner(next, peer->due_at);
    }
    return next;
}

/* Hosts that keep failing must not keep a job waiting by taking turns. */
static bool has_hope(const host_group *self)
{
    for (size_t i = 0; i < self->peer_count; i++) {
        const pl_peer *peer = &self->peers[i];
        if (peer->state == PL_PEER_READY || peer->pause == 0 ||
            (peer->state != PL_PEER_DOWN && !peer->warned))
            return true;
    }
    return false;
}

static int advance(host_group *self, double deadline)
{
    const double next = start_due(self);
    return has_hope(self) ? turn(self, pl_sooner(deadline, next)) : fail_all_down(self);
}

static int wait_session(plait_session *session)
{
    host_group *self = session->state;
    const int code = advance(self, PLAIT_FOREVER);
    return code == PLAIT_OK ? pl_seats_place(&self->seats) : code;
}

static void notify(plait_session *session, uint64_t note)
{
    host_group *self = session->state;
    pl_seats_note(&self->seats, note);
}

static bool is_any_ending(const host_group *self)
{
    for (size_t i = 0; i < self->peer_count; i++)
        if (self->peers[i].ending && self->peers[i].state != PL_PEER_DOWN)
            return true;
    return false;
}

static void stop_busy_hosts(host_group *self)
{
    for (size_t i = 0; i < self->peer_count; i++) {
        pl_peer *peer = &self->peers[i];
        if (peer->has_job)
            pl_peer_withdraw(peer);
        if (peer->ending && peer->state == PL_PEER_READY)
            pl_peer_send(peer, &(pl_link_message){.kind = PL_LINK_END});
    }
    const double deadline = pl_now() + ENDING_SECONDS;
    while (is_any_ending(self) && pl_now() < deadline)
        turn(self, deadline);
    for (size_t i = 0; i < self->peer_count; i++) {
        pl_peer *peer = &self->peers[i];
        if (peer->ending && peer->state != PL_PEER_DOWN) {
            pl_fail(PLAIT_EBACKEND, "it did not stop its workers in time, and is cut off");
            pl_peer_lose(peer);
        }
        peer->ending = peer->has_job = false;
    }
}

static void close_session(plait_session *session)
{
    host_group *self = session->state;
    const plait_error *error = pl_error_save();
    pl_seats_end(&self->seats);
    stop_busy_hosts(self);
    pl_warm_park(&self->group);
    pl_error_restore(error);
}

static void do_nothing(void *argument)
{
    (void)argument;
}

static void dismiss(pl_group *group, double patience)
{
    host_group *self = (host_group *)group;
    for (size_t i = 0; i < self->peer_count; i++) {
        pl_peer *peer = &self->peers[i];
        peer->leaving = true;
        peer->link.heard_at = pl_now();
        if (peer->state != PL_PEER_READY ||
            pl_peer_send(peer, &(pl_link_message){.kind = PL_LINK_QUIT}) != PLAIT_OK)
            pl_peer_close(peer, 0);
    }
    const double deadline = pl_now() + patience;
    while (count_in(self, PL_PEER_DOWN) < self->peer_count && pl_now() < deadline)
        turn(self, deadline);
    for (size_t i = 0; i < self->peer_count; i++) {
        pl_peer_close(&self->peers[i], 0);
        plait_error_free(self->peers[i].why);
    }
    pl_forker_end(&group->forker, do_nothing, NULL);
    pl_launcher_free(&self->terms.launcher);
    pl_buffer_free(&self->terms.fields);
    pl_buffer_free(&self->roster);
    free(self->peers);
    free(self->fds);
    free(self);
}

static double beat(pl_group *group)
{
    host_group *self = (host_group *)group;
    for (size_t i = 0; i < self->peer_count; i++)
        pl_peer_beat(&self->peers[i]);
    return self->terms.agent.timeout / PL_BEATS;
}

static const pl_group_kind kind = {send_chunk, wait_session, notify, close_session, dismiss, beat};

static int add_peers(host_group *self, plait_bytes roster)
{
    size_t count = 0;
    for (pl_reader reader = pl_reader_of(roster); reader.left > 0; count++) {
        pl_read_field(&reader);
        pl_read_u64(&reader);
    }
    pl_buffer_add(&self->roster, roster.data, roster.size);
    self->peers = calloc(count + 1, sizeof *self->peers);
    self->fds = calloc(count + 1, PL_PEER_FDS * sizeof *self->fds);
    if (self->roster.failed || self->peers == NULL || self->fds == NULL)
        return pl_fail_memory();
    pl_reader reader = pl_reader_of((plait_bytes){self->roster.data, self->roster.size});
    for (; self->peer_count < count; self->peer_count++) {
        pl_peer *peer = &self->peers[self->peer_count];
        peer->terms = &self->terms;
        peer->name = pl_read_field(&reader).data;
        peer->wanted = (unsigned)pl_read_u64(&reader);
    }
    return PLAIT_OK;
}

static int make_group(host_group *self, const plait_keeping *keeping, const pl_plugin *plugin,
                      const pl_task_name *task, plait_bytes roster)
{
    const plait_value *core = pl_scope_current()->core;
    pl_peer_terms *terms = &self->terms;
    terms->forker = &self->group.forker;
    terms->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    terms->agent = (pl_agent_terms){.worker = {(uint64_t)core[PL_SET_STACK_SIZE].integer,
                                               keeping->max_items, keeping->max_memory, 0},
                                    .timeout = core[PL_SET_HOST_TIMEOUT].seconds,
                                    .any_build = core[PL_SET_ANY_BUILD].integer != 0};
    char directory[PATH_MAX];
    pl_buffer_add_text(&terms->fields, getcwd(directory, sizeof directory));
    pl_buffer_add_text(&terms->fields, task->name);
    pl_buffer_add_text(&terms->fields, task->file);
    pl_buffer_add_text(&terms->fields, task->build);
    int code = terms->fields.failed ? pl_fail_memory() : add_peers(self, roster);
    if (code == PLAIT_OK)
        code = pl_launcher_init(&terms->launcher, plugin, task);
    /* The thread is needed for beats, even if no program is run. */
    return code == PLAIT_OK ? pl_forker_run(terms->forker, do_nothing, NULL) : code;
}

/* Whether a host that has never failed is still starting. */
static bool is_any_expected(const host_group *self)
{
    for (size_t i = 0; i < self->peer_count; i++) {
        const pl_peer *peer = &self->peers[i];
        if (peer->state != PL_PEER_READY && peer->why == NULL && !peer->late)
            return true;
    }
    return false;
}

static int await_hosts(host_group *self)
{
    const bool all_down = count_in(self, PL_PEER_DOWN) == self->peer_count;
    for (size_t i = 0; i < self->peer_count; i++) {
        pl_peer *peer = &self->peers[i];
        peer->warned = false;
        peer->link.heard_at = pl_now(); /* silence between jobs does not count */
        if (all_down)
            peer->due_at = 0;
    }
    pl_seats_arrange(&self->seats);
    int code = PLAIT_OK;
    while (code == PLAIT_OK && self->seats.count == 0)
        code = advance(self, PLAIT_FOREVER);
    const double deadline = pl_now() + STRAGGLER_SECONDS;
    while (code == PLAIT_OK && is_any_expected(self) && pl_now() < deadline)
        code = advance(self, deadline);
    for (size_t i = 0; code == PLAIT_OK && i < self->peer_count; i++) {
        pl_peer *peer = &self->peers[i];
        if (peer->state != PL_PEER_READY && peer->why == NULL && !peer->late)
            pl_log(PLAIT_LOG_WARNING, "%s: host \"%s\" has not answered yet; starting without it",
                   self->terms.launcher.plugin->plugin.name, peer->name);
        peer->late = true;
    }
    return code;
}

int pl_hosts_open(plait_session *session, const plait_keeping *keeping, const pl_plugin *plugin,
                  const pl_task_name *task, uint64_t key, plait_bytes roster)
{
    key += (uint64_t)session->captures;
    host_group *self = keeping->warm ? (host_group *)pl_warm_take(key, 0) : NULL;
    int code = PLAIT_OK;
    if (self == NULL) {
        self = calloc(1, sizeof *self);
        if (self == NULL)
            return pl_fail_memory();
        pl_group_init(&self->group, &kind, keeping, key, 0);
        code = make_group(self, keeping, plugin, task, roster);
        self->terms.agent.worker.captures = (uint64_t)session->captures;
    }
    session->state = self;
    session->depth = PL_SEAT_DEPTH;
    session->chunk_seconds = CHUNK_SECONDS;
    if (code == PLAIT_OK)
        code = pl_seats_begin(&self->seats, session, self->peers, self->peer_count);
    if (code == PLAIT_OK)
        code = await_hosts(self);
    if (code != PLAIT_OK)
        close_session(session);
    return code;
}
