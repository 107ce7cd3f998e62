/* The program's signals, streams and children stay its own. */
#include "support/scripted.h"

#include <plait/plugin.h>

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

FORK_SUITE(host);

static plait_cancel *token;
static int output[2];

static void handle(int signal, void (*handler)(int))
{
    sigaction(signal, &(struct sigaction){.sa_handler = handler}, NULL);
}

static void count_event(int signal)
{
    (void)signal;
    test_signal(&board->events);
}

static void count_and_cancel(int signal)
{
    count_event(signal);
    plait_cancel_trigger(token);
}

static void cancel_once_both_wait(const plait_progress *progress, void *context)
{
    (void)progress, (void)context;
    if (board->waiting == 2)
        plait_cancel_trigger(token);
}

static scripted_map *two_that(deed what)
{
    scripted_map *run = scripted_of(2);
    run->deeds[0] = run->deeds[1] = what;
    return run;
}

static int raise_term(const plait_call *call)
{
    (void)call;
    return raise(SIGTERM);
}

Test(host, its_handlers_never_run_in_a_worker)
{
    handle(SIGTERM, count_event);
    assert_ok(plait_cancel_new(&token));
    scripted_map *run = two_that(HANG);
    run->job.cancel = token;
    run->job.on_progress = cancel_once_both_wait;
    assert_code(plait_map(&run->job), PLAIT_ECANCELLED);
    cr_assert_not(has_children());
    plait_cancel_free(token);

    assert_code(plait_map(&(plait_job){.fn = raise_term, .count = 1}), PLAIT_ECRASHED);
    cr_assert_eq(plait_last_error()->signal, SIGTERM);
    cr_assert_eq(board->events, 0);
}

static void count_exit(void)
{
    board->events++;
}

Test(host, its_exit_handlers_never_run_in_a_worker)
{
    cr_assert(scripted_passes(2));
    atexit(count_exit);
    assert_code(plait_map(&two_that(CALL_EXIT)->job), PLAIT_ECRASHED);
    cr_assert(scripted_passes(2));
    cr_assert_eq(board->events, 0);
}

static bool hang_in_own_group(void)
{
    setpgid(0, 0);
    signal(SIGINT, SIG_DFL);
    return plait_map(&two_that(HANG_DEAF)->job) == PLAIT_OK;
}

static bool idle_with_warm_workers(void)
{
    PLAIT_SCOPE("fork.warm=yes fork.idle=never schedule=static");
    setpgid(0, 0);
    if (!scripted_passes(2))
        return false;
    test_signal(&board->waiting);
    test_signal(&board->waiting);
    return test_await(&board->go, 1);
}

static void assert_workers_die_with(bool (*body)(void), int signal, bool whole_group)
{
    cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    const pid_t host = host_start(body);
    cr_assert(test_await(&board->waiting, 2));
    kill(whole_group ? -host : host, signal);
    cr_assert_eq(wait_status(host), signal);
    cr_assert_eq(wait_status(board->pids[0]), SIGKILL);
    cr_assert_eq(wait_status(board->pids[1]), SIGKILL);
}

Test(host, busy_workers_die_with_it)
{
    assert_workers_die_with(hang_in_own_group, SIGKILL, false);
}

Test(host, idle_workers_die_with_it)
{
    assert_workers_die_with(idle_with_warm_workers, SIGKILL, false);
}

Test(host, one_ctrl_c_ends_everything)
{
    assert_workers_die_with(hang_in_own_group, SIGINT, true);
}

static bool cancel_on_interrupt(void)
{
    setpgid(0, 0);
    plait_cancel_new(&token);
    handle(SIGINT, count_and_cancel);
    scripted_map *run = two_that(HANG);
    run->job.cancel = token;
    return plait_map(&run->job) == PLAIT_ECANCELLED && !has_children();
}

static bool carry_on_after_interrupt(void)
{
    setpgid(0, 0);
    handle(SIGINT, count_event);
    return plait_map(&two_that(WAIT_FOR_GO)->job) == PLAIT_OK;
}

static void assert_passes_with_ctrl_c(bool (*body)(void))
{
    const pid_t host = host_start(body);
    cr_assert(test_await(&board->waiting, 2));
    kill(-host, SIGINT);
    cr_assert(test_await(&board->events, 1));
    test_signal(&board->go);
    cr_assert_eq(wait_status(host), 0);
    cr_assert_eq(board->events, 1);
}

Test(host, its_ctrl_c_handler_can_cancel)
{
    assert_passes_with_ctrl_c(cancel_on_interrupt);
}

Test(host, its_ctrl_c_handler_can_let_the_map_finish)
{
    assert_passes_with_ctrl_c(carry_on_after_interrupt);
}

static int print(const plait_call *call)
{
    printf("<item %zu>%s", call->index, call->index % 2 == 0 ? "\n" : "");
    if (call->index == 20)
        abort();
    if (call->index == 31)
        exit(0);
    return 0;
}
PLAIT_TASK(print);

static bool print_around_maps(void)
{
    dup2(output[1], STDOUT_FILENO);
    FILE *other = fdopen(output[1], "w");
    fputs("<other>", other);
    printf("<before>");
    plait_map(&(plait_job){.fn = print, .count = 15});
    PLAIT_SCOPE("fork.warm=yes");
    plait_map(&(plait_job){.fn = print, .first_index = 15, .count = 10, .keep_going = 1});
    plait_map(&(plait_job){.fn = print, .first_index = 31, .count = 9, .keep_going = 1});
    printf("<after>");
    return fflush(stdout) == 0 && fclose(other) == 0;
}

static const char *only_place(const char *text, const char *part)
{
    const char *place = strstr(text, part);
    cr_assert(place != NULL && strstr(place + 1, part) == NULL, "%s in: %s", part, text);
    return place;
}

Test(host, text_reaches_a_pipe_exactly_once)
{
    cr_assert_eq(pipe(output), 0);
    assert_host_passes(print_around_maps);
    char text[4096] = "";
    cr_assert_gt(read(output[0], text, sizeof text - 1), 0);
    only_place(text, "<other>");
    for (size_t i = 0; i < 40; i = i == 24 ? 31 : i + 1) {
        char item[32];
        snprintf(item, sizeof item, "<item %zu>", i);
        cr_assert_lt(only_place(text, "<before>"), only_place(text, item));
        cr_assert_lt(only_place(text, item), only_place(text, "<after>"));
    }
}

static void *read_forever(void *stream)
{
    char line[8];
    flockfile(stream);
    test_signal(&board->events);
    return fgets(line, sizeof line, stream);
}

static bool map_while_a_thread_reads(void)
{
    pthread_t reader;
    return pipe(output) == 0 &&
           pthread_create(&reader, NULL, read_forever, fdopen(output[0], "r")) == 0 &&
           test_await(&board->events, 1) && scripted_passes(10) &&
           plait_map(&two_that(CALL_EXIT)->job) == PLAIT_ECRASHED &&
           plait_last_error()->value == ITEM_EXIT_STATUS;
}

Test(host, a_thread_may_be_blocked_in_stdio)
{
    assert_host_passes(map_while_a_thread_reads);
}

static int see_closed_streams(const plait_call *call)
{
    (void)call;
    return fcntl(0, F_GETFD) >= 0 || fcntl(1, F_GETFD) >= 0 || fcntl(2, F_GETFD) >= 0;
}

static bool map_without_standard_streams(void)
{
    for (int fd = 0; fd < 3; fd++)
        close(fd);
    return plait_map(&(plait_job){.fn = see_closed_streams, .count = 8}) == PLAIT_OK;
}

Test(host, its_standard_streams_may_be_closed)
{
    assert_host_passes(map_without_standard_streams);
}

static bool survives_deaths(void)
{
    scripted_map *run = scripted_of(100);
    run->deeds[10] = FAULT;
    run->deeds[20] = KILL_SELF;
    run->deeds[30] = VANISH;
    run->job.keep_going = 1;
    return plait_map(&run->job) == PLAIT_ECRASHED && plait_last_error()->signal == SIGSEGV &&
           run->status[20] == PLAIT_ECRASHED && scripted_good(run) == 97 && !has_children();
}

static void reap_all(int signal)
{
    (void)signal;
    const int saved = errno;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    errno = saved;
}

static bool survives_any_disposition(void)
{
    void (*const dispositions[])(int) = {SIG_DFL, SIG_IGN, reap_all};
    for (size_t i = 0; i < 3; i++) {
        signal(SIGCHLD, dispositions[i]);
        if (!survives_deaths() || signal(SIGCHLD, SIG_DFL) != dispositions[i])
            return false;
    }
    return true;
}

Test(host, it_may_ignore_or_reap_children)
{
    cr_assert(survives_any_disposition(), "%s", plait_last_error()->message);
}

static bool survives_without_pidfds(void)
{
    return forbid_call(SYS_pidfd_open, ENOSYS) && survives_any_disposition();
}

Test(host, its_kernel_may_lack_process_descriptors)
{
    assert_host_passes(survives_without_pidfds);
}

static bool fail_at_once(void)
{
    return false;
}

Test(host, its_own_children_are_left_for_it)
{
    const pid_t child = host_start(fail_at_once);
    siginfo_t info;
    cr_assert_eq(waitid(P_PID, child, &info, WEXITED | WNOWAIT), 0);
    cr_assert(scripted_passes(10));
    assert_code(plait_map(&two_that(ABORT)->job), PLAIT_ECRASHED);
    cr_assert_eq(wait_status(child), W_EXITCODE(1, 0));
}

Test(host, it_may_block_every_signal)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool survived = survives_deaths();
    pthread_sigmask(SIG_SETMASK, &before, &all);
    cr_assert(survived);
    cr_assert(sigismember(&all, SIGCHLD) && sigismember(&all, SIGSEGV));
}

static int count_cpus(const plait_call *call)
{
    cpu_set_t cpus;
    const int failed = sched_getaffinity(0, sizeof cpus, &cpus);
    *(int *)call->out = CPU_COUNT(&cpus);
    return failed;
}

static void ignore_plugin(const plait_plugin_info *info, void *context)
{
    (void)info, (void)context;
}

Test(host, openmp_binding_takes_no_cpu_from_other_backends)
{
    int all = 0;
    count_cpus(&(plait_call){.out = &all});
    setenv("OMP_PROC_BIND", "true", 1);
    assert_ok(plait_plugins_list(NULL, ignore_plugin, NULL));
    for (int round = 0; round < 2; round++) {
        EACH_BACKEND(name, test_backends, "schedule=static")
        {
            int cpus[2] = {0};
            assert_ok(plait_map(
                &(plait_job){.fn = count_cpus, .count = 2, .out = cpus, .out_size = sizeof *cpus}));
            cr_assert(strcmp(name, "openmp") == 0 || (cpus[0] == all && cpus[1] == all), "%s",
                      name);
        }
    }
}
