/* What a second run takes from the journal, and what it must not. */
#include "jobs.h"

#include "support/children.h"
#include "support/items.h"

#include <fenv.h>

/* How many items run again with one of them. */
static size_t unit_of(shape kind)
{
    return kind == BATCHED || kind == BATCHED_STREAM ? 7 : 1;
}

/* The calls of a stream with an automatic batch hold what happens to be ready. */
static void assert_reran(shape kind, size_t ran, size_t items)
{
    cr_assert(ran >= items * unit_of(kind) &&
                  ran <= items * (kind == AUTO_STREAM ? 64 : unit_of(kind)),
              "shape %d ran %zu items for %zu", kind, ran, items);
}

Test(resume, any_backend_takes_up_what_any_other_recorded)
{
    for (shape kind = 0; kind < SHAPES; kind++) {
        EACH_BACKEND(first, test_backends, "workers=3")
        {
            use_journal(format("%d-%s", kind, first));
            trial *job = trial_new(kind, 1500);
            job->first_index = 1000;
            failing_item = 701;
            assert_code(trial_run(job), PLAIT_EFAILED);
            failing_item = 0;
            size_t missing = 1;
            EACH_BACKEND(second, test_backends, "workers=2 schedule=static")
            {
                assert_reran(kind, trial_check(job), missing);
                missing = 0;
            }
            plait_pop();
        }
    }
}

Test(resume, only_changed_and_new_items_run)
{
    for (shape kind = 0; kind < SHAPES; kind++) {
        EACH_BACKEND(name, test_backends, "workers=2")
        {
            use_journal(format("%d-%s", kind, name));
            trial *job = trial_new(kind, 700);
            cr_assert_eq(trial_check(job), 700);
            job->in[0]++;
            job->in[350]++;
            job->in[699]++;
            assert_reran(kind, trial_check(job), 3);
            job->count = 1400;
            const size_t ran = trial_check(job);
            cr_assert(ran >= 700 && ran < 700 + (kind == AUTO_STREAM ? 64 : 1), "%zu", ran);
            cr_assert_eq(trial_check(trial_new(kind, 700)), 0, "the first input is still known");
            plait_pop();
        }
    }
}

Test(resume, another_arg_seed_index_batch_or_rounding_mode_runs_afresh)
{
    use_journal("j");
    trial *job = trial_new(PLAIN, 50);
    memset(job->in, 0, sizeof job->in);
    cr_assert_eq(trial_check(job), 50);
    job->arg++;
    cr_assert_eq(trial_check(job), 50);
    job->seed++;
    cr_assert_eq(trial_check(job), 50);
    job->first_index = 10;
    cr_assert_eq(trial_check(job), 10);
    job->shape = BATCHED;
    cr_assert_eq(trial_check(job), 50);
    job->first_index++;
    cr_assert_eq(trial_check(job), 50);
    job->shape = REDUCTION;
    cr_assert_eq(trial_check(job), 50);
    fesetround(FE_UPWARD);
    cr_assert_eq(trial_check(job), 50);
}

Test(resume, another_task_runs_afresh)
{
    use_journal("j");
    plait_job job = triple_job(10);
    assert_ok(plait_map(&job));
    trial *other = trial_new(PLAIN, 10);
    cr_assert_eq(trial_check(other), 10);
}

Test(resume, a_stream_that_pauses_elsewhere_is_taken_up)
{
    use_journal("j");
    trial *job = trial_new(AUTO_STREAM, 1100);
    job->pause_every = 101;
    cr_assert_eq(trial_check(job), 1100);
    job->pause_every = 77;
    cr_assert_eq(trial_check(job), 0);
}

Test(resume, a_result_that_may_be_cut_short_is_not_recorded)
{
    for (shape kind = 0; kind < SHAPES; kind++) {
        EACH_BACKEND(name, test_backends, "workers=2")
        {
            use_journal(format("%d-%s", kind, name));
            trial *job = trial_new(kind, 400);
            assert_ok(plait_cancel_new(&job->cancel));
            cancelling_item = 300;
            assert_code(trial_run(job), PLAIT_ECANCELLED);
            cancelling_item = 0;
            plait_cancel_free(job->cancel);
            job->cancel = NULL;
            cr_assert_gt(trial_check(job), 0);
            plait_pop();
        }
    }
}

Test(resume, a_sink_learns_what_was_recalled_and_what_it_had_before)
{
    EACH_BACKEND(name, test_backends, "workers=2")
    {
        for (shape kind = STREAM; kind < SHAPES; kind++) {
            use_journal(format("%d-%s", kind, name));
            trial *job = trial_new(kind, 210);
            job->sink_stops = 71;
            assert_code(trial_run(job), PLAIT_EFAILED);
            cr_assert_eq(job->recalled + job->delivered, 0);
            job->sink_stops = 0;
            const size_t ran = trial_check(job);
            cr_assert_eq(job->delivered, 70);
            cr_assert_gt(job->recalled, 70, "the refused item was recorded, and not delivered");
            cr_assert_eq(job->recalled, 210 - ran);
            cr_assert_eq(trial_check(job), 0);
            cr_assert_eq(job->delivered, 210);
            plait_pop();
        }
    }
}

Test(resume, progress_counts_recalled_items_as_done)
{
    with_progress = true;
    EACH_BACKEND(name, test_backends, "workers=2")
    {
        use_journal(name);
        cr_assert_eq(trial_check(trial_new(PLAIN, 60)), 60);
        trial *job = trial_new(PLAIN, 100);
        cr_assert_eq(trial_check(job), 40);
        cr_assert_eq(job->progress.done, 100);
        cr_assert_eq(job->progress.recalled, 60);
        plait_pop();
    }
}

/* Each round's input differs from the last one's, but for some items that stay the same. */
static size_t run_rounds(unsigned rounds, size_t changed)
{
    size_t ran = 0;
    for (unsigned round = 0; round < rounds; round++) {
        trial *job = trial_new(PLAIN, 30);
        for (size_t i = 0; i < job->count; i++)
            job->in[i] += i % 10 == 7 ? 0 : round * 1000 + (i == changed);
        ran += trial_check(job);
    }
    return ran;
}

static int run_rounds_again(void *changed)
{
    return (int)run_rounds(100, *(size_t *)changed);
}

Test(resume, a_loop_of_jobs_that_differ_in_their_input_is_taken_up)
{
    use_journal("j");
    cr_assert_geq(run_rounds(100, SIZE_MAX), 100 * 27);
    cr_assert_eq(in_child(run_rounds_again, &(size_t){SIZE_MAX}), 0);
    cr_assert_eq(in_child(run_rounds_again, &(size_t){15}), 100);
    cr_assert_eq(run_rounds(100, 15), 0, "the child's file is read too");
}

static int square(const plait_call *call)
{
    board->events++;
    *(size_t *)call->out = *(const size_t *)call->in * *(const size_t *)call->in;
    return 0;
}
PLAIT_TASK(square);

static int submit_squares(void *unused)
{
    (void)unused;
    plait_future *futures[300];
    for (size_t i = 0; i < 300; i++)
        OK(plait_submit(
            &futures[i],
            &(plait_job){.fn = square, .in = &i, .in_size = sizeof i, .out_size = sizeof i}));
    for (size_t i = 0; i < 300; i++) {
        plait_bytes value;
        OK(plait_future_get(futures[i], &value));
        CHECK(*(const size_t *)value.data == i * i);
        plait_future_free(futures[i]);
    }
    return 0;
}

Test(resume, submitted_calls_are_taken_up)
{
    board_open(NULL);
    use_journal("j");
    for (unsigned run = 0; run < 2; run++) {
        cr_assert_eq(in_child(submit_squares, NULL), 0);
        cr_assert_eq(board->events, 300);
    }
}

static int no_task(const plait_call *call)
{
    (void)call;
    board->events++;
    return 0;
}

Test(resume, a_job_that_cannot_be_journalled_warns_once_and_runs)
{
    board_open(NULL);
    use_journal("j");
    log_capture();
    size_t number = 0;
    const plait_job task = {.fn = square,
                            .count = 1,
                            .in = &number,
                            .in_size = sizeof number,
                            .out = &number,
                            .out_size = sizeof number};
    plait_job jobs[] = {{.fn = no_task, .count = 1, .label = "rows"}, task, task};
    jobs[1].arg = "a pointer";
    jobs[2].needs = PLAIT_NEED_SHARED_MEMORY;
    for (size_t i = 0; i < 6; i++)
        assert_ok(plait_map(&jobs[i % 3]));
    cr_assert_eq(board->events, 6);
    cr_assert_eq(log_count("cannot be resumed"), 3, "%s", log_text());
    assert_contains(log_text(), "the map \"rows\" runs without the journal");
    assert_contains(log_text(), "PLAIT_TASK");
    assert_contains(log_text(), "`arg_size`");
    assert_contains(log_text(), "PLAIT_NEED_SHARED_MEMORY");
    cr_assert(!exists("j"));
}

static int nest(const plait_call *call)
{
    (void)call;
    return plait_map(&(plait_job){.fn = no_task, .count = 3});
}
PLAIT_TASK(nest);

Test(resume, a_job_inside_an_item_is_part_of_that_item)
{
    board_open(NULL);
    use_journal("j");
    log_capture();
    for (unsigned run = 0; run < 2; run++)
        assert_ok(plait_map(&(plait_job){.fn = nest, .count = 5}));
    cr_assert_eq(board->events, 15);
    cr_assert_str_empty(log_text());
}
