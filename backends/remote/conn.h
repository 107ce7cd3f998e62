/* A pipelined connection to the server, which never blocks unless asked to.
 *
 * Commands are queued, and dial the server if need be. Any failure, an error reply included, drops
 * the connection with all that was queued, and sticks in `code` until rm_conn_recover. */
#ifndef RM_CONN_H
#define RM_CONN_H

#include "config.h"
#include "reply.h"
#include "tls.h"

#include <netdb.h>

/* Comes back with a command's reply. */
typedef struct rm_tag {
    uint64_t kind;
    uint64_t value;
} rm_tag;

#define RM_UNTAGGED ((rm_tag){0, 0})

typedef struct rm_conn {
    const rm_config *config;
    uint64_t reply_max;
    double blocks;   /* the longest that a command on it asks the server to wait */
    bool reached;    /* a server has answered before, so that its absence may pass */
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
    rm_tls tls;
    rm_queue greeting;
    rm_queue commands;
    rm_queue wire; /* encrypted */
    rm_queue tags;
    redisReader *reader;
    uint64_t unanswered; /* bytes received since the last whole reply */
    char *received;
} rm_conn;

void rm_conn_init(rm_conn *conn, const rm_config *config, double blocks);
/* Drops the connection and what was queued. That is no failure, and a command dials again. */
void rm_conn_hang_up(rm_conn *conn);
void rm_conn_free(rm_conn *conn);

/* `format` is hiredis's: each word is an argument, and %b takes bytes and their size. */
void rm_conn_send(rm_conn *conn, rm_tag tag, const char *format, ...);
/* The same, with one more argument: the message. `rest` is the end of its body, if that is split.
 */
void rm_conn_send_message(rm_conn *conn, rm_tag tag, const rm_message *message, plait_bytes rest,
                          const char *format, ...);

/* Refuses a reply that is larger than so many messages can be; at first, two. */
static inline void rm_conn_expect(rm_conn *conn, unsigned messages)
{
    conn->reply_max = (uint64_t)messages * (RM_MESSAGE_MAX + RM_PIECE_SIZE);
}

/* How many replies are owed. */
static inline size_t rm_conn_pending(const rm_conn *conn)
{
    return rm_queue_size(&conn->tags) / sizeof(rm_tag);
}

/* One turn of an event loop: flush; watch; poll; work; take until NULL. */
void rm_conn_flush(rm_conn *conn);
struct pollfd rm_conn_watch(const rm_conn *conn, double *deadline);
void rm_conn_work(rm_conn *conn, short revents);
redisReply *rm_conn_take(rm_conn *conn, rm_tag *tag);

/* Waits for the next reply. NULL after a failure, at `deadline`, or once `wake_fd` is readable. */
redisReply *rm_conn_await(rm_conn *conn, rm_tag *tag, double deadline, int wake_fd);
/* Waits for all replies, and returns the last; NULL after a failure. */
redisReply *rm_conn_finish(rm_conn *conn);

void rm_conn_fail(rm_conn *conn, int code, const char *format, ...) PLAIT_PRINTF(3, 4);
/* For a reply of the wrong shape. */
void rm_conn_baffled(rm_conn *conn);

/* Clears a failure. Returns PLAIT_OK if it may pass and remote.reconnect has not run out, in which
 * case the next command dials after a pause. Otherwise it sets the thread's error. */
int rm_conn_recover(rm_conn *conn);
/* Clears a failure and makes it the thread's error. One that may pass gets the code `passing`. */
int rm_conn_raise(rm_conn *conn, int passing);

/* For conn.c: starts to connect, and goes on once the socket is ready or has timed out. */
void rm_dial(rm_conn *conn);
void rm_dial_continue(rm_conn *conn, bool timed_out);
/* For conn.c: judges a reply to the greeting, and an error reply to a command. */
void rm_dial_greeted(rm_conn *conn, const redisReply *reply);
void rm_conn_refused(rm_conn *conn, const char *error);

#endif
