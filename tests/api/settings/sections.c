/* [job "GLOB"] sections. */
#include "support/log.h"
#include "support/settings.h"

#include <unistd.h>

TestSuite(sections, .timeout = 120);

/* What an item saw. */
typedef struct seen {
    int64_t retries; /* lock.retries, which stands for any setting */
    pid_t pid;
} seen;

static int look(const plait_call *call)
{
    plait_value value = {0};
    const int code = plait_setting_get("lock.retries", &value);
    *(seen *)call->out = (seen){value.integer, getpid()};
    return code;
}
PLAIT_TASK(look);

static plait_job looking(const char *label, seen *out)
{
    return (plait_job){.fn = look, .count = 1, .out = out, .out_size = sizeof *out, .label = label};
}

static seen run(const char *label)
{
    seen out = {0};
    const plait_job job = looking(label, &out);
    assert_ok(plait_map(&job));
    return out;
}

/* Runs a job with the label in `arg`. */
static int look_inside(const plait_call *call)
{
    const plait_job inner = looking(call->arg, call->out);
    const int code = plait_map(&inner);
    ((seen *)call->out)->pid -= getpid();
    return code;
}
PLAIT_TASK(look_inside);

/* The pid is 0 if the inner job ran in its item's process. */
static seen run_inside(const char *outer, const char *inner)
{
    seen out = {0};
    plait_job job = looking(outer, &out);
    job.fn = look_inside;
    job.arg = inner;
    job.arg_size = strlen(inner) + 1;
    assert_ok(plait_map(&job));
    return out;
}

Test(sections, steer_the_jobs_whose_label_matches_and_no_others)
{
    assert_ok(use_config("[job \"res[ei]ze *\"]  # on processes\nbackend = fork\nlog = info\n"
                         "[lock]\nretries = 3\n"));
    log_capture();
    for (int round = 0; round < 2; round++) {
        cr_assert_neq(run("resize a/b.png").pid, getpid());
        cr_assert_eq(run("Resize 1").pid, getpid());
        cr_assert_eq(run("resize").pid, getpid());
        cr_assert_eq(run(NULL).retries, 3);
    }
    cr_assert_eq(log_count("runs on"), 2);
    cr_assert_eq(log_count("\"resize a/b.png\" of 1 items runs on fork"), 2);
    cr_assert_eq(log_count("test.conf:2 [job \"res[ei]ze *\"])"), 2, "%s", log_text());
    assert_setting("backend", "pthreads,fork", "default");
}

Test(sections, beat_the_environment_and_yield_to_a_scope)
{
    assert_ok(use_config("[job \"*\"]\nlock.retries = 1\n[job 'b*']\nlock.retries = 2\n"
                         "[plait]\nlock.retries = 3\n"));
    use_variable("PLAIT_LOCK_RETRIES", "4");
    cr_assert(run("a").retries == 1 && run("b").retries == 2 && run(NULL).retries == 4);
    PLAIT_SCOPE("lock.retries?=5");
    cr_assert_eq(run("b").retries, 2);
    PLAIT_SCOPE("lock.retries=6");
    PLAIT_SCOPE("workers=2");
    cr_assert_eq(run("b").retries, 6);
    cr_assert_eq(run_inside("a", "b").retries, 6);
}

Test(sections, hold_inside_every_kind_of_worker)
{
    assert_ok(use_config("[job \"outer\"]\nlock.retries = 1\n[job \"inner\"]\nlock.retries = 2\n"));
    const char *const scopes[] = {"backend=serial", "backend=pthreads", "backend=fork",
                                  "backend=fork fork.warm=true"};
    for (size_t i = 0; i < COUNT(scopes); i++) {
        PLAIT_SCOPE(scopes[i]);
        cr_assert_eq(run("outer").retries, 1, "%s", scopes[i]);
        cr_assert_eq(run_inside("outer", "inner").retries, 2, "%s", scopes[i]);
        cr_assert_eq(run_inside("outer", "other").retries, 1, "%s", scopes[i]);
        cr_assert_eq(run_inside(NULL, "inner").retries, 2, "%s", scopes[i]);
    }
}

Test(sections, an_inner_job_stays_inline_unless_a_section_of_its_own_places_it)
{
    assert_ok(use_config("[job \"*\"]\nbackend = fork\n[job \"both *\"]\nworkers = 2\n"
                         "[job \"own\"]\nbackend = fork\n[job \"tuned\"]\nlock.retries = 2\n"));
    cr_assert_eq(run_inside(NULL, "any").pid, 0);
    cr_assert_eq(run_inside(NULL, "tuned").pid, 0);
    cr_assert_eq(run_inside("both 1", "both 2").pid, 0);
    cr_assert_neq(run_inside(NULL, "own").pid, 0);
}

static int wait_for_all(const plait_call *call)
{
    atomic_uint *arrived = (atomic_uint *)call->arg;
    test_signal(arrived);
    return !test_await(arrived, 5);
}

Test(sections, hold_for_submitted_work)
{
    use_variable("PLAIT_WORKERS", "1");
    assert_ok(use_config("[job \"far\"]\nbackend = fork\n[job \"wide\"]\nworkers = 5\n"));
    seen out = {0};
    plait_future *futures[6];
    const plait_job far = looking("far", &out);
    assert_ok(plait_map_start(&futures[5], &far));
    static atomic_uint arrived;
    const plait_job wide = {.fn = wait_for_all, .arg = &arrived, .label = "wide"};
    for (size_t i = 0; i < 5; i++)
        assert_ok(plait_submit(&futures[i], &wide));
    assert_ok(plait_future_wait_all(futures, COUNT(futures), PLAIT_FOREVER));
    for (size_t i = 0; i < COUNT(futures); i++) {
        assert_ok(plait_future_get(futures[i], NULL));
        plait_future_free(futures[i]);
    }
    cr_assert(out.pid != 0 && out.pid != getpid());
}

static void run_another(const plait_progress *progress, void *context)
{
    (void)progress;
    *(seen *)context = run(NULL);
}

Test(sections, do_not_reach_a_job_that_a_callback_starts)
{
    assert_ok(use_config("[job \"far\"]\nbackend = fork\n"));
    seen out = {0};
    seen another = {0};
    plait_job job = looking("far", &out);
    job.on_progress = run_another;
    job.context = &another;
    assert_ok(plait_map(&job));
    cr_assert(out.pid != getpid() && another.pid == getpid());
}

Test(sections, a_bad_value_fails_only_the_jobs_that_get_it)
{
    assert_ok(use_config("[job \"a\"]\nworkers = many\n[job \"b\"]\nbackend = frok\n"));
    seen out;
    plait_job job = looking("a", &out);
    assert_code(plait_map(&job), PLAIT_ECONFIG);
    assert_message("test.conf:2 [job \"a\"]");
    job.label = "b";
    assert_code(plait_map(&job), PLAIT_EBACKEND);
    assert_message("frok");
    PLAIT_SCOPE("backend?=fork");
    cr_assert_neq(run("c").pid, getpid());
}

Test(sections, a_malformed_one_is_refused)
{
    const char *const bad[] = {"[job a]", "[job \"a]", "[job \"a\"", "[job \"a\" \"b\"]",
                               "[job \"a\"] b"};
    for (size_t i = 0; i < COUNT(bad); i++) {
        assert_code(use_config(bad[i]), PLAIT_ECONFIG);
        assert_message("test.conf:1: expected [job \"GLOB\"]");
    }
    assert_code(use_config("[job \"\"]"), PLAIT_ECONFIG);
    assert_code(use_config(format("[job \"%0256d\"]", 0)), PLAIT_ECONFIG);
    assert_message("255 bytes");
    assert_ok(use_config("[job]\nworkers = many\n")); /* the section of a plugin of that name */
}
