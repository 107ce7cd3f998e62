#include "crew.h"

#include "cli.h"

#include <plait.h>

#include <errno.h>
#include <getopt.h>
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
static int consult_library(cli_crew *crew)
{
    plait_value value;
    if (plait_setting_get("remote.url", &value) != PLAIT_OK ||
        plait_setting_get("log", &value) != PLAIT_OK)
        return cli_fail("%s", plait_last_error()->message);
    /* Or a worker that cannot start would not say why. */
    crew->log = strcmp(value.origin, "default") == 0 ? "warning" : getenv("PLAIT_LOG");
    if (crew->count == 0)
        crew->count = plait_cpus();
    return CLI_OK;
}

static int parse_option(cli_crew *crew, int option, const char *word)
{
    char *end = NULL;
    if (option == 'j') {
        const long count = strtol(optarg, &end, 10);
        if (end == optarg || *end != '\0' || count < 1 || count > MOST_WORKERS)
            return cli_usage("-j takes a number from 1 to %d, not \"%s\"", MOST_WORKERS, optarg);
        crew->count = (unsigned)count;
    } else if (option == 't') {
        crew->start_timeout = strtod(optarg, &end);
        if (end == optarg || *end != '\0' || !(crew->start_timeout > 0))
            return cli_usage("--start-timeout takes a number of seconds, not \"%s\"", optarg);
    } else {
        return cli_usage(option == ':' ? "option %s needs a value" : "unknown option \"%s\"", word);
    }
    return CLI_OK;
}

int cli_crew_init(cli_crew *crew, int argc, char **argv)
{
    static const struct option options[] = {{"jobs", required_argument, NULL, 'j'},
                                            {"start-timeout", required_argument, NULL, 't'},
                                            {0}};
    *crew = (cli_crew){.start_timeout = START_TIMEOUT, .signals = -1};
    opterr = 0;
    for (int option, at = optind; (option = getopt_long(argc, argv, "+:j:", options, NULL)) != -1;
         at = optind)
        if (parse_option(crew, option, argv[at]) != CLI_OK)
            return CLI_USAGE;
    if (optind == argc)
        return cli_usage("no program was given; the form is `plait %s [-j N] -- PROGRAM`", argv[0]);
    crew->program = argv + optind;
    if (consult_library(crew) != CLI_OK)
        return CLI_FAILED;
    crew->members = calloc(crew->count, sizeof *crew->members);
    crew->fds = calloc(crew->count + 1, sizeof *crew->fds);
    if (crew->members == NULL || crew->fds == NULL)
        return cli_fail("out of memory");
    for (unsigned i = 0; i < crew->count; i++)
        crew->members[i].news = -1;
    crew->signals = cli_signals_open();
    return crew->signals >= 0 ? CLI_OK : CLI_FAILED;
}

void cli_crew_free(cli_crew *crew)
{
    if (crew->signals >= 0)
        close(crew->signals);
    free(crew->members);
    free(crew->fds);
}

static void close_news(cli_member *member)
{
    if (member->news >= 0)
        close(member->news);
    member->news = -1;
}

/* A worker that has worked before may only have met with bad luck. */
static void count_failure(cli_crew *crew, cli_member *member)
{
    member->due = cli_now() + FIRST_PAUSE * (1U << member->failures);
    if (member->was_ready && ++member->failures == MOST_FAILURES)
        cli_fail("giving up after %d failed starts in a row", MOST_FAILURES);
    crew->failed |= !member->was_ready || member->failures == MOST_FAILURES;
}

static void launch(cli_crew *crew, cli_member *member)
{
    int ends[2];
    member->pid = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0) {
        char fd[16];
        snprintf(fd, sizeof fd, "%d", ends[1]);
        const char *const environment[] = {"PLAIT_BACKEND",
                                           "remote",
                                           "PLAIT_SERVE",
                                           member->was_ready ? "restart" : "start",
                                           "PLAIT_SERVE_FD",
                                           fd,
                                           "PLAIT_LOG",
                                           crew->log,
                                           NULL};
        member->pid = cli_launch_program(&(cli_launch){.argv = crew->program,
                                                       .environment = environment,
                                                       .detached = true,
                                                       .orphan_signal = crew->orphan_signal,
                                                       .kept_fd = ends[1]});
        const int number = errno;
        member->news = ends[0];
        close(ends[1]);
        errno = number;
    }
    if (member->pid < 0) {
        cli_fail("cannot run %s: %s", crew->program[0], strerror(errno));
        close_news(member);
        count_failure(crew, member);
        return;
    }
    member->stage = CLI_LAUNCHED;
    member->since = cli_now();
    member->due = member->since + crew->start_timeout;
}

static void read_news(cli_member *member)
{
    char letter;
    ssize_t size = -1;
    while (member->news >= 0 && (size = read(member->news, &letter, 1)) == 1) {
        member->stage = letter == 'r' ? CLI_READY : CLI_SERVING;
        member->was_ready |= letter == 'r';
    }
    if (size == 0)
        close_news(member);
}

static void fail_to_serve(const cli_crew *crew, const char *what)
{
    cli_fail("%s %s without calling plait_serve; begin its main with "
             "`if (plait_is_worker()) return plait_serve();`",
             crew->program[0], what);
}

static void bury(cli_crew *crew, cli_member *member, int status)
{
    const cli_stage stage = member->stage;
    close_news(member);
    member->stage = CLI_ABSENT;
    member->due = 0;
    if (crew->leaving)
        return;
    /* A worker that someone drains has left for good; that is how a pool is made smaller. */
    if (stage == CLI_READY && status == 0) {
        member->due = PLAIT_FOREVER;
        return;
    }
    if (stage == CLI_LAUNCHED)
        fail_to_serve(crew, cli_describe_end(status));
    else
        cli_fail("worker %ld %s%s", (long)member->pid, cli_describe_end(status),
                 stage == CLI_READY ? "" : " as it started");
    const bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    if (stage == CLI_READY && (killed || cli_now() - member->since >= STEADY_SECONDS))
        member->failures = 0;
    else
        count_failure(crew, member);
}

static void tend(cli_crew *crew, cli_member *member)
{
    int status;
    const bool ended = member->stage != CLI_ABSENT && cli_has_ended(member->pid, &status);
    read_news(member);
    if (ended)
        bury(crew, member, status);
    if (crew->leaving || crew->failed || cli_now() < member->due)
        return;
    if (member->stage == CLI_ABSENT) {
        launch(crew, member);
    } else if (member->stage == CLI_LAUNCHED) {
        char what[64];
        snprintf(what, sizeof what, "ran for %g s (--start-timeout)", crew->start_timeout);
        fail_to_serve(crew, what);
        cli_kill_detached(member->pid);
        close_news(member);
        member->stage = CLI_ABSENT;
        count_failure(crew, member);
    }
}

/* The first goes alone, so that a program that is no worker runs once, and is told so once. */
static unsigned in_play(const cli_crew *crew)
{
    return crew->members[0].was_ready ? crew->count : 1;
}

void cli_crew_tend(cli_crew *crew)
{
    for (unsigned i = 0; i < in_play(crew); i++)
        tend(crew, &crew->members[i]);
}

void cli_crew_wait(cli_crew *crew, double deadline)
{
    size_t count = 0;
    crew->fds[count++] = (struct pollfd){.fd = crew->signals, .events = POLLIN};
    for (unsigned i = 0; i < in_play(crew); i++) {
        const cli_member *member = &crew->members[i];
        if (member->news >= 0)
            crew->fds[count++] = (struct pollfd){.fd = member->news, .events = POLLIN};
        if (member->stage <= CLI_LAUNCHED && !crew->leaving && member->due < deadline)
            deadline = member->due;
    }
    cli_poll_until(crew->fds, count, deadline);
}

unsigned cli_crew_count(const cli_crew *crew, cli_stage least)
{
    unsigned count = 0;
    for (unsigned i = 0; i < crew->count; i++)
        count += crew->members[i].stage >= least;
    return count;
}

bool cli_crew_is_gone(const cli_crew *crew)
{
    for (unsigned i = 0; i < crew->count; i++)
        if (crew->members[i].stage != CLI_ABSENT ||
            (!crew->leaving && crew->members[i].due != PLAIT_FOREVER))
            return false;
    return true;
}

void cli_crew_dismiss(cli_crew *crew, int signal)
{
    crew->leaving = true;
    for (unsigned i = 0; i < crew->count; i++) {
        cli_member *member = &crew->members[i];
        read_news(member);
        /* Until it is ready it has no work to finish, and SIGQUIT would dump core. */
        if (member->stage != CLI_ABSENT)
            kill(member->pid, member->stage == CLI_READY ? signal : SIGTERM);
    }
}

void cli_crew_see_off(cli_crew *crew, int signal)
{
    cli_crew_dismiss(crew, signal);
    const double deadline = cli_now() + LEAVING_SECONDS;
    bool from_terminal;
    for (cli_crew_tend(crew); !cli_crew_is_gone(crew) && cli_now() < deadline;
         cli_crew_tend(crew)) {
        cli_crew_wait(crew, deadline);
        if (cli_signals_next(crew->signals, &from_terminal) != 0)
            break;
    }
}

void cli_crew_stop(cli_crew *crew)
{
    cli_crew_see_off(crew, SIGQUIT);
    for (unsigned i = 0; i < crew->count; i++) {
        if (crew->members[i].stage != CLI_ABSENT)
            cli_kill_detached(crew->members[i].pid);
        close_news(&crew->members[i]);
        crew->members[i].stage = CLI_ABSENT;
    }
}
