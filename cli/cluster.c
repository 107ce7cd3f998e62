/* plait cluster: runs a program on a private server and workers, and cleans up after it. */
#include "cli.h"
#include "common/clock.h"
#include "common/fd.h"
#include "supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/* As with timeout(1), so that the program's own statuses stay its own. */
enum { NO_CLUSTER = 125, SIGNALLED = 128 };
/* Leaves room for the socket's name in its address. */
enum { DIRECTORY_MAX = 88 };
#define CONNECT_PAUSE 0.005
#define ENDING_SECONDS 5.0

typedef struct cluster {
    supervisor workers;
    char directory[DIRECTORY_MAX];
    struct sockaddr_un address;
    int log; /* what the server prints */
    pl_child server;
    pl_child program;
    int signal; /* that ended the start */
} cluster;

static bool make_directory(cluster *self)
{
    static const char name[] = "plait-cluster-XXXXXX";
    const char *base = getenv("TMPDIR");
    /* The path also goes into a URL. */
    if (base == NULL || base[0] != '/' || strlen(base) + sizeof name >= sizeof self->directory ||
        strpbrk(base, "%?") != NULL)
        base = "/tmp";
    snprintf(self->directory, sizeof self->directory, "%s/%s", base, name);
    if (mkdtemp(self->directory) == NULL) {
        cli_fail("cannot make a directory in %s: %s; set TMPDIR", base, strerror(errno));
        return false;
    }
    self->address.sun_family = AF_UNIX;
    snprintf(self->address.sun_path, sizeof self->address.sun_path, "%s/socket", self->directory);
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    (void)remove(path);
    return 0;
}

/* Whatever the user has set for another server must not apply to this one. */
static bool set_environment(const cluster *self)
{
    char url[sizeof self->address.sun_path + 8];
    snprintf(url, sizeof url, "unix://%s", self->address.sun_path);
    char cache[DIRECTORY_MAX + 8];
    snprintf(cache, sizeof cache, "%s/args", self->directory);
    const char *const values[][2] = {
        {"PLAIT_BACKEND", "remote"},         {"PLAIT_REMOTE_URL", url},
        {"PLAIT_REMOTE_USER", "default"},    {"PLAIT_REMOTE_PASSWORD", "none"},
        {"PLAIT_REMOTE_NEW_SERVER", "true"}, {"PLAIT_REMOTE_CACHE_DIR", cache}};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        if (setenv(values[i][0], values[i][1], 1) != 0) {
            cli_fail("cannot set %s: %s", values[i][0], strerror(errno));
            return false;
        }
    return unsetenv("PLAIT_SERVE") == 0;
}

static bool launch_server(cluster *self)
{
    char path[DIRECTORY_MAX + 8];
    snprintf(path, sizeof path, "%s/log", self->directory);
    self->log = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (self->log < 0) {
        cli_fail("cannot make %s: %s", path, strerror(errno));
        return false;
    }
    /* No TCP port, and nothing on disk. Only this user can enter the directory. */
    char *argv[] = {"redis-server",
                    "--port",
                    "0",
                    "--unixsocket",
                    self->address.sun_path,
                    "--unixsocketperm",
                    "600",
                    "--dir",
                    self->directory,
                    "--save",
                    "",
                    "--loglevel",
                    "warning",
                    "--maxclients",
                    "20000",
                    NULL};
    /* From 7.2 on, Redis does not start in a locale that is not installed. */
    const char *const environment[] = {"LC_ALL", "C", NULL};
    const pl_program server = {.argv = argv,
                               .environment = environment,
                               .grouping = PL_OWN_SESSION,
                               .orphan_signal = SIGKILL,
                               .output_fd = self->log};
    if (!cli_spawn(&self->server, server) && errno == ENOENT) {
        argv[0] = "valkey-server";
        cli_spawn(&self->server, server);
    }
    if (self->server.pid == 0)
        cli_fail("cannot run redis-server or valkey-server: %s; install one (Redis 7 or later), "
                 "and have it in PATH",
                 strerror(errno));
    return self->server.pid != 0;
}

static bool server_is_up(cluster *self)
{
    if (self->server.pid == 0 || !pl_child_ended(&self->server))
        return self->server.pid != 0;
    const int status = pl_child_reap(&self->server);
    char words[512];
    const off_t end = lseek(self->log, 0, SEEK_END);
    const off_t room = (off_t)sizeof words - 1;
    const ssize_t size = pread(self->log, words, (size_t)room, end > room ? end - room : 0);
    words[size > 0 ? size - 1 : 0] = '\0';
    cli_fail("the private server %s%s%s", pl_status_text(status),
             size > 0 ? "; its last words: " : "", words);
    return false;
}

static bool server_listens(const cluster *self)
{
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return false;
    const bool listens =
        connect(fd, (const struct sockaddr *)&self->address, sizeof self->address) == 0;
    close(fd);
    return listens;
}

static bool may_go_on(cluster *self)
{
    bool from_terminal;
    self->signal = cli_signals_next(self->workers.signals, &from_terminal);
    return self->signal == 0 && server_is_up(self);
}

static bool start_server(cluster *self)
{
    if (!set_environment(self) || !launch_server(self))
        return false;
    const double deadline = pl_now() + self->workers.start_timeout;
    while (!server_listens(self)) {
        if (!may_go_on(self))
            return false;
        if (pl_now() >= deadline) {
            cli_fail("the private server did not start within %g s (--start-timeout)",
                     self->workers.start_timeout);
            return false;
        }
        pl_poll(NULL, 0, CONNECT_PAUSE);
    }
    return true;
}

static bool start_workers(cluster *self)
{
    supervisor *workers = &self->workers;
    workers->orphan_signal = SIGKILL;
    while (may_go_on(self)) {
        supervisor_update(workers);
        if (workers->failed || supervisor_is_gone(workers))
            return false;
        if (supervisor_count(workers, CLI_READY) == workers->count)
            return true;
        supervisor_wait(workers, PLAIT_FOREVER);
    }
    return false;
}

/* Returns the program's wait status, or -1 if the cluster failed under it. */
static int run_program(cluster *self)
{
    supervisor *workers = &self->workers;
    if (!cli_spawn(&self->program,
                   (pl_program){.argv = workers->program, .orphan_signal = SIGTERM})) {
        cli_fail("cannot run %s: %s", workers->program[0], strerror(errno));
        return -1;
    }
    double kill_at = PLAIT_FOREVER;
    for (;;) {
        bool from_terminal;
        for (int signal; (signal = cli_signals_next(workers->signals, &from_terminal)) != 0;)
            if (!from_terminal)
                pl_child_signal(&self->program, signal);
        if (pl_child_ended(&self->program)) {
            const int status = pl_child_reap(&self->program);
            return workers->failed ? -1 : status;
        }
        supervisor_update(workers);
        workers->failed |= !server_is_up(self);
        if (workers->failed && !workers->leaving) {
            supervisor_dismiss(workers, SIGQUIT);
            pl_child_signal(&self->program, SIGTERM);
            kill_at = pl_now() + ENDING_SECONDS;
        } else if (pl_now() >= kill_at) {
            pl_child_signal(&self->program, SIGKILL);
            kill_at = PLAIT_FOREVER;
        }
        supervisor_wait(workers, kill_at);
    }
}

static int run_cluster(cluster *self)
{
    if (!make_directory(self))
        return NO_CLUSTER;
    const int status = start_server(self) && start_workers(self) ? run_program(self) : -1;
    /* Only a worker that ends normally destroys its objects. */
    if (status != -1 && WIFEXITED(status) && self->signal == 0)
        supervisor_dismiss_and_wait(&self->workers, SIGTERM);
    supervisor_stop(&self->workers);
    cli_kill_group(&self->server);
    pl_close(&self->log);
    nftw(self->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    if (status == -1)
        return self->signal != 0 ? SIGNALLED + self->signal : NO_CLUSTER;
    return pl_status_for_shell(status);
}

static int run(int argc, char **argv)
{
    cluster self = {.log = -1};
    int status = supervisor_init(&self.workers, argc, argv, true);
    if (status == CLI_OK)
        status = run_cluster(&self);
    supervisor_free(&self.workers);
    return status;
}

static const cli_command command = {
    .name = "cluster",
    .summary = "Run a program on a private server and workers, with no set-up",
    .help = "Usage: plait cluster [-j N] [--load LIBRARY] [--start-timeout S] -- PROGRAM "
            "[ARGUMENT...]\n"
            "\n"
            "Starts a private redis-server on a Unix socket and N copies of PROGRAM as its\n"
            "workers, runs PROGRAM with backend=remote, and then removes it all. Exits with\n"
            "PROGRAM's status, or with 125 if the cluster failed.\n"
            "\n" SUPERVISOR_OPTIONS,
    .run = run,
};
CLI_COMMAND(command);
