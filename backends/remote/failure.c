/* Ends a connection, says what its failure means, and decides when to dial again. */
#include "conn.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#define FIRST_PAUSE 0.005
#define LONGEST_PAUSE 0.5
#define PAUSE_AFTER_REFUSAL 0.05

void remote_conn_hang_up(remote_conn *conn)
{
    pl_close(&conn->fd);
    if (conn->addresses != NULL)
        freeaddrinfo(conn->addresses);
    conn->addresses = conn->next_address = NULL;
    if (conn->reader != NULL)
        redisReaderFree(conn->reader);
    conn->reader = NULL;
    remote_tls_end(&conn->tls);
    if (conn->greeting.bytes.data != NULL)
        explicit_bzero(conn->greeting.bytes.data, conn->greeting.bytes.capacity);
    remote_queue_free(&conn->greeting);
    remote_queue_free(&conn->commands);
    remote_queue_free(&conn->wire);
    remote_queue_free(&conn->tags);
    conn->connecting = false;
    conn->greetings = 0;
    conn->unanswered = 0;
}

void remote_conn_fail(remote_conn *conn, int code, const char *format, ...)
{
    if (conn->code != PLAIT_OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(conn->why, sizeof conn->why, format, arguments);
    va_end(arguments);
    conn->code = code;
    conn->silent = conn->cut_off = false;

    /* The first retry is at once: a connection that lay idle has often just been closed. */
    const double now = remote_host->now();
    if (conn->failures == 0)
        conn->down_since = now;
    const unsigned doublings = conn->failures < 10 ? conn->failures : 10;
    conn->retry_at = now + pl_sooner(FIRST_PAUSE * ((1U << doublings) - 1), LONGEST_PAUSE);
    conn->failures++;

    /* It may have turned down our certificate, which may have been renewed since it was read. */
    conn->tls.stale |= conn->greetings > 0 && conn->tls.answered;
    /* Commands that the kernel still holds must not arrive after their replacements. */
    if (conn->fd >= 0)
        setsockopt(conn->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    remote_conn_hang_up(conn);
}

void remote_conn_bad_reply(remote_conn *conn)
{
    remote_conn_fail(
        conn, PLAIT_EBACKEND,
        "it gave a reply that makes no sense; does something else write to the keys %s*?",
        conn->config->server.root);
}

void remote_conn_refused(remote_conn *conn, const char *error)
{
    /* NOGROUP and UNBLOCKED mean that a queue has vanished. The next heartbeat makes it again. */
    static const char *const passing[] = {"LOADING",  "BUSY ",   "MASTERDOWN",
                                          "READONLY", "MISCONF", "NOREPLICAS",
                                          "TRYAGAIN", "NOGROUP", "UNBLOCKED"};
    static const char discarded[] = "EXECABORT Transaction discarded because of: ";
    if (remote_begins(error, discarded))
        error += sizeof discarded - 1;
    for (size_t i = 0; i < sizeof passing / sizeof *passing; i++)
        if (remote_begins(error, passing[i])) {
            remote_conn_fail(conn, PLAIT_AGAIN, "it answered: %.300s", error);
            /* Reads may still succeed, and each would make this look like a first failure. */
            const double soonest = remote_host->now() + PAUSE_AFTER_REFUSAL;
            conn->retry_at = conn->retry_at > soonest ? conn->retry_at : soonest;
            return;
        }
    if (remote_begins(error, "OOM"))
        remote_conn_fail(conn, PLAIT_ELIMIT,
                         "it is full; raise its maxmemory, or use smaller items or fewer workers");
    else if (remote_begins(error, "ERR Protocol error"))
        remote_conn_fail(conn, PLAIT_ELIMIT,
                         "it takes no message this large; raise its proto-max-bulk-len");
    else if (remote_begins(error, "NOPERM") || strstr(error, "user executing the script") != NULL ||
             strstr(error, "ACL failure") != NULL)
        remote_conn_fail(conn, PLAIT_ECONFIG,
                         "its ACL bars this user; allow the keys %s* and the commands that the "
                         "manual lists (%.200s)",
                         conn->config->server.root, error);
    else
        remote_conn_fail(conn, PLAIT_EBACKEND, "it answered: %.300s", error);
}

int remote_conn_raise(remote_conn *conn, int passing)
{
    const int code = conn->code == PLAIT_AGAIN ? passing : conn->code;
    conn->code = PLAIT_OK;
    return remote_host->fail(code, "the server %s: %s", conn->config->server.url.shown, conn->why);
}

int remote_conn_recover(remote_conn *conn)
{
    if (conn->code != PLAIT_AGAIN || !conn->reached)
        return conn->code == PLAIT_OK ? PLAIT_OK : remote_conn_raise(conn, PLAIT_EBACKEND);
    const remote_config *config = conn->config;
    conn->code = PLAIT_OK;
    if (conn->failures > 1 && remote_host->now() - conn->down_since >= config->times.reconnect)
        return remote_host->fail(
            PLAIT_EBACKEND, "the server %s did not come back within %g s (remote.reconnect): %s",
            config->server.url.shown, config->times.reconnect, conn->why);
    remote_host->log(conn->failures == 2 ? PLAIT_LOG_WARNING : PLAIT_LOG_DEBUG,
                     "reconnecting to the server %s: %s", config->server.url.shown, conn->why);
    return PLAIT_OK;
}
