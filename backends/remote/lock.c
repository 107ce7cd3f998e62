/* Fair, fenced, leased locks. See lua/lock.lua. */
#include "client.h"
#include "scripts.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How long a reply may take, where that would carry a wait past its timeout. A server that is
 * failing over pauses writes for longer. */
#define PATIENCE 1.0

typedef struct remote_lock {
    remote_config config;
    const char *name;
    atomic_bool reached; /* the server has answered about it before */
    atomic_uint waiting; /* claims; a question about the owner is then part of a wait */
    atomic_bool stalled; /* the latest question has outlasted our patience */
} remote_lock;

typedef struct claim_state {
    char name[REMOTE_ID_MAX + 1];
    remote_client *client; /* kept only while it waits */
    bool known;            /* the server may know of it */
    bool unsure;           /* a release went out within the lease, and got no reply */
    bool warned;
    double patience;
    double good_until;
    char run[REMOTE_RUN_MAX]; /* of the server that last confirmed the grant */
} claim_state;

/* Call remote_memory_check first. `claim` may be NULL. */
static redisReply *run_script(const remote_lock *lock, remote_client *client, const char *script,
                              const plait_lock_claim *claim)
{
    const claim_state *state = claim != NULL ? claim->state : NULL;
    const double now = remote_host->now();
    char survivor[24] = "";
    if (state != NULL && strcmp(state->run, client->run) != 0 && now < state->good_until &&
        now < remote_memory_quiet_until(client))
        snprintf(survivor, sizeof survivor, "%" PRIu64, claim->token);
    const bool shared = claim != NULL && claim->shared;
    char slots[12] = "";
    if (shared)
        snprintf(slots, sizeof slots, "%u", claim->slots);
    remote_conn_send(&client->commands, REMOTE_UNTAGGED, "EVAL %s 1 %s %s %s %lld %s %s %s %s %d",
                     script, lock->config.server.root, lock->name, state != NULL ? state->name : "",
                     remote_ms(claim != NULL ? claim->lease : 0), claim != NULL ? claim->who : "",
                     claim != NULL && !claim->once ? client->name : "", survivor, slots,
                     shared && claim->overtakes);
    redisReply *reply = remote_client_reply(client);
    if (reply == NULL || remote_reply_count(reply) > 0)
        return reply;
    remote_reply_free(reply);
    remote_conn_bad_reply(&client->commands);
    return NULL;
}

static int take_client(remote_lock *lock, remote_client **client)
{
    const int code = remote_client_take(client, &lock->config, REMOTE_FOR_LOCKS);
    if (code == PLAIT_OK) {
        (*client)->commands.reached |= atomic_load(&lock->reached);
        (*client)->deadline = PLAIT_FOREVER;
    }
    return code;
}

/* After a call that came back with no reply. */
static bool note_stall(remote_lock *lock, const remote_client *client)
{
    const bool stalled = remote_conn_pending(&client->commands) > 0;
    atomic_store(&lock->stalled, stalled);
    return stalled;
}

static int fail_stalled(const remote_lock *lock)
{
    return remote_host->fail(PLAIT_EBACKEND,
                             "the server %s has not answered for %g s; it may have paused writes",
                             lock->config.server.url.shown, PATIENCE);
}

static void limit_wait(remote_client *client, double deadline, double patience)
{
    client->deadline = deadline;
    client->patience = patience;
}

/* A silent server has had its time already; other passing faults are the host's to retry. */
static int raise_failure(remote_conn *conn)
{
    return remote_conn_raise(conn, conn->silent ? PLAIT_EBACKEND : PLAIT_AGAIN);
}

/* Whether to retry without telling the host. The first failure always is retried, since the server
 * may have closed an idle connection. */
static bool try_again(remote_conn *conn, double patient_until)
{
    if (conn->code != PLAIT_AGAIN || conn->silent || !conn->reached ||
        (conn->failures > 1 && conn->retry_at >= patient_until))
        return false;
    conn->code = PLAIT_OK;
    return true;
}

static void note_grant(plait_lock_claim *claim, const remote_client *client, double asked)
{
    claim_state *state = claim->state;
    state->good_until = asked + claim->lease;
    memcpy(state->run, client->run, sizeof state->run);
}

static int begin_claim(plait_lock_claim *claim)
{
    remote_lock *lock = claim->lock;
    claim_state *state = claim->state = calloc(1, sizeof *state);
    if (state == NULL)
        return remote_fail_memory();
    snprintf(state->name, sizeof state->name, "%s" REMOTE_ID, claim->shared ? "r" : "",
             remote_new_id());
    state->patience = PATIENCE;
    claim->lease = pl_sooner(claim->lease, lock->config.times.max_lease);
    return PLAIT_OK;
}

/* Returns when to ask again; 0 with a grant, or with no answer. */
static double ask(plait_lock_claim *claim, double deadline)
{
    remote_lock *lock = claim->lock;
    claim_state *state = claim->state;
    remote_client *client = state->client;
    /* A late reply says nothing that asking again does not. */
    limit_wait(client, deadline, state->patience);
    if (remote_conn_pending(&client->commands) > 0) {
        redisReply *late = remote_client_reply(client);
        if (late == NULL)
            return 0;
        remote_reply_free(late);
        /* Or a server that is always this slow would never be heard. */
        client->patience = state->patience *= 2;
    }
    if (!remote_memory_check(client))
        return 0;
    atomic_store(&lock->reached, true);
    if (client->evicts_by[0] != '\0') {
        remote_conn_fail(&client->commands, PLAIT_ECONFIG,
                         "it evicts keys when it is full (maxmemory-policy %s), and could forget "
                         "who holds a lock; set that to noeviction, or keep locks elsewhere",
                         client->evicts_by);
        return 0;
    }
    const double asked = remote_host->now();
    if (asked < remote_memory_quiet_until(client)) {
        if (!state->warned)
            remote_host->log(PLAIT_LOG_WARNING,
                             "the server %s has just %s, and grants no lock for %.1f s more "
                             "(remote.max_lease, remote.new_server)",
                             lock->config.server.url.shown,
                             client->promoted > client->started ? "been promoted" : "started",
                             remote_memory_quiet_until(client) - asked);
        state->warned = true;
        client->commands.failures = 0;
        return remote_memory_quiet_until(client);
    }
    state->known = true;
    redisReply *reply = run_script(lock, client, remote_acquire_script, claim);
    const char *token = remote_reply_text(reply, 0);
    const char *takeover = remote_reply_text(reply, 1);
    const long long left = remote_reply_number(reply, 1);
    double again = 0;
    if (token != NULL && takeover != NULL && (claim->token = strtoull(token, NULL, 10)) != 0) {
        snprintf(claim->takeover, sizeof claim->takeover, "%s", takeover);
        note_grant(claim, client, asked);
    } else if (left >= 0) {
        state->known = !claim->once;
        again = remote_host->now() + (double)(left + 1) / 1000;
    } else if (claim->shared && remote_reply_number(reply, 2) >= 0) {
        claim->other_slots = (unsigned)remote_reply_number(reply, 2);
    } else if (reply != NULL) {
        remote_conn_bad_reply(&client->commands);
    }
    remote_reply_free(reply);
    return again;
}

/* True if the bell rang. The server's own timeouts are coarse, so its wait may outlast ours. */
static bool listen_until(remote_client *client, double deadline)
{
    remote_conn *conn = &client->waits;
    bool rang = false;
    while (!rang && remote_host->now() < deadline) {
        if (remote_conn_pending(conn) == 0)
            remote_conn_send(conn, REMOTE_UNTAGGED, "BLPOP %sbell:%s %d",
                             client->config.server.root, client->name, REMOTE_BLOCK_SECONDS);
        remote_tag tag;
        redisReply *reply = remote_conn_await(conn, &tag, deadline, -1);
        /* The ring may have been lost with the connection. Asking also finds out what is wrong. */
        rang = remote_reply_count(reply) > 0 || conn->code != PLAIT_OK;
        remote_reply_free(reply);
    }
    if (conn->code == PLAIT_AGAIN)
        conn->code = PLAIT_OK;
    return rang;
}

static int wait_for_grant(plait_lock_claim *claim, remote_client *client, double deadline)
{
    remote_conn *conn = &client->commands;
    for (;;) {
        const double again = ask(claim, deadline);
        if (note_stall(claim->lock, client))
            return claim->once ? fail_stalled(claim->lock) : PLAIT_ETIMEOUT;
        if (claim->token != 0)
            return PLAIT_OK;
        if (claim->shared && claim->other_slots != claim->slots)
            return PLAIT_EINVAL;
        if (conn->code == PLAIT_OK) {
            const bool rang = listen_until(client, pl_sooner(again, deadline));
            if (client->waits.code != PLAIT_OK)
                return raise_failure(&client->waits);
            if (!rang && remote_host->now() >= deadline)
                return PLAIT_ETIMEOUT;
        } else if (!try_again(conn, 0)) {
            if (claim->once || !conn->reached)
                return raise_failure(conn);
            const int code = remote_conn_recover(conn);
            if (code != PLAIT_OK || conn->retry_at >= deadline)
                return code != PLAIT_OK ? code : PLAIT_ETIMEOUT;
        }
    }
}

static void stop_waiting(const plait_lock_claim *claim)
{
    remote_lock *lock = claim->lock;
    claim_state *state = claim->state;
    remote_client_give(state->client);
    state->client = NULL;
    atomic_fetch_sub(&lock->waiting, 1);
}

static int acquire(plait_lock_claim *claim, double timeout)
{
    const double deadline = remote_host->now() + timeout;
    int code = claim->state != NULL ? PLAIT_OK : begin_claim(claim);
    if (code != PLAIT_OK)
        return code;
    claim_state *state = claim->state;
    if (state->client == NULL) {
        remote_lock *lock = claim->lock;
        if ((code = take_client(lock, &state->client)) != PLAIT_OK)
            return code;
        atomic_fetch_add(&lock->waiting, 1);
    }
    code = wait_for_grant(claim, state->client, deadline);
    if (code == PLAIT_OK)
        stop_waiting(claim);
    return code;
}

/* Renews or releases. Returns PLAIT_ELOST without an error if the claim did not hold the lock. */
static int confirm_on(remote_client *client, plait_lock_claim *claim, const char *script)
{
    claim_state *state = claim->state;
    if (!remote_memory_check(client))
        return PLAIT_AGAIN;
    const double asked = remote_host->now();
    const bool same_server = strcmp(state->run, client->run) == 0;
    /* An old snapshot may name a holder that was replaced long ago. */
    if (script == remote_renew_script && !same_server && asked >= state->good_until)
        return PLAIT_ELOST;
    redisReply *reply = run_script(claim->lock, client, script, claim);
    if (reply == NULL) {
        state->unsure |=
            script == remote_release_script && same_server && asked < state->good_until;
        return PLAIT_AGAIN;
    }
    const bool held = remote_reply_number(reply, 0) == 1;
    remote_reply_free(reply);
    if (held)
        note_grant(claim, client, asked);
    return held || (state->unsure && same_server) ? PLAIT_OK : PLAIT_ELOST;
}

static int confirm(plait_lock_claim *claim, const char *script, double patient_until)
{
    remote_client *client;
    int code = take_client(claim->lock, &client);
    if (code != PLAIT_OK)
        return code;
    do
        code = confirm_on(client, claim, script);
    while (code == PLAIT_AGAIN && try_again(&client->commands, patient_until));
    if (code == PLAIT_AGAIN)
        code = raise_failure(&client->commands);
    remote_client_give(client);
    return code;
}

static int report_loss(const plait_lock_claim *claim, int code)
{
    const remote_lock *lock = claim->lock;
    if (code != PLAIT_ELOST)
        return code;
    return remote_host->fail(PLAIT_ELOST, "lock \"%s\" on %s was broken, or its lease ran out",
                             claim->name, lock->config.server.url.shown);
}

static int renew(plait_lock_claim *claim)
{
    return report_loss(claim, confirm(claim, remote_renew_script, 0));
}

static void end_claim(plait_lock_claim *claim)
{
    free(claim->state);
    claim->state = NULL;
}

static int release(plait_lock_claim *claim)
{
    const remote_lock *lock = claim->lock;
    claim_state *state = claim->state;
    /* Waits out a restart, but once only, however often the host calls. */
    const double patient_until =
        state->known ? pl_sooner(state->good_until, remote_host->now() + lock->config.times.timeout)
                     : 0;
    state->known = false;
    const int code = confirm(claim, remote_release_script, patient_until);
    if (code != PLAIT_AGAIN)
        end_claim(claim);
    return report_loss(claim, code);
}

static void withdraw(plait_lock_claim *claim)
{
    claim_state *state = claim->state;
    if (state == NULL)
        return;
    /* If the server does not hear of it, the claim runs out within a lease. */
    remote_lock *lock = claim->lock;
    remote_client *client = state->client;
    if (client != NULL) {
        /* On the same connection, so that it follows a request that the server has yet to read. */
        limit_wait(client, 0, atomic_load(&lock->stalled) ? 0 : PATIENCE);
        if (state->known && client->commands.failures == 0)
            do
                remote_reply_free(run_script(lock, client, remote_release_script, claim));
            while (try_again(&client->commands, 0));
        client->commands.code = PLAIT_OK;
        stop_waiting(claim);
    }
    end_claim(claim);
}

/* Runs a script that needs no claim, and describes the holder that its reply names. With an
 * `each`, the readers too. */
static int inspect(remote_lock *lock, const char *script, char *holder, size_t size,
                   plait_lock_reader_fn *each, void *context)
{
    const bool hurried = script == remote_owner_script && atomic_load(&lock->waiting) > 0;
    if (hurried && atomic_load(&lock->stalled))
        return fail_stalled(lock);
    remote_client *client;
    int code = take_client(lock, &client);
    if (code != PLAIT_OK)
        return code;
    if (hurried)
        limit_wait(client, 0, PATIENCE);
    redisReply *reply;
    do
        reply = remote_memory_check(client) ? run_script(lock, client, script, NULL) : NULL;
    while (reply == NULL && try_again(&client->commands, 0));
    const char *who = remote_reply_text(reply, 0);
    if (reply == NULL)
        code = note_stall(lock, client) ? fail_stalled(lock) : raise_failure(&client->commands);
    else if (who != NULL && who[0] == '\0' &&
             remote_host->now() < remote_memory_quiet_until(client))
        snprintf(holder, size, "whoever held it before the server started (remote.max_lease)");
    else
        snprintf(holder, size, "%s", who != NULL ? who : "");
    for (size_t i = 4; each != NULL && (who = remote_reply_text(reply, i)) != NULL; i++)
        each(who, context);
    remote_reply_free(reply);
    remote_client_give(client);
    return code;
}

static int owner(void *lock, const char *name, char *text, size_t size)
{
    (void)name;
    return inspect(lock, remote_owner_script, text, size, NULL, NULL);
}

static int readers(void *lock, const char *name, plait_lock_reader_fn *each, void *context)
{
    (void)name;
    char unused[PLAIT_LOCK_TEXT_MAX];
    return inspect(lock, remote_owner_script, unused, sizeof unused, each, context);
}

static int evict(void *lock, const char *name)
{
    (void)name;
    char unused[PLAIT_LOCK_TEXT_MAX];
    return inspect(lock, remote_evict_script, unused, sizeof unused, NULL, NULL);
}

static int open_lock(void **opened, const char *name)
{
    remote_lock *lock = calloc(1, sizeof *lock);
    if (lock == NULL)
        return remote_fail_memory();
    lock->name = name;
    const int code = remote_config_read(&lock->config);
    if (code == PLAIT_OK)
        *opened = lock;
    else
        free(lock);
    return code;
}

static int place(char *text, size_t size)
{
    remote_config config;
    const int code = remote_config_read(&config);
    if (code == PLAIT_OK)
        snprintf(text, size, "%s %s", config.server.root, config.server.url.shown);
    return code;
}

const plait_lock_backend remote_lock_backend = {
    .size = sizeof remote_lock_backend,
    .extent = PLAIT_LOCK_CLUSTER,
    .flags = PLAIT_LOCK_LEASED | PLAIT_LOCK_SHARED,
    .acquire = acquire,
    .release = release,
    .withdraw = withdraw,
    .renew = renew,
    .open = open_lock,
    .close = free,
    .place = place,
    .owner = owner,
    .evict = evict,
    .readers = readers,
};
