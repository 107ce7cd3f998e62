/* Connects to the server, logs in, and checks that it is one that we can use. */
#include "conn.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

enum { READER_KEPT = 8 << 20, OLDEST_VERSION = 7 };

static bool greet(remote_conn *conn, int count, const char **words)
{
    char *command = NULL;
    const long long length = redisFormatCommandArgv(&command, count, words, NULL);
    if (length < 0)
        return false;
    const bool added = remote_queue_add(&conn->greeting, command, (size_t)length);
    explicit_bzero(command, (size_t)length);
    redisFreeCommand(command);
    conn->greetings++;
    return added;
}

static void prepare_greeting(remote_conn *conn)
{
    const remote_server *server = &conn->config->server;
    char password[sizeof server->url.password];
    const char *problem = remote_config_password(server, password, sizeof password);
    if (problem != NULL) {
        remote_conn_fail(conn, PLAIT_ECONFIG, "cannot use remote.password_file %s: %s",
                         server->password_file, problem);
        return;
    }
    const bool named = server->url.user[0] != '\0';
    const char *hello[] = {"HELLO", "2", "AUTH", named ? server->url.user : "default", password};
    char database[16];
    snprintf(database, sizeof database, "%u", server->url.database);
    const char *select[] = {"SELECT", database};
    /* The room is made first, since growing would leave the password in freed memory. */
    if (!pl_buffer_reserve(&conn->greeting.bytes, 2 * sizeof server->url) ||
        !greet(conn, named || password[0] != '\0' ? 5 : 2, hello) ||
        (server->url.database != 0 && !greet(conn, 2, select)) ||
        (conn->reader = redisReaderCreate()) == NULL)
        remote_conn_fail(conn, PLAIT_ENOMEM, "out of memory for a connection");
    else
        conn->reader->maxbuf = READER_KEPT;
    explicit_bzero(password, sizeof password);
}

/* Returns 0 if the connection is made or under way, else an errno. */
static int start(remote_conn *conn, const struct sockaddr *address, socklen_t size)
{
    pl_close(&conn->fd);
    conn->fd =
        pl_fd_lift(socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (conn->fd < 0)
        return errno;
    if (address->sa_family != AF_UNIX)
        setsockopt(conn->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    conn->heard = remote_host->now();
    conn->connecting = connect(conn->fd, address, size) != 0;
    return !conn->connecting || errno == EINPROGRESS || errno == EINTR ? 0 : errno;
}

/* After `number` from the last address, if any. */
static void try_next_address(remote_conn *conn, int number)
{
    while (number != 0 && conn->next_address != NULL) {
        const struct addrinfo *address = conn->next_address;
        conn->next_address = address->ai_next;
        number = start(conn, address->ai_addr, address->ai_addrlen);
    }
    if (number == 0)
        return;
    remote_conn_fail(conn, PLAIT_AGAIN, "cannot connect: %s; start it, or check remote.url",
                     pl_strerror(number));
    conn->silent = number == ETIMEDOUT;
}

static void dial_host(remote_conn *conn, const remote_url *url)
{
    char port[16];
    snprintf(port, sizeof port, "%u", url->port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    const int result = getaddrinfo(url->host, port, &hints, &conn->addresses);
    if (result != 0) {
        conn->addresses = NULL;
        remote_conn_fail(conn, PLAIT_AGAIN, "cannot look up its name: %s; check remote.url",
                         result == EAI_SYSTEM ? pl_strerror(errno) : gai_strerror(result));
        return;
    }
    conn->next_address = conn->addresses;
    try_next_address(conn, EADDRNOTAVAIL);
}

void remote_dial(remote_conn *conn)
{
    const remote_server *server = &conn->config->server;
    prepare_greeting(conn);
    if (conn->code == PLAIT_OK && server->url.tls) {
        const int code = remote_tls_begin(&conn->tls, server);
        if (code != PLAIT_OK)
            remote_conn_fail(conn, code, "%s", conn->tls.why);
    }
    if (conn->code != PLAIT_OK)
        return;
    if (server->url.port != 0) {
        dial_host(conn, &server->url);
        return;
    }
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", server->url.path);
    const int number = start(conn, (struct sockaddr *)&address, sizeof address);
    if (number != EAGAIN) {
        try_next_address(conn, number);
        return;
    }
    /* Where TCP would wait, a Unix socket refuses. */
    conn->reached = true;
    remote_conn_fail(conn, PLAIT_AGAIN, "too many connections are waiting for it to accept them");
}

void remote_dial_continue(remote_conn *conn, bool timed_out)
{
    int number = ETIMEDOUT;
    if (!timed_out &&
        getsockopt(conn->fd, SOL_SOCKET, SO_ERROR, &number, &(socklen_t){sizeof number}) != 0)
        number = errno;
    conn->connecting = false;
    conn->heard = remote_host->now();
    try_next_address(conn, number);
}

static void check_server(remote_conn *conn, const redisReply *hello)
{
    const char *version = "";
    const char *mode = "";
    for (size_t i = 0; i + 1 < remote_reply_count(hello); i += 2) {
        const char *name = remote_reply_text(hello, i);
        const char *value = remote_reply_text(hello, i + 1);
        if (name != NULL && value != NULL && strcmp(name, "version") == 0)
            version = value;
        if (name != NULL && value != NULL && strcmp(name, "mode") == 0)
            mode = value;
    }
    if (strtol(version, NULL, 10) < OLDEST_VERSION)
        remote_conn_fail(conn, PLAIT_EBACKEND,
                         "it is version \"%.20s\"; use Redis 7 or later, or Valkey", version);
    else if (strcmp(mode, "standalone") != 0)
        remote_conn_fail(conn, PLAIT_EBACKEND, "it runs in %.20s mode; use a standalone server",
                         mode);
}

void remote_dial_greeted(remote_conn *conn, const redisReply *reply)
{
    const bool to_hello = conn->greetings == 2 || conn->config->server.url.database == 0;
    if (reply->type != REDIS_REPLY_ERROR) {
        if (to_hello)
            check_server(conn, reply);
    } else if (remote_begins(reply->str, "BUSY ")) {
        conn->reached = true;
        remote_conn_refused(conn, reply->str);
    } else if (!to_hello) {
        remote_conn_fail(conn, PLAIT_ECONFIG, "it refused the database in remote.url: %.200s",
                         reply->str);
    } else if (remote_begins(reply->str, "WRONGPASS")) {
        remote_conn_fail(conn, PLAIT_ECONFIG,
                         "it refused the user or the password; check remote.user, and "
                         "remote.password or remote.password_file%s",
                         remote_config_login_advice(&conn->config->server));
    } else if (remote_begins(reply->str, "NOAUTH")) {
        remote_conn_fail(conn, PLAIT_ECONFIG,
                         "it needs a password; set remote.password or remote.password_file");
    } else if (remote_begins(reply->str, "DENIED")) {
        remote_conn_fail(conn, PLAIT_ECONFIG,
                         "it is in protected mode, which bars other hosts; give its default user a "
                         "password too (requirepass)");
    } else if (remote_begins(reply->str, "ERR max number of clients")) {
        remote_conn_fail(conn, PLAIT_AGAIN, "it has too many clients; raise its maxclients");
    } else {
        /* Its words are left out: an unknown command is quoted back, with the password. */
        remote_conn_fail(conn, PLAIT_EBACKEND, "it refused HELLO; use Redis 7 or later, or Valkey");
    }
    if (conn->code == PLAIT_OK && --conn->greetings == 0) {
        conn->reached = true;
        conn->dialed++;
    }
}
