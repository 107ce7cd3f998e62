/* Whether the server can have forgotten a grant: by a restart, as a replica that lagged before it
 * was promoted, or by evicting keys. */
#include "client.h"
#include "scripts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A restart breaks every connection, but a promotion or a new policy does not. */
#define TRUSTED_SECONDS 1.0

/* "" if there is none. */
static const char *field(const redisReply *info, const char *name)
{
    const char *at = info->type == REDIS_REPLY_STRING ? strstr(info->str, name) : NULL;
    return at != NULL ? at + strlen(name) : "";
}

static void copy_field(char *text, size_t size, const char *value)
{
    snprintf(text, size, "%.*s", (int)strcspn(value, "\r\n"), value);
}

static bool learn_promotion(remote_client *client, const char *id)
{
    remote_conn *conn = &client->commands;
    copy_field(client->run, sizeof client->run, id);
    remote_conn_send(conn, REMOTE_UNTAGGED, "EVAL %s 1 %s %s", remote_promoted_script,
                     client->config.server.root, client->run);
    redisReply *reply = remote_client_reply(client);
    const long long age = remote_reply_number(reply, 0);
    if (age >= 0)
        client->promoted = remote_host->now() - (double)age / 1000;
    else if (reply != NULL)
        remote_conn_bad_reply(conn);
    remote_reply_free(reply);
    return age >= 0;
}

static bool learn(remote_client *client, const redisReply *info)
{
    const char *run = field(info, "\nrun_id:");
    const char *uptime = field(info, "\nuptime_in_seconds:");
    if (run[0] == '\0' || uptime[0] == '\0') {
        remote_conn_fail(&client->commands, PLAIT_EBACKEND,
                         "its INFO does not tell when it started");
        return false;
    }
    /* The count of seconds can be up to one too high. */
    const long long seconds = strtoll(uptime, NULL, 10);
    client->started = remote_host->now() - (seconds > 1 ? (double)(seconds - 1) : 0);
    client->promoted = -PLAIT_FOREVER;
    copy_field(client->run, sizeof client->run, run);

    const char *policy = field(info, "\nmaxmemory_policy:");
    const bool evicts = strtoull(field(info, "\nmaxmemory:"), NULL, 10) != 0 &&
                        !remote_begins(policy, "noeviction");
    copy_field(client->evicts_by, sizeof client->evicts_by, evicts ? policy : "");

    /* It could be promoted between this answer and the next script. */
    if (remote_begins(field(info, "\nrole:"), "slave")) {
        remote_conn_refused(&client->commands, "READONLY it is a replica");
        return false;
    }
    const char *offset = field(info, "\nsecond_repl_offset:");
    return offset[0] == '\0' || offset[0] == '-' ||
           learn_promotion(client, field(info, "\nmaster_replid:"));
}

bool remote_memory_check(remote_client *client)
{
    remote_conn *conn = &client->commands;
    const double now = remote_host->now();
    if (conn->fd >= 0 && client->known == conn->dialed && now < client->known_until)
        return true;
    client->known_until = 0;
    const unsigned failures = conn->failures;
    remote_conn_send(conn, REMOTE_UNTAGGED, "INFO server memory replication");
    redisReply *info = remote_client_reply(client);
    if (info == NULL)
        return false;
    /* A server that is loading answers this, and still refuses every script. */
    conn->failures = failures;
    const bool learnt = learn(client, info);
    remote_reply_free(info);
    client->known = conn->dialed;
    client->known_until = learnt ? now + TRUSTED_SECONDS : 0;
    return learnt;
}

double remote_memory_quiet_until(const remote_client *client)
{
    const double restarted = client->started + client->config.times.quiet;
    const double promoted = client->promoted + client->config.times.max_lease;
    return restarted > promoted ? restarted : promoted;
}
