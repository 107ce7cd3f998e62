#include "service.h"

#include "cli.h"
#include "common/fd.h"

#include <plait/plugin.h>

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The protocol of sd_notify(3) is one datagram, which is not worth a link to libsystemd. */
void cli_notify(const char *state)
{
    const char *name = getenv("NOTIFY_SOCKET");
    if (name == NULL || name[0] == '\0')
        return;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const size_t size = strlen(name);
    if (size >= sizeof address.sun_path || (name[0] != '/' && name[0] != '@')) {
        cli_fail("warning: NOTIFY_SOCKET names no Unix socket");
        return;
    }
    memcpy(address.sun_path, name, size);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
                         (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size)) < 0)
        cli_fail("warning: cannot send %s to %s: %s", state, name, strerror(errno));
    pl_close(&fd);
}

typedef struct health {
    const char *program; /* NULL for any */
    char host[256];
    pl_buffer wanted; /* the pools of that program, each followed by a space */
    pl_buffer live;   /* the pool of each live worker here, likewise */
    int status;
} health;

static plait_field field_of(const plait_field *fields, size_t count, const char *name)
{
    plait_field found = {0};
    for (size_t i = 0; i < count; i++)
        if (strcmp(fields[i].name, name) == 0)
            found = fields[i];
    found.text = found.text != NULL ? found.text : "";
    return found;
}

/* The server lists a worker that was killed until its lease ends. */
static bool exists(int64_t pid)
{
    return pid > 0 && pid <= INT32_MAX && (kill((pid_t)pid, 0) == 0 || errno != ESRCH);
}

static void take_row(const char *table, const plait_field *fields, size_t count, void *context)
{
    health *self = context;
    const char *pool = field_of(fields, count, "pool").text;
    if (count > 0 && strcmp(table, "queues") == 0 &&
        (self->program == NULL ||
         strcmp(field_of(fields, count, "program").text, self->program) == 0))
        pl_buffer_printf(&self->wanted, "%s ", pool);
    if (count > 0 && strcmp(table, "workers") == 0 &&
        strcmp(field_of(fields, count, "host").text, self->host) == 0 &&
        strcmp(field_of(fields, count, "state").text, "offline") != 0 &&
        exists(field_of(fields, count, "pid").number))
        pl_buffer_printf(&self->live, "%s ", pool);
}

static size_t count_healthy(health *self)
{
    if (self->wanted.size == 0 || self->live.size == 0)
        return 0;
    size_t count = 0;
    char *rest = NULL;
    for (const char *pool = strtok_r(self->live.data, " ", &rest); pool != NULL;
         pool = strtok_r(NULL, " ", &rest))
        count += strstr(self->wanted.data, pool) != NULL;
    return count;
}

static void ask_server(const plait_plugin_info *info, void *context)
{
    health *self = context;
    const plait_transport *transport = info->plugin != NULL ? info->plugin->transport : NULL;
    if (transport == NULL || transport->report == NULL)
        self->status = cli_fail("backend \"%s\" has no status to show", info->name);
    else if (transport->report(take_row, self) != PLAIT_OK)
        self->status = cli_fail("%s", plait_last_error()->message);
}

int cli_health(int argc, char **argv)
{
    const int first = argc > 1 && strcmp(argv[1], "--") == 0 ? 2 : 1;
    if (argc > first + 1 || (argc > first && argv[first][0] == '-'))
        return cli_usage("the form is `plait worker --health [PROGRAM]`");
    health self = {0};
    if (argc > first) {
        const char *slash = strrchr(argv[first], '/');
        self.program = slash != NULL ? slash + 1 : argv[first];
    }
    if (gethostname(self.host, sizeof self.host - 1) != 0)
        return cli_fail("cannot learn this host's name: %s", strerror(errno));
    if (plait_plugins_list("remote", ask_server, &self) != PLAIT_OK)
        self.status = cli_fail("%s", plait_last_error()->message);
    if (self.wanted.failed || self.live.failed)
        self.status = cli_fail("out of memory");
    const size_t count = count_healthy(&self);
    if (self.status == CLI_OK && count == 0)
        self.status = cli_fail("the server knows of no live worker%s%s on %s",
                               self.program != NULL ? " of " : "",
                               self.program != NULL ? self.program : "", self.host);
    if (self.status == CLI_OK)
        printf("%zu live worker%s\n", count, count == 1 ? "" : "s");
    pl_buffer_free(&self.wanted);
    pl_buffer_free(&self.live);
    return self.status;
}
