/* A pipelined connection to the server, which never blocks unless asked to.
 *
 * Commands are queued, and dial the server if need be. Any failure, an error reply included, drops
 * the connection with all that was queued, and sticks in `code` until remote_conn_recover. */
#ifndef REMOTE_CONN_H
#define REMOTE_CONN_H

#include "config.h"
#include "reply.h"
#include "tls.h"

#include <netdb.h>

/* Comes back with a command's reply. */
typedef struct remote_tag {
    uint64_t kind;
    uint64_t value;
} remote_tag;

#define REMOTE_UNTAGGED ((remote_tag){0, 0})

typedef struct remote_conn {
    const remote_config *config;
    uint64_t reply_max;
    double blocks;   /* the longest that a command on it asks the server to wait */
    bool reached;    /* a server has answered before, so it is worth waiting for */
    unsigned dialed; /* counts connections that were greeted */

    int code;     /* PLAIT_AGAIN for a fault that may pass */
    bool silent;  /* it was a timeout */
    bool cut_off; /* the server hung up */
    char why[512];
    unsigned failures; /* in a row */
    double down_since;
    double retry_at;

    int fd;
    bool connecting;
    unsigned greetings; /* replies to come before any command may be sent */
    double heard;       /* when the server last took or gave bytes, or began to owe a reply */
    struct addrinfo *addresses;
    struct addrinfo *next_address;
    remote_tls tls;
    remote_queue greeting;
    remote_queue commands;
    remote_queue wire; /* encrypted */
    remote_queue tags;
    redisReader *reader;
    uint64_t unanswered; /* bytes received since the last whole reply */
    char *received;
} remote_conn;

void remote_conn_init(remote_conn *conn, const remote_config *config, double blocks);
/* Drops the connection and what was queued. That is no failure, and a command dials again. */
void remote_conn_hang_up(remote_conn *conn);
void remote_conn_free(remote_conn *conn);

/* Each word of `format` is an argument; see command.h. */
void remote_conn_send(remote_conn *conn, remote_tag tag, const char *format, ...);
/* Sends a command whose last argument is `message`, with `rest` added to its body. */
void remote_conn_send_message(remote_conn *conn, remote_tag tag, const remote_message *message,
                              plait_bytes rest, const char *format, ...);

/* Refuses a reply that is larger than so many messages can be; at first, two. */
static inline void remote_conn_expect(remote_conn *conn, unsigned messages)
{
    conn->reply_max = (uint64_t)messages * (REMOTE_MESSAGE_MAX + REMOTE_SEGMENT_SIZE);
}

/* How many replies are owed. */
static inline size_t remote_conn_pending(const remote_conn *conn)
{
    return remote_queue_size(&conn->tags) / sizeof(remote_tag);
}

/* One turn of an event loop: flush; watch; poll; work; take until NULL. */
void remote_conn_flush(remote_conn *conn);
struct pollfd remote_conn_watch(const remote_conn *conn, double *deadline);
void remote_conn_work(remote_conn *conn, short revents);
redisReply *remote_conn_take(remote_conn *conn, remote_tag *tag);

/* Waits for the next reply. NULL after a failure, at `deadline`, or once `wake_fd` is readable. */
redisReply *remote_conn_await(remote_conn *conn, remote_tag *tag, double deadline, int wake_fd);
/* Waits for all replies, and returns the last. NULL after a failure; or, with some still owed,
 * once `deadline` has passed and the server has been silent for `patience`. */
redisReply *remote_conn_finish_by(remote_conn *conn, double deadline, double patience);

static inline redisReply *remote_conn_finish(remote_conn *conn)
{
    return remote_conn_finish_by(conn, PLAIT_FOREVER, 0);
}

void remote_conn_fail(remote_conn *conn, int code, const char *format, ...) PLAIT_PRINTF(3, 4);
/* For a reply of the wrong shape. */
void remote_conn_bad_reply(remote_conn *conn);

/* Clears a failure. Returns PLAIT_OK if it may pass and remote.reconnect has not run out, in which
 * case the next command dials after a pause. Otherwise it sets the thread's error. */
int remote_conn_recover(remote_conn *conn);
/* Clears a failure and makes it the thread's error. One that may pass gets the code `passing`. */
int remote_conn_raise(remote_conn *conn, int passing);

/* For conn.c: starts to connect, and goes on once the socket is ready or has timed out. */
void remote_dial(remote_conn *conn);
void remote_dial_continue(remote_conn *conn, bool timed_out);
/* For conn.c: judges a reply to the greeting, and an error reply to a command. */
void remote_dial_greeted(remote_conn *conn, const redisReply *reply);
void remote_conn_refused(remote_conn *conn, const char *error);

#endif
