#include "rig.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

rig_board *board;

static const char *directory;
static pid_t server;
static redisContext *context;
static redisReply *latest;

void rig_give_up(const char *what, const char *file, int line)
{
    fprintf(stderr, "%s:%d: not true: %s (errno: %s; Plait: %s)\n", file, line, what,
            strerror(errno), plait_last_error()->message);
    abort();
}

double rig_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

void rig_pause(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
}

bool rig_has_server(void)
{
    return rig_run((const char *[]){"redis-server", "--version", NULL});
}

static void map_board(const char *path)
{
    RIG_CHECK(path != NULL);
    const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    RIG_CHECK(fd >= 0 && ftruncate(fd, sizeof *board) == 0);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    RIG_CHECK(board != MAP_FAILED);
    close(fd);
}

void rig_serve_if_worker(void (*prepare)(void))
{
    if (getenv("RIG_BOARD") == NULL || !plait_is_worker())
        return;
    map_board(getenv("RIG_BOARD"));
    if (prepare != NULL)
        prepare();
    exit(plait_serve());
}

const char *rig_path(const char *name)
{
    static char paths[8][PATH_MAX];
    static atomic_uint next;
    char *path = paths[next++ % 8];
    snprintf(path, PATH_MAX, "%s/%s", directory, name);
    return path;
}

void rig_set(const char *name, const char *format, ...)
{
    char value[4096] = "";
    va_list arguments;
    va_start(arguments, format);
    if (format != NULL)
        vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    RIG_CHECK((format != NULL ? setenv(name, value, 1) : unsetenv(name)) == 0);
    (void)plait_settings_reload();
}

void rig_init(void)
{
    directory = test_directory();
    map_board(rig_path("board"));
    rig_set("RIG_BOARD", "%s", rig_path("board"));
    rig_set("PLAIT_REMOTE_URL", "unix://%s", rig_path("socket"));
    rig_set("PLAIT_REMOTE_CACHE_DIR", "%s", rig_path("cache"));
    rig_set("PLAIT_REMOTE_NEW_SERVER", "true");
    rig_set("PLAIT_LOCK_CLUSTER", "remote");
    rig_set("PLAIT_BACKEND", "remote");
}

pid_t rig_fork(void)
{
    const pid_t parent = getpid();
    const pid_t pid = fork();
    RIG_CHECK(pid >= 0);
    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(1);
    return pid;
}

static pid_t start_quietly(const char *const *argv)
{
    const pid_t pid = rig_fork();
    if (pid != 0)
        return pid;
    const int null = open("/dev/null", O_WRONLY);
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
    execvp(argv[0], (char *const *)argv);
    _exit(127);
}

bool rig_run(const char *const *argv)
{
    return rig_end(start_quietly(argv), 0) == 0;
}

int rig_end(pid_t pid, int signal)
{
    int status = -1;
    RIG_CHECK(pid > 0 && kill(pid, signal) == 0 && waitpid(pid, &status, 0) == pid);
    return status;
}

static bool connect_to_server(void)
{
    if (context != NULL)
        redisFree(context);
    context = redisConnectUnix(rig_path("socket"));
    RIG_CHECK(context != NULL && waitpid(server, NULL, WNOHANG) == 0);
    return context->err == 0;
}

void rig_server_start(const char *configuration)
{
    FILE *file = fopen(rig_path("redis.conf"), "we");
    RIG_CHECK(file != NULL);
    fprintf(file, "port 0\nbind 127.0.0.1\nunixsocket %s\ndir %s\nsave \"\"\n%s\n",
            rig_path("socket"), directory, configuration);
    RIG_CHECK(fclose(file) == 0);
    server = start_quietly((const char *[]){"redis-server", rig_path("redis.conf"), NULL});
    RIG_AWAIT(connect_to_server());
}

void rig_server_signal(int signal)
{
    RIG_CHECK(server > 0 && kill(server, signal) == 0);
}

void rig_server_kill(void)
{
    rig_end(server, SIGKILL);
    server = 0;
}

const redisReply *rig_command(const char *format, ...)
{
    if (latest != NULL)
        freeReplyObject(latest);
    va_list arguments;
    va_start(arguments, format);
    latest = redisvCommand(context, format, arguments);
    va_end(arguments);
    RIG_CHECK(latest != NULL);
    if (latest->type == REDIS_REPLY_ERROR)
        rig_give_up(latest->str, format, 0);
    return latest;
}

size_t rig_key_count(const char *pattern)
{
    return rig_command("KEYS %s", pattern)->elements;
}

const char *rig_key(const char *pattern)
{
    static char key[256];
    RIG_AWAIT(rig_key_count(pattern) > 0);
    snprintf(key, sizeof key, "%s", latest->element[0]->str);
    return key;
}

long rig_calls(const char *command)
{
    char field[64];
    snprintf(field, sizeof field, "cmdstat_%s:calls=", command);
    const char *at = strstr(rig_command("INFO commandstats")->str, field);
    return at == NULL ? 0 : strtol(at + strlen(field), NULL, 10);
}

pid_t rig_worker(const char *program)
{
    char self[PATH_MAX] = "";
    RIG_CHECK(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    int ends[2];
    RIG_CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    const pid_t pid = rig_fork();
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
        RIG_CHECK(read(ends[0], &letter, 1) == 1);
    close(ends[0]);
    return pid;
}

bool rig_is_asleep(pid_t id)
{
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/task/%d/stat", id, id);
    FILE *stat = fopen(text, "re");
    const bool read = stat != NULL && fgets(text, sizeof text, stat) != NULL;
    RIG_CHECK(stat == NULL || fclose(stat) == 0);
    return read && strstr(text, ") S ") != NULL;
}
