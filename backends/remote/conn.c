/* Moves commands and replies between hiredis's formatter and reader, and the socket. */
#include "conn.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { RECEIVE_SIZE = 1 << 18 };

void rm_conn_init(rm_conn *conn, const rm_config *config, double blocks)
{
    *conn = (rm_conn){.config = config, .blocks = blocks, .fd = -1};
    rm_conn_expect(conn, 2);
}

void rm_conn_hang_up(rm_conn *conn)
{
    if (conn->fd >= 0)
        close(conn->fd);
    conn->fd = -1;
    if (conn->addresses != NULL)
        freeaddrinfo(conn->addresses);
    conn->addresses = conn->next_address = NULL;
    if (conn->reader != NULL)
        redisReaderFree(conn->reader);
    conn->reader = NULL;
    rm_tls_end(&conn->tls);
    if (conn->greeting.data != NULL)
        explicit_bzero(conn->greeting.data, conn->greeting.capacity);
    rm_queue_free(&conn->greeting);
    rm_queue_free(&conn->commands);
    rm_queue_free(&conn->wire);
    rm_queue_free(&conn->tags);
    conn->connecting = false;
    conn->greetings = 0;
    conn->unanswered = 0;
}

void rm_conn_free(rm_conn *conn)
{
    rm_conn_hang_up(conn);
    rm_tls_free(&conn->tls);
    free(conn->received);
    conn->received = NULL;
}

/* Queues a command, less its last `cut` bytes. */
static bool enqueue(rm_conn *conn, rm_tag tag, size_t cut, const char *format, va_list arguments)
{
    if (rm_conn_pending(conn) == 0)
        conn->heard = rm_host->now();
    char *command = NULL;
    const int length = redisvFormatCommand(&command, format, arguments);
    if (length < 0)
        return false;
    const bool added = rm_queue_add(&conn->commands, command, (size_t)length - cut) &&
                       rm_queue_add(&conn->tags, &tag, sizeof tag);
    redisFreeCommand(command);
    return added;
}

void rm_conn_send(rm_conn *conn, rm_tag tag, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (conn->code == PLAIT_OK && !enqueue(conn, tag, 0, format, arguments))
        rm_conn_fail(conn, PLAIT_ENOMEM, "out of memory for a command");
    va_end(arguments);
}

void rm_conn_send_message(rm_conn *conn, rm_tag tag, const rm_message *message, plait_bytes rest,
                          const char *format, ...)
{
    if (conn->code != PLAIT_OK)
        return;
    rm_message whole = *message;
    whole.body.size += rest.size;
    unsigned char header[RM_HEADER_SIZE];
    rm_wire_header(header, &whole);

    /* The formatter would copy a large message twice more, so it only formats a stand-in. */
    char with_stand_in[128];
    snprintf(with_stand_in, sizeof with_stand_in, "%s -", format);
    va_list arguments;
    va_start(arguments, format);
    bool added = enqueue(conn, tag, strlen("$1\r\n-\r\n"), with_stand_in, arguments);
    va_end(arguments);

    char size[32];
    snprintf(size, sizeof size, "$%zu\r\n", rm_message_size(&whole));
    const plait_bytes parts[] = {{size, strlen(size)}, {header, sizeof header}, message->job,
                                 message->arg,         message->body,           rest,
                                 {"\r\n", 2}};
    for (size_t i = 0; added && i < sizeof parts / sizeof *parts; i++)
        added = rm_queue_add(&conn->commands, parts[i].data, parts[i].size);
    if (!added)
        rm_conn_fail(conn, PLAIT_ENOMEM, "out of memory for a message");
}

static bool tls_went_well(rm_conn *conn, int code)
{
    if (code != PLAIT_OK)
        rm_conn_fail(conn, code, "%s", conn->tls.why);
    return code == PLAIT_OK;
}

/* The bytes that are next for the socket; NULL after a failure. */
static rm_queue *outgoing(rm_conn *conn)
{
    rm_queue *plain = conn->greetings > 0 ? &conn->greeting : &conn->commands;
    if (conn->tls.session == NULL)
        return plain;
    if (rm_queue_size(&conn->wire) == 0 &&
        !tls_went_well(conn, rm_tls_encrypt(&conn->tls, plain, &conn->wire)))
        return NULL;
    return &conn->wire;
}

void rm_conn_flush(rm_conn *conn)
{
    if (conn->fd < 0 && rm_conn_pending(conn) > 0 && rm_host->now() >= conn->retry_at)
        rm_dial(conn);
    if (conn->fd < 0 || conn->connecting)
        return;
    rm_queue *queue;
    while ((queue = outgoing(conn)) != NULL && rm_queue_size(queue) > 0) {
        const ssize_t sent =
            send(conn->fd, rm_queue_front(queue), rm_queue_size(queue), MSG_NOSIGNAL);
        if (sent > 0) {
            rm_queue_drop(queue, (size_t)sent);
            conn->heard = rm_host->now();
        } else if (errno == EPIPE || errno == ECONNRESET) {
            return; /* reading tells why, if the server said so before it hung up */
        } else if (errno != EINTR) {
            if (errno != EAGAIN)
                rm_conn_fail(conn, PLAIT_AGAIN, "%s", strerror(errno));
            return;
        }
    }
}

static double silence_ends(const rm_conn *conn)
{
    const bool may_block = !conn->connecting && conn->greetings == 0;
    return conn->heard + conn->config->times.timeout + (may_block ? conn->blocks : 0);
}

static bool wants_to_write(const rm_conn *conn)
{
    if (conn->tls.session != NULL && !SSL_is_init_finished(conn->tls.session))
        return conn->connecting || rm_queue_size(&conn->wire) > 0;
    return conn->connecting || rm_queue_size(&conn->wire) > 0 ||
           rm_queue_size(conn->greetings > 0 ? &conn->greeting : &conn->commands) > 0;
}

struct pollfd rm_conn_watch(const rm_conn *conn, double *deadline)
{
    if (conn->code != PLAIT_OK)
        *deadline = 0;
    if (rm_conn_pending(conn) == 0)
        return (struct pollfd){.fd = -1};
    *deadline = rm_min(*deadline, conn->fd < 0 ? conn->retry_at : silence_ends(conn));
    return (struct pollfd){.fd = conn->fd,
                           .events = wants_to_write(conn) ? POLLIN | POLLOUT : POLLIN};
}

static bool feed_reader(rm_conn *conn, size_t size)
{
    conn->unanswered += size;
    if (conn->unanswered > conn->reply_max)
        rm_conn_fail(conn, PLAIT_ELIMIT, "it sent a reply that is larger than what was asked for");
    else if (redisReaderFeed(conn->reader, conn->received, size) != REDIS_OK)
        rm_conn_fail(conn, PLAIT_ENOMEM, "out of memory for a reply");
    return conn->code == PLAIT_OK;
}

static void decrypt(rm_conn *conn, size_t size)
{
    if (!tls_went_well(conn, rm_tls_feed(&conn->tls, conn->received, size)))
        return;
    do
        size = RECEIVE_SIZE;
    while (tls_went_well(conn, rm_tls_decrypt(&conn->tls, conn->received, &size)) && size > 0 &&
           feed_reader(conn, size));
}

static void receive(rm_conn *conn)
{
    if (conn->received == NULL && (conn->received = malloc(RECEIVE_SIZE)) == NULL) {
        rm_conn_fail(conn, PLAIT_ENOMEM, "out of memory for a reply");
        return;
    }
    const ssize_t size = recv(conn->fd, conn->received, RECEIVE_SIZE, 0);
    if (size > 0) {
        conn->heard = rm_host->now();
        if (conn->tls.session != NULL)
            decrypt(conn, (size_t)size);
        else
            feed_reader(conn, (size_t)size);
    } else if (size == 0 || errno == ECONNRESET) {
        const rm_url *url = &conn->config->server.url;
        const bool may_want_tls = !conn->reached && !url->tls && url->port != 0;
        rm_conn_fail(conn, PLAIT_AGAIN, "it closed the connection%s",
                     may_want_tls ? "; if it expects TLS, use rediss://" : "");
        conn->cut_off = true;
    } else if (errno != EAGAIN && errno != EINTR) {
        rm_conn_fail(conn, PLAIT_AGAIN, "%s", strerror(errno));
    }
}

void rm_conn_work(rm_conn *conn, short revents)
{
    if (conn->fd < 0 || rm_conn_pending(conn) == 0)
        return;
    const bool overdue = revents == 0 && rm_host->now() >= silence_ends(conn);
    if (conn->connecting) {
        if (revents != 0 || overdue)
            rm_dial_continue(conn, overdue);
    } else if (overdue) {
        rm_conn_fail(conn, PLAIT_AGAIN, "it was silent for %g s (remote.timeout)",
                     conn->config->times.timeout);
        conn->silent = true;
    } else if ((revents & ~POLLOUT) != 0) {
        receive(conn);
    }
}

static redisReply *next_reply(rm_conn *conn)
{
    void *reply = NULL;
    if (conn->reader != NULL && redisReaderGetReply(conn->reader, &reply) != REDIS_OK) {
        if (conn->reader->err == REDIS_ERR_OOM)
            rm_conn_fail(conn, PLAIT_ENOMEM, "out of memory for a reply");
        else
            rm_conn_fail(conn, PLAIT_EBACKEND,
                         "it does not speak the Redis protocol; check remote.url");
        return NULL;
    }
    if (reply != NULL)
        conn->unanswered = 0;
    return reply;
}

redisReply *rm_conn_take(rm_conn *conn, rm_tag *tag)
{
    redisReply *reply;
    while (rm_conn_pending(conn) > 0 && (reply = next_reply(conn)) != NULL) {
        if (conn->greetings > 0) {
            rm_dial_greeted(conn, reply);
        } else if (reply->type == REDIS_REPLY_ERROR) {
            rm_conn_refused(conn, reply->str);
        } else {
            memcpy(tag, rm_queue_front(&conn->tags), sizeof *tag);
            rm_queue_drop(&conn->tags, sizeof *tag);
            conn->failures = 0;
            return reply;
        }
        freeReplyObject(reply);
    }
    return NULL;
}

redisReply *rm_conn_await(rm_conn *conn, rm_tag *tag, double deadline, int wake_fd)
{
    for (bool late = false;;) {
        redisReply *reply = rm_conn_take(conn, tag);
        if (reply != NULL || late || rm_conn_pending(conn) == 0)
            return reply;
        rm_conn_flush(conn);
        double until = deadline;
        struct pollfd fds[] = {rm_conn_watch(conn, &until), {.fd = wake_fd, .events = POLLIN}};
        rm_poll_until(fds, 2, until);
        rm_conn_work(conn, fds[0].revents);
        late = fds[1].revents != 0 || rm_host->now() >= deadline;
    }
}

redisReply *rm_conn_finish(rm_conn *conn)
{
    redisReply *reply = NULL;
    rm_tag tag;
    while (rm_conn_pending(conn) > 0) {
        rm_reply_free(reply);
        reply = rm_conn_await(conn, &tag, PLAIT_FOREVER, -1);
    }
    return reply;
}
