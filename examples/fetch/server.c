#include "server.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The number of the page that is asked for, or 0. */
static unsigned long read_request(int client)
{
    char request[1024] = "";
    for (size_t size = 0; strstr(request, "\r\n\r\n") == NULL;) {
        const ssize_t got = recv(client, request + size, sizeof request - 1 - size, 0);
        if (got <= 0)
            return 0;
        size += (size_t)got;
    }
    const unsigned long page =
        strncmp(request, "GET /", 5) == 0 ? strtoul(request + 5, NULL, 10) : 0;
    return page <= LAST_PAGE ? page : 0;
}

static void answer(int client, uint64_t term)
{
    char reply[8192]; /* up to the last page, there are at most 525 terms, of 11 digits */
    int size = sprintf(reply, "HTTP/1.0 %s\r\n\r\n", term > 0 ? "200 OK" : "404 Not Found");
    for (; term > 0; term = term == 1 ? 0 : term % 2 == 0 ? term / 2 : 3 * term + 1)
        size += sprintf(reply + size, "%" PRIu64 "\n", term);
    send(client, reply, (size_t)size, MSG_NOSIGNAL);
}

static int serve(plait_runner *runner, void **value, void *context)
{
    (void)runner;
    (void)value;
    const server *self = context;
    for (;;) {
        const int client = accept4(self->listener, NULL, NULL, SOCK_CLOEXEC);
        if (client >= 0) {
            const struct timeval patience = {.tv_sec = 30};
            setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
            answer(client, read_request(client));
            close(client);
        } else if (errno == EINVAL) { /* what server_stop brings about */
            return 0;
        } else if (errno != ECONNABORTED && errno != EINTR) {
            const int code = plait_fail(NULL, "the server cannot accept: %s", strerror(errno));
            shutdown(self->listener, SHUT_RDWR); /* so that clients do not wait for it */
            return code;
        }
    }
}

int server_start(server *self)
{
    *self = (server){.address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)},
                     .listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    struct sockaddr *address = (struct sockaddr *)&self->address;
    socklen_t size = sizeof self->address;
    if (self->listener < 0 || bind(self->listener, address, size) != 0 ||
        listen(self->listener, SOMAXCONN) != 0 || getsockname(self->listener, address, &size) != 0)
        return plait_fail(NULL, "cannot listen on loopback: %s", strerror(errno));
    const int code = plait_runner_new(&self->runner);
    return code != PLAIT_OK ? code : plait_runner_run(self->runner, serve, self);
}

int server_stop(server *self)
{
    if (self->listener < 0)
        return PLAIT_OK;
    shutdown(self->listener, SHUT_RDWR);
    const int code = plait_runner_running(self->runner) || plait_runner_error(self->runner) != NULL
                         ? plait_runner_join(self->runner, PLAIT_FOREVER)
                         : PLAIT_OK;
    plait_runner_free(self->runner);
    close(self->listener);
    return code;
}
