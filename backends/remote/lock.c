/* Fair, fenced, leased locks. See lua/lock.lua. */
#include "client.h"
#include "scripts.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct remote_lock {
    remote_config config;
    const char *name;
    atomic_bool reached; /* the server has answered about it before */
} remote_lock;

typedef struct claim_state {
    char name[REMOTE_ID_MAX + 1];
    remote_client *client; /* kept only while it waits */
    bool known;            /* the server may know of it */
    bool unsure;           /* a release went out within the lease, and got no reply */
    bool warned;
    double good_until;
    char run[REMOTE_RUN_MAX]; /* of the server that last confirmed the grant */
} claim_state;

static const char *info_field(const redisReply *info, const char *field)
{
    const char *at = info->type == REDIS_REPLY_STRING ? strstr(info->str, field) : NULL;
    return at != NULL ? at + strlen(field) : NULL;
}

/* A restart breaks every connection, so each new one asks when the server started. */
static bool know_server(remote_client *client)
{
    remote_conn *conn = &client->commands;
    if (conn->fd >= 0 && client->known == conn->dialed)
        return true;
    const unsigned failures = conn->failures;
    remote_conn_send(conn, REMOTE_UNTAGGED, "INFO server");
    redisReply *info = remote_conn_finish(conn);
    if (info == NULL)
        return false;
    /* A replica, or a server that is loading, answers this and still refuses every script. */
    conn->failures = failures;
    const char *run = info_field(info, "\nrun_id:");
    const char *uptime = info_field(info, "\nuptime_in_seconds:");
    if (run == NULL || uptime == NULL) {
        remote_conn_fail(conn, PLAIT_EBACKEND, "its INFO does not tell when it started");
    } else {
        /* The count of seconds can be up to one too high. */
        const long long seconds = strtoll(uptime, NULL, 10);
        client->started = remote_host->now() - (seconds > 1 ? (double)(seconds - 1) : 0);
        snprintf(client->run, sizeof client->run, "%.40s", run);
        client->known = conn->dialed;
    }
    remote_reply_free(info);
    return conn->code == PLAIT_OK;
}

/* Until then, a lease that an earlier server granted may still run. */
static double quiet_until(const remote_client *client)
{
    return client->started + client->config.times.quiet;
}

/* Call know_server first. `claim` may be NULL. */
static redisReply *run_script(const remote_lock *lock, remote_client *client, const char *script,
                              const plait_lock_claim *claim)
{
    const claim_state *state = claim != NULL ? claim->state : NULL;
    const double now = remote_host->now();
    char survivor[24] = "";
    if (state != NULL && strcmp(state->run, client->run) != 0 && now < state->good_until &&
        now < quiet_until(client))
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
    redisReply *reply = remote_conn_finish(&client->commands);
    if (reply == NULL || remote_reply_count(reply) > 0)
        return reply;
    remote_reply_free(reply);
    remote_conn_bad_reply(&client->commands);
    return NULL;
}

static int take_client(remote_lock *lock, remote_client **client)
{
    const int code = remote_client_take(client, &lock->config, REMOTE_FOR_LOCKS);
    if (code == PLAIT_OK && atomic_load(&lock->reached))
        (*client)->commands.reached = true;
    return code;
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
    claim->lease = pl_sooner(claim->lease, lock->config.times.max_lease);
    return PLAIT_OK;
}

/* Returns when to ask again; 0 with a grant, or after the connection has failed. */
static double ask(plait_lock_claim *claim)
{
    remote_lock *lock = claim->lock;
    claim_state *state = claim->state;
    remote_client *client = state->client;
    if (!know_server(client))
        return 0;
    atomic_store(&lock->reached, true);
    const double asked = remote_host->now();
    if (asked < quiet_until(client)) {
        if (!state->warned)
            remote_host->log(PLAIT_LOG_WARNING,
                             "the server %s has just started, and grants no lock for %.1f s more "
                             "(remote.max_lease, remote.new_server)",
                             lock->config.server.url.shown, quiet_until(client) - asked);
        state->warned = true;
        client->commands.failures = 0;
        return quiet_until(client);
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
        const double again = ask(claim);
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

static int acquire(plait_lock_claim *claim, double timeout)
{
    const double deadline = remote_host->now() + timeout;
    int code = claim->state != NULL ? PLAIT_OK : begin_claim(claim);
    if (code != PLAIT_OK)
        return code;
    claim_state *state = claim->state;
    if (state->client == NULL && (code = take_client(claim->lock, &state->client)) != PLAIT_OK)
        return code;
    code = wait_for_grant(claim, state->client, deadline);
    if (code == PLAIT_OK) {
        remote_client_give(state->client);
        state->client = NULL;
    }
    return code;
}

/* Renews or releases. Returns PLAIT_ELOST without an error if the claim did not hold the lock. */
static int confirm_on(remote_client *client, plait_lock_claim *claim, const char *script)
{
    claim_state *state = claim->state;
    if (!know_server(client))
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
    const bool reachable = state->client == NULL || state->client->commands.failures == 0;
    remote_client_give(state->client);
    /* If the server does not hear of it, the claim runs out within a lease. */
    if (state->known && reachable)
        (void)confirm(claim, remote_release_script, 0);
    end_claim(claim);
}

/* Runs a script that needs no claim, and describes the holder that its reply names. With an
 * `each`, the readers too. */
static int inspect(remote_lock *lock, const char *script, char *holder, size_t size,
                   plait_lock_reader_fn *each, void *context)
{
    remote_client *client;
    int code = take_client(lock, &client);
    if (code != PLAIT_OK)
        return code;
    redisReply *reply;
    do
        reply = know_server(client) ? run_script(lock, client, script, NULL) : NULL;
    while (reply == NULL && try_again(&client->commands, 0));
    const char *who = remote_reply_text(reply, 0);
    if (reply == NULL)
        code = raise_failure(&client->commands);
    else if (who != NULL && who[0] == '\0' && remote_host->now() < quiet_until(client))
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
