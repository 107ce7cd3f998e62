/* Moves commands and replies between the socket and its queues; hiredis reads the replies. */
#include "conn.h"

#include "command.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { RECEIVE_SIZE = 1 << 18 };

void remote_conn_init(remote_conn *conn, const remote_config *config, double blocks)
{
    *conn = (remote_conn){.config = config, .blocks = blocks, .fd = -1};
    remote_conn_expect(conn, 2);
}

void remote_conn_free(remote_conn *conn)
{
    remote_conn_hang_up(conn);
    remote_tls_free(&conn->tls);
    free(conn->received);
    conn->received = NULL;
}

/* Queues a command, which the caller completes with `more` arguments. */
static bool enqueue(remote_conn *conn, remote_tag tag, unsigned more, const char *format,
                    va_list arguments)
{
    if (remote_conn_pending(conn) == 0)
        conn->heard = remote_host->now();
    pl_buffer command = {0};
    remote_command_add(&command, more, format, arguments);
    const bool added = !command.failed &&
                       remote_queue_add(&conn->commands, command.data, command.size) &&
                       remote_queue_add(&conn->tags, &tag, sizeof tag);
    pl_buffer_free(&command);
    return added;
}

void remote_conn_send(remote_conn *conn, remote_tag tag, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (conn->code == PLAIT_OK && !enqueue(conn, tag, 0, format, arguments))
        remote_conn_fail(conn, PLAIT_ENOMEM, "out of memory for a command");
    va_end(arguments);
}

void remote_conn_send_message(remote_conn *conn, remote_tag tag, const remote_message *message,
                              plait_bytes rest, const char *format, ...)
{
    if (conn->code != PLAIT_OK)
        return;
    remote_message whole = *message;
    whole.body.size += rest.size;
    unsigned char header[REMOTE_HEADER_SIZE];
    remote_wire_header(header, &whole);

    /* The formatter would copy a large message twice more, so it is left out of that. */
    va_list arguments;
    va_start(arguments, format);
    bool added = enqueue(conn, tag, 1, format, arguments);
    va_end(arguments);

    char size[32];
    snprintf(size, sizeof size, "$%zu\r\n", remote_message_size(&whole));
    const plait_bytes parts[] = {{size, strlen(size)}, {header, sizeof header}, message->job,
                                 message->arg,         message->body,           rest,
                                 {"\r\n", 2}};
    for (size_t i = 0; added && i < sizeof parts / sizeof *parts; i++)
        added = remote_queue_add(&conn->commands, parts[i].data, parts[i].size);
    if (!added)
        remote_conn_fail(conn, PLAIT_ENOMEM, "out of memory for a message");
}

static bool tls_went_well(remote_conn *conn, int code)
{
    if (code != PLAIT_OK)
        remote_conn_fail(conn, code, "%s", conn->tls.why);
    return code == PLAIT_OK;
}

/* The bytes that are next for the socket; NULL after a failure. */
static remote_queue *outgoing(remote_conn *conn)
{
    remote_queue *plain = conn->greetings > 0 ? &conn->greeting : &conn->commands;
    if (conn->tls.session == NULL)
        return plain;
    if (remote_queue_size(&conn->wire) == 0 &&
        !tls_went_well(conn, remote_tls_encrypt(&conn->tls, plain, &conn->wire)))
        return NULL;
    return &conn->wire;
}

void remote_conn_flush(remote_conn *conn)
{
    if (conn->fd < 0 && remote_conn_pending(conn) > 0 && remote_host->now() >= conn->retry_at)
        remote_dial(conn);
    if (conn->fd < 0 || conn->connecting)
        return;
    remote_queue *queue;
    while ((queue = outgoing(conn)) != NULL && remote_queue_size(queue) > 0) {
        const ssize_t sent = PL_RETRY(
            send(conn->fd, remote_queue_front(queue), remote_queue_size(queue), MSG_NOSIGNAL));
        if (sent > 0) {
            remote_queue_drop(queue, (size_t)sent);
            conn->heard = remote_host->now();
        } else if (errno == EPIPE || errno == ECONNRESET) {
            return; /* reading tells why, if the server said so before it hung up */
        } else {
            if (errno != EAGAIN)
                remote_conn_fail(conn, PLAIT_AGAIN, "%s", pl_strerror(errno));
            return;
        }
    }
}

static double silence_ends(const remote_conn *conn)
{
    const bool may_block = !conn->connecting && conn->greetings == 0;
    return conn->heard + conn->config->times.timeout + (may_block ? conn->blocks : 0);
}

static bool wants_to_write(const remote_conn *conn)
{
    if (conn->tls.session != NULL && !SSL_is_init_finished(conn->tls.session))
        return conn->connecting || remote_queue_size(&conn->wire) > 0;
    return conn->connecting || remote_queue_size(&conn->wire) > 0 ||
           remote_queue_size(conn->greetings > 0 ? &conn->greeting : &conn->commands) > 0;
}

struct pollfd remote_conn_watch(const remote_conn *conn, double *deadline)
{
    if (conn->code != PLAIT_OK)
        *deadline = 0;
    if (remote_conn_pending(conn) == 0)
        return (struct pollfd){.fd = -1};
    *deadline = pl_sooner(*deadline, conn->fd < 0 ? conn->retry_at : silence_ends(conn));
    return (struct pollfd){.fd = conn->fd,
                           .events = wants_to_write(conn) ? POLLIN | POLLOUT : POLLIN};
}

static bool feed_reader(remote_conn *conn, size_t size)
{
    conn->unanswered += size;
    if (conn->unanswered > conn->reply_max)
        remote_conn_fail(conn, PLAIT_ELIMIT,
                         "it sent a reply that is larger than what was asked for");
    else if (redisReaderFeed(conn->reader, conn->received, size) != REDIS_OK)
        remote_conn_fail(conn, PLAIT_ENOMEM, "out of memory for a reply");
    return conn->code == PLAIT_OK;
}

static void decrypt(remote_conn *conn, size_t size)
{
    if (!tls_went_well(conn, remote_tls_feed(&conn->tls, conn->received, size)))
        return;
    do
        size = RECEIVE_SIZE;
    while (tls_went_well(conn, remote_tls_decrypt(&conn->tls, conn->received, &size)) && size > 0 &&
           feed_reader(conn, size));
}

static void receive(remote_conn *conn)
{
    if (conn->received == NULL && (conn->received = malloc(RECEIVE_SIZE)) == NULL) {
        remote_conn_fail(conn, PLAIT_ENOMEM, "out of memory for a reply");
        return;
    }
    const ssize_t size = recv(conn->fd, conn->received, RECEIVE_SIZE, 0);
    if (size > 0) {
        conn->heard = remote_host->now();
        if (conn->tls.session != NULL)
            decrypt(conn, (size_t)size);
        else
            feed_reader(conn, (size_t)size);
    } else if (size == 0 || errno == ECONNRESET) {
        const remote_url *url = &conn->config->server.url;
        const bool may_want_tls = !conn->reached && !url->tls && url->port != 0;
        remote_conn_fail(conn, PLAIT_AGAIN, "it closed the connection%s",
                         may_want_tls ? "; if it expects TLS, use rediss://" : "");
        conn->cut_off = true;
    } else if (errno != EAGAIN && errno != EINTR) {
        remote_conn_fail(conn, PLAIT_AGAIN, "%s", pl_strerror(errno));
    }
}

void remote_conn_work(remote_conn *conn, short revents)
{
    if (conn->fd < 0 || remote_conn_pending(conn) == 0)
        return;
    const bool overdue = revents == 0 && remote_host->now() >= silence_ends(conn);
    if (conn->connecting) {
        if (revents != 0 || overdue)
            remote_dial_continue(conn, overdue);
    } else if (overdue) {
        const bool may_lack_tls =
            !conn->reached && conn->tls.session != NULL && !conn->tls.answered;
        remote_conn_fail(conn, PLAIT_AGAIN, "it was silent for %g s (remote.timeout)%s",
                         conn->config->times.timeout,
                         may_lack_tls ? "; if this port does not speak TLS, use redis://" : "");
        conn->silent = true;
    } else if ((revents & ~POLLOUT) != 0) {
        receive(conn);
    }
}

static redisReply *next_reply(remote_conn *conn)
{
    void *reply = NULL;
    if (conn->reader != NULL && redisReaderGetReply(conn->reader, &reply) != REDIS_OK) {
        if (conn->reader->err == REDIS_ERR_OOM)
            remote_conn_fail(conn, PLAIT_ENOMEM, "out of memory for a reply");
        else
            remote_conn_fail(conn, PLAIT_EBACKEND,
                             "it does not speak the Redis protocol; check remote.url");
        return NULL;
    }
    if (reply != NULL)
        conn->unanswered = 0;
    return reply;
}

redisReply *remote_conn_take(remote_conn *conn, remote_tag *tag)
{
    redisReply *reply;
    while (remote_conn_pending(conn) > 0 && (reply = next_reply(conn)) != NULL) {
        if (conn->greetings > 0) {
            remote_dial_greeted(conn, reply);
        } else if (reply->type == REDIS_REPLY_ERROR) {
            remote_conn_refused(conn, reply->str);
        } else {
            memcpy(tag, remote_queue_front(&conn->tags), sizeof *tag);
            remote_queue_drop(&conn->tags, sizeof *tag);
            conn->failures = 0;
            return reply;
        }
        freeReplyObject(reply);
    }
    return NULL;
}

redisReply *remote_conn_await(remote_conn *conn, remote_tag *tag, double deadline, int wake_fd)
{
    for (bool late = false;;) {
        redisReply *reply = remote_conn_take(conn, tag);
        if (reply != NULL || late || remote_conn_pending(conn) == 0)
            return reply;
        remote_conn_flush(conn);
        double until = deadline;
        struct pollfd fds[] = {remote_conn_watch(conn, &until), {.fd = wake_fd, .events = POLLIN}};
        remote_poll_until(fds, 2, until);
        remote_conn_work(conn, fds[0].revents);
        late = fds[1].revents != 0 || remote_host->now() >= deadline;
    }
}

redisReply *remote_conn_finish_by(remote_conn *conn, double deadline, double patience)
{
    redisReply *reply = NULL;
    remote_tag tag;
    while (remote_conn_pending(conn) > 0) {
        remote_reply_free(reply);
        const double heard = conn->heard;
        const double until = heard + patience > deadline ? heard + patience : deadline;
        if ((reply = remote_conn_await(conn, &tag, until, -1)) == NULL && conn->heard == heard)
            break;
    }
    return reply;
}
