#include "api/keeper/suite.h"

#include "common/process.h"

#include <plait/plugin.h>

#define BOARD_VARIABLE "TEST_KEEPER_BOARD"

const char *const keeper_kinds[] = {"backend=fork fork.warm=true", "backend=exec", "backend=shell",
                                    "backend=fork", NULL};
int keeper_out[MOST_ITEMS];

static const plait_host *host;

static int hosts(plait_roster *roster)
{
    plait_value names;
    plait_value workers;
    OK(host->setting("shell.hosts", &names));
    OK(host->setting("shell.workers", &workers));
    char *list = strdupa(names.text);
    for (const char *name; (name = strsep(&list, " ")) != NULL;)
        OK(roster->add(roster, name, (unsigned)workers.integer));
    return PLAIT_OK;
}

static int start(plait_launch *launch)
{
    static const char script[] = "export HOST=\"${0##*/}\"; echo $$ >\"$0.pid\"; "
                                 "[ ! -e \"$0\" ] || . \"$0\"; exec \"$@\"";
    return launch->run(launch,
                       (const char *[]){"sh", "-c", script, scratch_path(launch->host), NULL},
                       launch->command);
}

static const plait_plugin *init(const plait_host *given)
{
    static const plait_setting settings[] = {
        {"hosts", PLAIT_SETTING_TEXT, 0, "one", "Its hosts", NULL},
        {"workers", PLAIT_SETTING_INTEGER, 0, "2", "The workers of each", NULL},
        {0}};
    static const plait_launcher launcher = {
        .size = sizeof launcher, .start = start, .hosts = hosts};
    static const plait_plugin plugin = {
        .size = sizeof plugin, .name = "shell", .settings = settings, .launcher = &launcher};
    host = given;
    return &plugin;
}

void keeper_setup(void)
{
    /* With it, Criterion would take a worker for one of its own children. */
    unsetenv("BXFI_MAP");
    CHECK(setenv(BOARD_VARIABLE, scratch_path("board"), 1) == 0);
    board_open(getenv(BOARD_VARIABLE));
    OK(plait_plugin_register(init));
    test_push("workers=2 log=warning");
    log_capture();
}

pid_t agent_of(const char *host_name)
{
    return (pid_t)strtol(read_file(format("%s.pid", host_name)), NULL, 10);
}

plait_job keeper_job(plait_fn *fn, size_t count)
{
    memset(board, 0, sizeof *board);
    memset(keeper_out, 0, sizeof keeper_out);
    return (plait_job){.fn = fn, .count = count, .out = keeper_out, .out_size = sizeof *keeper_out};
}

int tell_pid(const plait_call *call)
{
    board->pids[call->index] = *(int *)call->out = getpid();
    board->runs[call->index]++;
    return 0;
}
PLAIT_TASK(tell_pid);

int wait_for_go(const plait_call *call)
{
    tell_pid(call);
    test_signal(&board->waiting);
    return !test_await(&board->go, 1);
}
PLAIT_TASK(wait_for_go);

bool is_alive(pid_t pid)
{
    const char state = pl_process_state(pid);
    return state != '\0' && state != 'Z';
}

int main(int argc, char **argv)
{
    if (plait_is_worker()) {
        /* A program that goes its own way instead. */
        if (getenv("TEST_KEEPER_EXIT") != NULL)
            return 3;
        if (getenv("TEST_KEEPER_HANG") != NULL)
            pause();
        board_open(getenv(BOARD_VARIABLE));
        if (getenv("TEST_KEEPER_MAP") != NULL) {
            const plait_job job = keeper_job(tell_pid, 1);
            PLAIT_SCOPE("backend=exec");
            _exit(plait_map(&job) == PLAIT_ESTATE ? 4 : 5);
        }
        return plait_serve();
    }
    struct criterion_test_set *tests = criterion_initialize();
    criterion_options.jobs = 8; /* they mostly wait for a last resort */
    const int failed = criterion_handle_args(argc, argv, true) && !criterion_run_all_tests(tests);
    criterion_finalize(tests);
    return failed;
}
