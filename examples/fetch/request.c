#include "request.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

enum { READ_SIZE = 4096 };

typedef struct request {
    client *owner;
    size_t page;
    plait_loop_task *task;
    uv_tcp_t socket;
    uv_connect_t connecting;
    uv_write_t writing;
    int status; /* libuv's first error; UV_EOF after a whole reply */
    char line[64];
    char *reply;
    size_t size;
} request;

/* The task ends only now, since its result callback frees the socket. */
static void on_closed(uv_handle_t *socket)
{
    static const char head[] = "HTTP/1.0 200 OK\r\n\r\n";
    const size_t skipped = sizeof head - 1;
    request *self = socket->data;
    if (self->status == UV_EOF && self->size >= skipped &&
        memcmp(self->reply, head, skipped) == 0) {
        self->size -= skipped;
        plait_loop_finish(self->task, memmove(self->reply, self->reply + skipped, self->size));
        return;
    }
    plait_fail(NULL, "page %zu: %s", self->page,
               self->status == UV_EOF ? "the server refused it" : uv_strerror(self->status));
    plait_loop_fail(self->task, plait_last_error());
}

static void close_on_error(request *self, int status)
{
    if (status >= 0 || self->status != 0)
        return;
    self->status = status;
    uv_close((uv_handle_t *)&self->socket, on_closed);
}

static void make_room(uv_handle_t *socket, size_t suggested, uv_buf_t *room)
{
    (void)suggested;
    request *self = socket->data;
    char *larger = realloc(self->reply, self->size + READ_SIZE);
    if (larger != NULL)
        self->reply = larger;
    *room = larger != NULL ? uv_buf_init(larger + self->size, READ_SIZE) : uv_buf_init(NULL, 0);
}

static void on_read(uv_stream_t *socket, ssize_t got, const uv_buf_t *room)
{
    (void)room;
    request *self = socket->data;
    if (got > 0)
        self->size += (size_t)got;
    close_on_error(self, (int)got);
}

static void on_written(uv_write_t *writing, int status)
{
    request *self = writing->handle->data;
    close_on_error(self, status < 0 ? status : uv_read_start(writing->handle, make_room, on_read));
}

static void on_connected(uv_connect_t *connecting, int status)
{
    request *self = connecting->handle->data;
    const int size =
        snprintf(self->line, sizeof self->line, "GET /%zu HTTP/1.0\r\n\r\n", self->page);
    const uv_buf_t line = uv_buf_init(self->line, (unsigned)size);
    if (status == 0)
        status = uv_write(&self->writing, connecting->handle, &line, 1, on_written);
    close_on_error(self, status);
}

static int start(plait_loop_task *task, void *context)
{
    request *self = context;
    client *owner = self->owner;
    if (++owner->in_flight > owner->most_in_flight)
        owner->most_in_flight = owner->in_flight;
    const int status = uv_tcp_init(plait_loop_uv(task), &self->socket);
    if (status != 0)
        return plait_fail(NULL, "page %zu: %s", self->page, uv_strerror(status));
    self->task = task;
    self->socket.data = self;
    close_on_error(self, uv_tcp_connect(&self->connecting, &self->socket,
                                        (const struct sockaddr *)&owner->address, on_connected));
    return 0;
}

static int on_result(void *body, const plait_error *error, void *context)
{
    request *self = context;
    client *owner = self->owner;
    owner->in_flight--;
    if (error == NULL) {
        char *fitted = realloc(body, self->size + 1);
        owner->bodies[self->page - 1] = (plait_bytes){fitted != NULL ? fitted : body, self->size};
    } else {
        free(self->reply);
    }
    if (owner->error == NULL)
        owner->error = plait_error_keep(error);
    free(self);
    return 0;
}

int request_add(plait_loop *loop, client *owner, size_t page)
{
    request *self = malloc(sizeof *self);
    if (self == NULL)
        return plait_fail(NULL, "out of memory");
    *self = (request){.owner = owner, .page = page};
    const int code = plait_loop_add(loop, start, on_result, self, PLAIT_FOREVER);
    if (code != PLAIT_OK)
        free(self);
    return code;
}
