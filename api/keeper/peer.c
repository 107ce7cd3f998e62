#include "keeper/peer.h"

#include "base/error.h"
#include "common/clock.h"
#include "common/fd.h"
#include "keeper/process.h"
#include "settings/log.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FIRST_PAUSE 2.0
#define LONGEST_PAUSE 60.0
/* How long a launcher's program gets to end and say why, once its stream has. */
#define EXIT_SECONDS 0.5

enum { FROM_AT, TO_AT, ERRORS_AT };

static void set_state(pl_peer *peer, pl_peer_state state)
{
    pthread_mutex_lock(&peer->terms->mutex);
    peer->state = state;
    pthread_mutex_unlock(&peer->terms->mutex);
}

void pl_peer_close(pl_peer *peer, double deadline)
{
    if (peer->state == PL_PEER_DOWN)
        return;
    set_state(peer, PL_PEER_DOWN);
    pl_link_close(&peer->link);
    /* An agent that is our own child ends its workers and their programs on SIGHUP. */
    if (!pl_child_await(&peer->child, deadline)) {
        pl_child_signal(&peer->child, SIGHUP);
        pl_child_await(&peer->child, pl_now() + EXIT_SECONDS);
        pl_child_signal_group(&peer->child, SIGKILL);
    }
    pl_child_collect(&peer->child);
    pl_close(&peer->errors);
    peer->has_job = false;
}

void pl_peer_lose(pl_peer *peer)
{
    plait_error_free(peer->why);
    peer->why =
        pl_error_plain(PLAIT_EBACKEND, "host \"%s\": %s", peer->name, plait_last_error()->message);
    /* A host that has worked may only have lost its connection. */
    peer->pause = peer->proven       ? 0
                  : peer->pause == 0 ? FIRST_PAUSE
                                     : pl_sooner(2 * peer->pause, LONGEST_PAUSE);
    pl_log(peer->warned && peer->state != PL_PEER_READY ? PLAIT_LOG_INFO : PLAIT_LOG_WARNING,
           "%s: %s", peer->terms->launcher.plugin->plugin.name, peer->why->message);
    pl_peer_close(peer, 0);
    peer->due_at = pl_now() + peer->pause;
    peer->proven = false;
    peer->warned = true;
}

void pl_peer_start(pl_peer *peer)
{
    const pl_peer_terms *terms = peer->terms;
    pl_streams streams;
    int code = pl_launch_agent(&terms->launcher, terms->forker, peer->name, &streams);
    if (code == PLAIT_OK) {
        code = pl_link_open(&peer->link, streams.to, streams.from);
        peer->child = streams.child;
        peer->errors = streams.errors;
        peer->said.size = 0;
        peer->arg_digest = 0;
        peer->due_at = pl_now() + terms->launcher.start_timeout;
        if (peer->errors >= 0)
            fcntl(peer->errors, F_SETFL, O_NONBLOCK);
        set_state(peer, PL_PEER_STARTED);
    }
    if (code != PLAIT_OK)
        pl_peer_lose(peer);
}

/* If the agent no longer reads, its own stream is about to end, or to fall silent. */
static int post(pl_peer *peer, const pl_link_message *message, bool copy)
{
    pthread_mutex_lock(&peer->terms->mutex);
    const int code = message != NULL ? pl_link_post(&peer->link, message, copy) : PLAIT_OK;
    pl_link_flush(&peer->link);
    pthread_mutex_unlock(&peer->terms->mutex);
    return code;
}

int pl_peer_send(pl_peer *peer, const pl_link_message *message)
{
    return post(peer, message, false);
}

void pl_peer_withdraw(pl_peer *peer)
{
    pthread_mutex_lock(&peer->terms->mutex);
    if (peer->link.backlog > 0)
        peer->arg_digest = 0;
    pl_link_withdraw(&peer->link);
    pthread_mutex_unlock(&peer->terms->mutex);
}

void pl_peer_beat(pl_peer *peer)
{
    pthread_mutex_lock(&peer->terms->mutex);
    if (peer->state >= PL_PEER_GREETED)
        pl_link_beat(&peer->link);
    pthread_mutex_unlock(&peer->terms->mutex);
}

static double due_at(const pl_peer *peer)
{
    return peer->state == PL_PEER_READY ? peer->link.heard_at + peer->terms->agent.timeout
                                        : peer->due_at;
}

double pl_peer_watch(pl_peer *peer, struct pollfd *fds)
{
    const bool up = peer->state != PL_PEER_DOWN;
    pthread_mutex_lock(&peer->terms->mutex);
    const bool writes = up && pl_link_has_output(&peer->link);
    pthread_mutex_unlock(&peer->terms->mutex);
    fds[FROM_AT] = (struct pollfd){.fd = up ? peer->link.from : -1, .events = POLLIN};
    fds[TO_AT] = (struct pollfd){.fd = writes ? peer->link.to : -1, .events = POLLOUT};
    fds[ERRORS_AT] = (struct pollfd){.fd = up ? peer->errors : -1, .events = POLLIN};
    return up ? due_at(peer) : PLAIT_FOREVER;
}

static void read_errors(pl_peer *peer)
{
    char text[1 << 14];
    ssize_t size = -1;
    for (int reads = 0; reads < 4 && peer->errors >= 0; reads++) {
        if ((size = read(peer->errors, text, sizeof text)) > 0)
            pl_tail_add(&peer->said, text, (size_t)size);
        else if (size == 0)
            pl_close(&peer->errors);
        else
            break;
    }
}

/* Fails with `what`, and with the last that the launcher's program has said, on one line. */
static int fail_quoting(const pl_peer *peer, const char *what)
{
    const pl_tail *tail =
        peer->said.size > 0 || peer->state != PL_PEER_STARTED ? &peer->said : &peer->link.noise;
    char line[sizeof tail->text + 1];
    size_t size = 0;
    for (size_t i = 0; i < tail->size; i++) {
        const bool blank = tail->text[i] == '\0' || isspace((unsigned char)tail->text[i]);
        if (!blank)
            line[size++] = tail->text[i];
        else if (size > 0 && line[size - 1] != ' ')
            line[size++] = ' ';
    }
    line[size > 0 && line[size - 1] == ' ' ? size - 1 : size] = '\0';
    return pl_fail(PLAIT_EBACKEND, "%s%s%s", what, size > 0 ? ": " : "", line);
}

static int fail_ended(pl_peer *peer)
{
    char what[160] = "the connection was lost";
    if (peer->state != PL_PEER_READY)
        snprintf(what, sizeof what, "its workers did not start");
    if (peer->child.pid != 0 && pl_child_await(&peer->child, pl_now() + EXIT_SECONDS))
        snprintf(what + strlen(what), sizeof what - strlen(what), " (the command %s)",
                 pl_status_text(pl_child_reap(&peer->child)));
    read_errors(peer);
    return fail_quoting(peer, what);
}

static int fail_silent(const pl_peer *peer)
{
    char what[96];
    if (peer->state == PL_PEER_READY)
        snprintf(what, sizeof what, "it has been silent for %g s (host_timeout)",
                 peer->terms->agent.timeout);
    else
        snprintf(what, sizeof what, "it did not answer within %g s (start_timeout)",
                 peer->terms->launcher.start_timeout);
    return fail_quoting(peer, what);
}

static int greet(pl_peer *peer, uint64_t version)
{
    const pl_peer_terms *terms = peer->terms;
    if (version != PL_LINK_VERSION)
        return pl_fail(PLAIT_EBACKEND, "it has another release of Plait; use one for the caller "
                                       "and its workers");
    pl_agent_terms head = terms->agent;
    head.workers = peer->wanted;
    const pl_link_message message = {.kind = PL_LINK_TERMS,
                                     .head = {&head, sizeof head},
                                     .body = {terms->fields.data, terms->fields.size}};
    const int code = post(peer, &message, true);
    peer->due_at = pl_now() + terms->launcher.start_timeout;
    set_state(peer, PL_PEER_GREETED);
    return code;
}

/* PLAIT_AGAIN if that was all that the message needs. */
static int take(pl_peer *peer, const pl_link_message *message)
{
    const plait_bytes bytes = message->head;
    if (message->kind == PL_LINK_FAILED)
        return pl_fail(PLAIT_EBACKEND, "%.*s", (int)pl_min(bytes.size, 2000),
                       (const char *)bytes.data);
    if (message->kind == PL_LINK_OUTPUT) {
        pl_write_all(message->number == STDOUT_FILENO ? STDOUT_FILENO : STDERR_FILENO, bytes.data,
                     bytes.size);
        return PLAIT_AGAIN;
    }
    if (message->kind == PL_LINK_HELLO && peer->state == PL_PEER_STARTED)
        return greet(peer, message->number) == PLAIT_OK ? PLAIT_AGAIN : plait_last_error()->code;
    if (message->kind == PL_LINK_READY && peer->state == PL_PEER_GREETED && message->number > 0) {
        peer->workers = (unsigned)pl_min((size_t)message->number, PL_MAX_WORKERS);
        peer->said.size = 0;
        set_state(peer, PL_PEER_READY);
        return PLAIT_AGAIN;
    }
    if ((message->kind == PL_LINK_REPLY || message->kind == PL_LINK_PRINTED ||
         message->kind == PL_LINK_ENDED) &&
        peer->state == PL_PEER_READY)
        return PLAIT_OK;
    return pl_fail(PLAIT_EBACKEND, "its message of kind %d is out of place", (int)message->kind);
}

void pl_peer_pump(pl_peer *peer, const struct pollfd *fds)
{
    if (peer->state == PL_PEER_DOWN)
        return;
    if (fds[TO_AT].revents != 0)
        post(peer, NULL, false);
    if (fds[ERRORS_AT].revents != 0)
        read_errors(peer);
    /* A host is late only if a read after its deadline still finds nothing. */
    peer->read_at = pl_now();
    if ((fds[FROM_AT].revents != 0 || peer->read_at >= due_at(peer)) &&
        !pl_link_read(&peer->link)) {
        if (peer->leaving) {
            pl_peer_close(peer, pl_now() + EXIT_SECONDS);
        } else {
            fail_ended(peer);
            pl_peer_lose(peer);
        }
    }
}

bool pl_peer_receive(pl_peer *peer, pl_link_message *message)
{
    if (peer->state == PL_PEER_DOWN)
        return false;
    int code;
    while ((code = pl_link_get(&peer->link, message)) == PLAIT_OK &&
           (code = take(peer, message)) == PLAIT_AGAIN)
        continue;
    if (code == PLAIT_AGAIN && peer->read_at >= due_at(peer))
        code = fail_silent(peer);
    if (code != PLAIT_OK && code != PLAIT_AGAIN)
        pl_peer_lose(peer);
    return code == PLAIT_OK;
}
