#include "support/settings.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

TestSuite(log, .init = register_demo, .timeout = 120);

static void collect(plait_log_level level, const char *message, void *context)
{
    const char **lines = context;
    *lines = format("%s%d %s\n", *lines, (int)level, message);
    demo_host->log(PLAIT_LOG_ERROR, "from the sink");
}

static void log_each_level(void)
{
    for (int level = PLAIT_LOG_OFF; level <= PLAIT_LOG_DEBUG; level++)
        demo_host->log((plait_log_level)level, "at %d", level);
}

Test(log, it_is_silent_until_a_level_is_set)
{
    const char *lines = "";
    plait_log_set_sink(collect, &lines);
    log_each_level();
    cr_assert_str_eq(lines, "");
    PLAIT_SCOPE("log=warning");
    log_each_level();
    cr_assert_str_eq(lines, "1 at 1\n2 at 2\n");
}

/* Makes standard error a pipe, and returns its other end. */
static int catch_stderr(void)
{
    int ends[2];
    cr_assert(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[1]) == 0);
    return ends[0];
}

Test(log, the_default_sink_writes_one_escaped_line)
{
    char said[128] = {0};
    const int reader = catch_stderr();
    plait_log_set_sink(collect, NULL);
    plait_log_set_sink(NULL, NULL);
    PLAIT_SCOPE("log=info");
    demo_host->log(PLAIT_LOG_INFO, "%s", "a\nb\033[0m");
    cr_assert_gt(read(reader, said, sizeof said - 1), 0);
    cr_assert_str_eq(said, format("plait[%ld]: info: a\\x0ab\\x1b[0m\n", (long)getpid()));
}

Test(log, a_reader_that_has_gone_does_no_harm)
{
    signal(SIGPIPE, SIG_DFL);
    close(catch_stderr());
    PLAIT_SCOPE("log=info");
    errno = EDOM;
    demo_host->log(PLAIT_LOG_INFO, "unheard");
    cr_assert_eq(errno, EDOM);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    cr_assert_not(sigismember(&blocked, SIGPIPE));
}

static int do_nothing(const plait_call *call)
{
    (void)call;
    return 0;
}

Test(log, json_lines_keep_labels_and_messages_as_text)
{
    char said[1024] = {0};
    const int reader = catch_stderr();
    PLAIT_SCOPE("log=info log_format=json backend=serial");
    demo_host->log(PLAIT_LOG_WARNING, "%s", "a\n\"b\"\033\xff");
    cr_assert_gt(read(reader, said, sizeof said - 1), 0);
    char *rest;
    cr_assert(strncmp(said, "{\"time\":", 8) == 0, "%s", said);
    cr_assert_float_eq(strtod(said + 8, &rest), test_clock(CLOCK_REALTIME), 120);
    cr_assert_str_eq(rest, format(",\"level\":\"warning\",\"pid\":%ld,\"message\":"
                                  "\"a\\u000a\\\"b\\\"\\u001b\\ufffd\"}\n",
                                  (long)getpid()));

    assert_ok(plait_map(&(plait_job){.fn = do_nothing, .count = 1, .label = "\",\"x\":\""}));
    cr_assert_gt(read(reader, said, sizeof said - 1), 0);
    cr_assert(strstr(said, "\"label\":\"\\\",\\\"x\\\":\\\"\",\"backend\":\"serial\",\"message\":"),
              "%s", said);
}
