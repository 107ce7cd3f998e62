/* What a connection's failures mean, and how long they are put up with. */
#include "conn.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#define FIRST_PAUSE 0.005
#define LONGEST_PAUSE 0.5
#define PAUSE_AFTER_REFUSAL 0.05

void rm_conn_fail(rm_conn *conn, int code, const char *format, ...)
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
    const double now = rm_host->now();
    if (conn->failures == 0)
        conn->down_since = now;
    const unsigned doublings = conn->failures < 10 ? conn->failures : 10;
    conn->retry_at = now + rm_min(FIRST_PAUSE * ((1U << doublings) - 1), LONGEST_PAUSE);
    conn->failures++;

    /* It may have turned down our certificate, which may have been renewed since it was read. */
    conn->tls.stale |= conn->greetings > 0 && conn->tls.answered;
    /* Commands that the kernel still holds must not arrive after their replacements. */
    if (conn->fd >= 0)
        setsockopt(conn->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    rm_conn_hang_up(conn);
}

void rm_conn_baffled(rm_conn *conn)
{
    rm_conn_fail(conn, PLAIT_EBACKEND,
                 "it gave a reply that makes no sense; does something else write to the keys %s*?",
                 conn->config->server.root);
}

void rm_conn_refused(rm_conn *conn, const char *error)
{
    /* The last two: a queue has vanished, and the next heartbeat makes it again. */
    static const char *const passing[] = {"LOADING",  "BUSY ",   "MASTERDOWN",
                                          "READONLY", "MISCONF", "NOREPLICAS",
                                          "TRYAGAIN", "NOGROUP", "UNBLOCKED"};
    static const char discarded[] = "EXECABORT Transaction discarded because of: ";
    if (rm_begins(error, discarded))
        error += sizeof discarded - 1;
    for (size_t i = 0; i < sizeof passing / sizeof *passing; i++)
        if (rm_begins(error, passing[i])) {
            rm_conn_fail(conn, PLAIT_AGAIN, "it answered: %.300s", error);
            /* Reads may still succeed, and each would make this look like a first failure. */
            const double soonest = rm_host->now() + PAUSE_AFTER_REFUSAL;
            conn->retry_at = conn->retry_at > soonest ? conn->retry_at : soonest;
            return;
        }
    if (rm_begins(error, "OOM"))
        rm_conn_fail(conn, PLAIT_ELIMIT,
                     "it is full; raise its maxmemory, or use smaller items or fewer workers");
    else if (rm_begins(error, "ERR Protocol error"))
        rm_conn_fail(conn, PLAIT_ELIMIT,
                     "it takes no message this large; raise its proto-max-bulk-len");
    else if (rm_begins(error, "NOPERM") || strstr(error, "user executing the script") != NULL ||
             strstr(error, "ACL failure") != NULL)
        rm_conn_fail(conn, PLAIT_ECONFIG,
                     "its ACL bars this user; allow the keys %s* and the commands that the "
                     "manual lists (%.200s)",
                     conn->config->server.root, error);
    else
        rm_conn_fail(conn, PLAIT_EBACKEND, "it answered: %.300s", error);
}

int rm_conn_raise(rm_conn *conn, int passing)
{
    const int code = conn->code == PLAIT_AGAIN ? passing : conn->code;
    conn->code = PLAIT_OK;
    return rm_host->fail(code, "the server %s: %s", conn->config->server.url.shown, conn->why);
}

int rm_conn_recover(rm_conn *conn)
{
    if (conn->code != PLAIT_AGAIN || !conn->reached)
        return conn->code == PLAIT_OK ? PLAIT_OK : rm_conn_raise(conn, PLAIT_EBACKEND);
    const rm_config *config = conn->config;
    conn->code = PLAIT_OK;
    if (conn->failures > 1 && rm_host->now() - conn->down_since >= config->times.reconnect)
        return rm_host->fail(PLAIT_EBACKEND,
                             "the server %s did not come back within %g s (remote.reconnect): %s",
                             config->server.url.shown, config->times.reconnect, conn->why);
    rm_host->log(conn->failures == 2 ? PLAIT_LOG_WARNING : PLAIT_LOG_DEBUG,
                 "reconnecting to the server %s: %s", config->server.url.shown, conn->why);
    return PLAIT_OK;
}
