#include "support/server.h"

#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t server;
static redisContext *context;
static redisReply *latest;

bool server_is_installed(void)
{
    return program_succeeds((const char *[]){"redis-server", "--version", NULL});
}

void serve_if_worker(void (*prepare)(void))
{
    if (getenv("TEST_BOARD") == NULL || !plait_is_worker())
        return;
    board_open(getenv("TEST_BOARD"));
    if (prepare != NULL)
        prepare();
    exit(plait_serve());
}

void set_variable(const char *name, const char *format, ...)
{
    char value[4096] = "";
    va_list arguments;
    va_start(arguments, format);
    if (format != NULL)
        vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    CHECK((format != NULL ? setenv(name, value, 1) : unsetenv(name)) == 0);
    (void)plait_settings_reload();
}

void server_setup(void)
{
    board_open(scratch_path("board"));
    set_variable("TEST_BOARD", "%s", scratch_path("board"));
    set_variable("PLAIT_REMOTE_URL", "unix://%s", scratch_path("socket"));
    set_variable("PLAIT_REMOTE_CACHE_DIR", "%s", scratch_path("cache"));
    set_variable("PLAIT_REMOTE_NEW_SERVER", "true");
    set_variable("PLAIT_LOCK_CLUSTER", "remote");
    set_variable("PLAIT_BACKEND", "remote");
}

static bool connect_to_server(void)
{
    if (context != NULL)
        redisFree(context);
    context = redisConnectUnix(scratch_path("socket"));
    CHECK(context != NULL && waitpid(server, NULL, WNOHANG) == 0);
    return context->err == 0;
}

void server_start(const char *configuration)
{
    FILE *file = fopen(scratch_path("redis.conf"), "we");
    CHECK(file != NULL);
    fprintf(file, "port 0\nbind 127.0.0.1\nunixsocket %s\ndir %s\nsave \"\"\n%s\n",
            scratch_path("socket"), scratch(), configuration);
    CHECK(fclose(file) == 0);
    server = program_start((const char *[]){"redis-server", scratch_path("redis.conf"), NULL});
    AWAIT(connect_to_server());
}

void server_signal(int signal)
{
    CHECK(server > 0 && kill(server, signal) == 0);
}

void server_kill(void)
{
    child_end(server, SIGKILL);
    server = 0;
}

const redisReply *server_command(const char *format, ...)
{
    if (latest != NULL)
        freeReplyObject(latest);
    va_list arguments;
    va_start(arguments, format);
    latest = redisvCommand(context, format, arguments);
    va_end(arguments);
    CHECK(latest != NULL);
    if (latest->type == REDIS_REPLY_ERROR)
        check_failed(latest->str, format, 0);
    return latest;
}

size_t server_key_count(const char *pattern)
{
    return server_command("KEYS %s", pattern)->elements;
}

const char *server_key(const char *pattern)
{
    static char key[256];
    AWAIT(server_key_count(pattern) > 0);
    snprintf(key, sizeof key, "%s", latest->element[0]->str);
    return key;
}

long server_calls(const char *command)
{
    char field[64];
    snprintf(field, sizeof field, "cmdstat_%s:calls=", command);
    const char *at = strstr(server_command("INFO commandstats")->str, field);
    return at == NULL ? 0 : strtol(at + strlen(field), NULL, 10);
}

pid_t worker_start(const char *program)
{
    char self[PATH_MAX] = "";
    CHECK(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    const pid_t pid = child_fork();
    if (pid == 0) {
        char fd[16];
        snprintf(fd, sizeof fd, "%d", dup(ends[1]));
        setenv("PLAIT_SERVE", "start", 1);
        setenv("PLAIT_SERVE_FD", fd, 1);
        setenv("PLAIT_LOG", "error", 0);
        unsetenv("BXFI_MAP"); /* or Criterion takes it for one of its own */
        execl(program != NULL ? program : self, program != NULL ? program : self, NULL);
        _exit(127);
    }
    close(ends[1]);
    for (char letter = 0; letter != 'r';)
        CHECK(read(ends[0], &letter, 1) == 1);
    close(ends[0]);
    return pid;
}
