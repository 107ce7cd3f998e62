#include "supervisor.h"

#include "cli.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/library.h"

#include <plait.h>

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_WORKERS = 4096, MOST_FAILURES = 5 };
#define START_TIMEOUT 30.0
#define FIRST_PAUSE 0.1
/* A worker that fails sooner than this has failed to start. */
#define STEADY_SECONDS 10.0
#define LEAVING_SECONDS 5.0

/* Settles what the workers need before the first is started. */
static int consult_library(supervisor *self)
{
    plait_value value;
    if (plait_setting_get("remote.url", &value) != PLAIT_OK ||
        plait_setting_get("log", &value) != PLAIT_OK)
        return cli_fail("%s", plait_last_error()->message);
    /* Or a worker that cannot start would not say why. */
    self->log = strcmp(value.origin, "default") == 0 ? "warning" : getenv("PLAIT_LOG");
    if (self->count == 0)
        self->count = plait_cpus();
    return CLI_OK;
}

/* Gives each library in `loader` a string of its own. dlopen would not look here for a bare name.
 */
static int prepare_loader(supervisor *self, const char *const *libraries, size_t count)
{
    if (!pl_serve_program((uintptr_t)plait_version(), self->loader_path))
        return cli_fail("--load needs Plait as a shared library, and this command has it built in");
    self->command = self->loader = calloc(count + 2, sizeof *self->loader);
    if (self->loader == NULL)
        return cli_fail("out of memory");
    self->loader[0] = self->loader_path;
    for (size_t i = 0; i < count; i++) {
        const bool here = strchr(libraries[i], '/') == NULL && access(libraries[i], F_OK) == 0;
        char *word = NULL;
        if (asprintf(&word, "%s%s", here ? "./" : "", libraries[i]) < 0)
            return cli_fail("out of memory");
        self->loader[i + 1] = word;
    }
    return CLI_OK;
}

static int parse(supervisor *self, int argc, char **argv, bool runs_program)
{
    const char *libraries[argc];
    size_t library_count = 0;
    const char *jobs = NULL;
    const char *timeout = NULL;
    const cli_option options[] = {{"jobs", .value = &jobs, .letter = 'j'},
                                  {"load", .value = libraries, .count = &library_count},
                                  {"start-timeout", .value = &timeout},
                                  {0}};
    cli_words words = {.are_command = true};
    if (cli_parse(argc, argv, options, &words) != CLI_OK)
        return CLI_USAGE;
    char *end = NULL;
    if (jobs != NULL) {
        const long count = strtol(jobs, &end, 10);
        if (*end != '\0' || count < 1 || count > MOST_WORKERS)
            return cli_usage("-j takes a number from 1 to %d, not \"%s\"", MOST_WORKERS, jobs);
        self->count = (unsigned)count;
    }
    if (timeout != NULL) {
        self->start_timeout = strtod(timeout, &end);
        if (*end != '\0' || !(self->start_timeout > 0))
            return cli_usage("--start-timeout takes a number of seconds, not \"%s\"", timeout);
    }
    if (words.count == 0 && (runs_program || library_count == 0))
        return cli_usage("no program was given; the form is `plait %s [-j N] -- PROGRAM`", argv[0]);
    if (words.count > 0 && library_count > 0 && !runs_program)
        return cli_usage("give either --load or a program, not both");
    for (size_t i = 0; i < library_count; i++)
        if (libraries[i][0] == '\0')
            return cli_usage("--load takes the file of a shared library");
    self->command = self->program = words.at;
    return library_count > 0 ? prepare_loader(self, libraries, library_count) : CLI_OK;
}

int supervisor_init(supervisor *self, int argc, char **argv, bool runs_program)
{
    *self = (supervisor){.start_timeout = START_TIMEOUT, .signals = -1};
    const int status = parse(self, argc, argv, runs_program);
    if (status != CLI_OK)
        return status;
    self->signals = cli_signals_open();
    if (self->signals < 0 || consult_library(self) != CLI_OK)
        return CLI_FAILED;
    self->slots = calloc(self->count, sizeof *self->slots);
    self->fds = calloc(self->count + 1, sizeof *self->fds);
    if (self->slots == NULL || self->fds == NULL)
        return cli_fail("out of memory");
    for (unsigned i = 0; i < self->count; i++)
        self->slots[i].progress = -1;
    return CLI_OK;
}

void supervisor_free(supervisor *self)
{
    pl_close(&self->signals);
    for (size_t i = 1; self->loader != NULL && self->loader[i] != NULL; i++)
        free(self->loader[i]);
    free(self->loader);
    free(self->slots);
    free(self->fds);
}

/* A worker that has worked before may only have met with bad luck. */
static void count_failure(supervisor *self, worker_slot *slot)
{
    slot->due = pl_now() + FIRST_PAUSE * (1U << slot->failures);
    if (slot->was_ready && ++slot->failures == MOST_FAILURES)
        cli_fail("giving up after %d failed starts in a row", MOST_FAILURES);
    self->failed |= !slot->was_ready || slot->failures == MOST_FAILURES;
}

static void launch(supervisor *self, worker_slot *slot)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0) {
        char fd[16];
        snprintf(fd, sizeof fd, "%d", ends[1]);
        const char *const environment[] = {"PLAIT_BACKEND",
                                           "remote",
                                           "PLAIT_SERVE",
                                           slot->was_ready ? "restart" : "start",
                                           "PLAIT_SERVE_FD",
                                           fd,
                                           "PLAIT_SERVE_IDLE",
                                           "1",
                                           "NOTIFY_SOCKET",
                                           NULL,
                                           "PLAIT_LOG",
                                           self->log,
                                           NULL};
        cli_spawn(&slot->child, (pl_program){.argv = self->command,
                                             .environment = environment,
                                             .grouping = PL_OWN_SESSION,
                                             .orphan_signal = self->orphan_signal,
                                             .kept_fd = ends[1]});
        slot->progress = ends[0];
        pl_close(&ends[1]);
    }
    if (slot->child.pid == 0) {
        cli_fail("cannot run %s: %s", self->command[0], strerror(errno));
        pl_close(&slot->progress);
        count_failure(self, slot);
        return;
    }
    slot->stage = CLI_LAUNCHED;
    slot->since = pl_now();
    slot->due = slot->since + self->start_timeout;
}

static void read_progress(worker_slot *slot)
{
    char letter;
    ssize_t size = -1;
    while (slot->progress >= 0 && (size = read(slot->progress, &letter, 1)) == 1) {
        slot->stage = letter == 's' ? CLI_SERVING : CLI_READY;
        slot->idle = letter == 'i';
        slot->was_ready |= letter == 'r';
    }
    if (size == 0)
        pl_close(&slot->progress);
}

static void fail_to_serve(const supervisor *self, const char *what)
{
    if (self->loader != NULL)
        cli_fail("a worker %s before it had loaded its libraries", what);
    else
        cli_fail("%s %s without calling plait_serve; begin its main with "
                 "`if (plait_is_worker()) return plait_serve();`",
                 self->program[0], what);
}

static void handle_exit(supervisor *self, worker_slot *slot)
{
    const long pid = slot->child.pid;
    const int status = pl_child_reap(&slot->child);
    const cli_stage stage = slot->stage;
    pl_close(&slot->progress);
    slot->stage = CLI_ABSENT;
    slot->due = 0;
    if (self->leaving)
        return;
    /* A worker that someone drains has left for good; that is how a pool is made smaller. */
    if (stage == CLI_READY && status == 0) {
        slot->due = PLAIT_FOREVER;
        return;
    }
    if (stage == CLI_LAUNCHED)
        fail_to_serve(self, pl_status_text(status));
    else
        cli_fail("worker %ld %s%s", pid, pl_status_text(status),
                 stage == CLI_READY ? "" : " as it started");
    const bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    if (stage == CLI_READY && (killed || pl_now() - slot->since >= STEADY_SECONDS))
        slot->failures = 0;
    else
        count_failure(self, slot);
}

static void update_slot(supervisor *self, worker_slot *slot)
{
    const bool ended = slot->stage != CLI_ABSENT && pl_child_ended(&slot->child);
    read_progress(slot);
    if (ended)
        handle_exit(self, slot);
    if (self->leaving || self->failed || pl_now() < slot->due)
        return;
    if (slot->stage == CLI_ABSENT) {
        launch(self, slot);
    } else if (slot->stage == CLI_LAUNCHED) {
        char what[64];
        snprintf(what, sizeof what, "ran for %g s (--start-timeout)", self->start_timeout);
        fail_to_serve(self, what);
        cli_kill_group(&slot->child);
        pl_close(&slot->progress);
        slot->stage = CLI_ABSENT;
        count_failure(self, slot);
    }
}

/* The first worker starts alone, so that a program that never serves is run only once. */
static unsigned active_slots(const supervisor *self)
{
    return self->slots[0].was_ready ? self->count : 1;
}

void supervisor_update(supervisor *self)
{
    for (unsigned i = 0; i < active_slots(self); i++)
        update_slot(self, &self->slots[i]);
}

void supervisor_wait(supervisor *self, double deadline)
{
    size_t count = 0;
    self->fds[count++] = (struct pollfd){.fd = self->signals, .events = POLLIN};
    for (unsigned i = 0; i < active_slots(self); i++) {
        const worker_slot *slot = &self->slots[i];
        if (slot->progress >= 0)
            self->fds[count++] = (struct pollfd){.fd = slot->progress, .events = POLLIN};
        if (slot->stage <= CLI_LAUNCHED && !self->leaving && slot->due < deadline)
            deadline = slot->due;
    }
    pl_poll(self->fds, count, deadline - pl_now());
}

unsigned supervisor_count(const supervisor *self, cli_stage least)
{
    unsigned count = 0;
    for (unsigned i = 0; i < self->count; i++)
        count += self->slots[i].stage >= least;
    return count;
}

bool supervisor_has_started(const supervisor *self)
{
    for (unsigned i = 0; i < self->count; i++)
        if (!self->slots[i].was_ready)
            return false;
    return true;
}

bool supervisor_is_idle(const supervisor *self)
{
    unsigned idle = 0;
    for (unsigned i = 0; i < self->count; i++)
        idle += self->slots[i].stage == CLI_READY && self->slots[i].idle;
    return idle > 0 && idle == supervisor_count(self, CLI_LAUNCHED);
}

void supervisor_reap_orphans(const supervisor *self)
{
    for (;;) {
        siginfo_t ended = {0};
        if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid == 0)
            return;
        /* A worker's SIGCHLD brings us back, once it has been reaped. */
        for (unsigned i = 0; i < self->count; i++)
            if (self->slots[i].child.pid == ended.si_pid)
                return;
        waitpid(ended.si_pid, NULL, 0);
    }
}

bool supervisor_is_gone(const supervisor *self)
{
    for (unsigned i = 0; i < self->count; i++)
        if (self->slots[i].stage != CLI_ABSENT ||
            (!self->leaving && self->slots[i].due != PLAIT_FOREVER))
            return false;
    return true;
}

void supervisor_dismiss(supervisor *self, int signal)
{
    self->leaving = true;
    for (unsigned i = 0; i < self->count; i++) {
        worker_slot *slot = &self->slots[i];
        read_progress(slot);
        /* Until it is ready it has no work to finish, and SIGQUIT would dump core. */
        pl_child_signal(&slot->child, slot->stage == CLI_READY ? signal : SIGTERM);
    }
}

void supervisor_dismiss_and_wait(supervisor *self, int signal)
{
    supervisor_dismiss(self, signal);
    const double deadline = pl_now() + LEAVING_SECONDS;
    bool from_terminal;
    for (supervisor_update(self); !supervisor_is_gone(self) && pl_now() < deadline;
         supervisor_update(self)) {
        supervisor_wait(self, deadline);
        if (cli_signals_next(self->signals, &from_terminal) != 0)
            break;
    }
}

void supervisor_stop(supervisor *self)
{
    supervisor_dismiss_and_wait(self, SIGQUIT);
    for (unsigned i = 0; i < self->count; i++) {
        cli_kill_group(&self->slots[i].child);
        pl_close(&self->slots[i].progress);
        self->slots[i].stage = CLI_ABSENT;
    }
}
