/* The choice of a backend. */
#include "support/items.h"

#include <pthread.h>

Test(choice, the_first_backend_that_meets_the_needs_runs_and_the_log_says_so)
{
    PLAIT_SCOPE("log=info workers=3 schedule=static");
    plait_job job = triple_job(11);
    job.label = "rows";
    log_capture();
    assert_ok(plait_map(&job));
    cr_assert(strstr(log_text(), "map \"rows\" of 11 items runs on pthreads, the first of "
                                 "\"pthreads,fork\" (from default) that meets its needs, with 3 "
                                 "workers, slices 4 4 3\nmap \"rows\" finished in "),
              "%s", log_text());
    job.needs = PLAIT_NEED_ISOLATION;
    log_capture();
    assert_ok(plait_map(&job));
    cr_assert(strstr(log_text(), "runs on fork"), "%s", log_text());
    assert_tripled(&job);
}

Test(choice, the_log_is_silent_by_default)
{
    const plait_job job = triple_job(11);
    log_capture();
    assert_ok(plait_map(&job));
    cr_assert_str_empty(log_text());
}

Test(choice, a_need_that_none_meets_is_named)
{
    plait_job job = triple_job(2);
    job.needs = PLAIT_NEED_SHARED_MEMORY;
    job.timeout = 5;
    assert_code(plait_map(&job), PLAIT_EUNSUPPORTED);
    assert_message("pthreads lacks the isolation that a timeout needs; fork lacks shared memory");
}

Test(choice, a_missing_backend_is_never_skipped)
{
    const char *const lists[] = {"frok,serial", "serial,frok", "flock", NULL};
    EACH_BACKEND(list, lists, "")
    {
        assert_code(plait_map(&(plait_job){.fn = do_nothing}), PLAIT_EBACKEND);
        assert_message(list[1] == 'l' ? "cannot run maps" : "\"frok\"");
    }
}

Test(choice, no_items_start_nothing)
{
    EACH_BACKEND(backend, test_backends, "workers=4")
    {
        const size_t threads = test_thread_count();
        assert_ok(plait_map(&(plait_job){.fn = do_nothing}));
        cr_assert_eq(test_thread_count(), threads, "%s", backend);
    }
}

Test(choice, local_workers_share_a_directory)
{
    EACH_BACKEND(backend, test_backends, "workers=3")
    {
        int shared = 0;
        assert_ok(plait_workers_share(test_directory(), &shared));
        cr_assert_eq(shared, 1, "%s", backend);
        assert_code(plait_workers_share("/nonexistent", &shared), PLAIT_ESYSTEM);
        assert_message("/nonexistent");
    }
}
