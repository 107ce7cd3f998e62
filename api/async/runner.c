/* A runner is work with a thread of its own, whose error can come before its end. */
#include "async/queue.h"
#include "async/work.h"
#include "base/error.h"
#include "base/global.h"
#include "common/thread.h"
#include "settings/log.h"

#include <plait/runner.h>

struct plait_runner {
    plait_future future;
    bool started;
    plait_run_fn *fn;
    void *context;
    void *value; /* the function's own until the end */
    const plait_error *error;
};

typedef struct status {
    bool started;
    bool ended;
    const plait_error *error;
} status;

static void destroy(plait_future *future)
{
    plait_error_free(((plait_runner *)future)->error);
}

static void call_function(plait_future *future, struct pl_single *latest, pl_outcome *outcome);

static const pl_work_type runners = {.kind = PL_RUNNER, .run = call_function, .destroy = destroy};

int plait_runner_new(plait_runner **runner)
{
    if (runner == NULL)
        return pl_fail_null(__func__);
    static const pl_origin unstarted = {.type = &runners};
    plait_runner *made = *runner = pl_future_new(&unstarted, 1, 0, sizeof *made);
    if (made == NULL)
        return pl_fail_memory();
    *made = (plait_runner){.future = made->future};
    return PLAIT_OK;
}

void plait_runner_free(plait_runner *runner)
{
    plait_future_free((plait_future *)runner);
}

static status status_of(plait_runner *runner)
{
    pl_async_lock();
    status now = {.started = runner->started};
    now.ended = now.started && pl_future_ended(&runner->future);
    if (now.ended && runner->error == NULL)
        runner->error = pl_future_error(&runner->future);
    now.error = runner->error;
    pl_async_unlock();
    return now;
}

static void call_function(plait_future *future, struct pl_single *latest, pl_outcome *outcome)
{
    (void)latest;
    plait_runner *runner = (plait_runner *)future;
    const uint64_t mark = pl_error_mark();
    const int returned = runner->fn(runner, &runner->value, runner->context);
    if (returned == 0)
        return;
    const plait_error *error = pl_error_of_callback(mark, returned, "the runner's function");
    if (status_of(runner).error != NULL)
        pl_log(PLAIT_LOG_ERROR, "%s", error->message);
    outcome->error = error;
}

static void finish(plait_future *future, pl_outcome outcome)
{
    pl_async_lock();
    if (pl_future_ended(future))
        pl_outcome_free(&outcome); /* in the child of a function that forked */
    else
        pl_future_end(future, &outcome);
    pl_dispatch_and_unlock();
    plait_future_free(future);
}

static void *thread_body(void *future)
{
    pl_outcome outcome;
    pl_work_prepare(finish, NULL);
    pl_work_run(future, NULL, &outcome);
    finish(future, outcome);
    return NULL;
}

/* Under the lock. Not a reused thread, since the function may change whatever a thread has. */
static int spawn(plait_runner *runner)
{
    plait_future *future = &runner->future;
    pthread_t thread;
    const int number =
        pl_thread_spawn(&thread, (size_t)future->origin->scope->core[PL_SET_STACK_SIZE].integer,
                        thread_body, future);
    if (number != 0)
        return pl_fail_errno(number, "cannot start a runner's thread");
    pthread_detach(thread);
    pl_future_keep(future);
    return PLAIT_OK;
}

int plait_runner_run(plait_runner *runner, plait_run_fn *fn, void *context)
{
    if (runner == NULL || fn == NULL)
        return pl_fail_null(__func__);
    /* Loading the settings takes a lock that must be taken before ours. */
    const pl_origin *origin = pl_origin_take(&runners, NULL);
    if (origin == NULL)
        return plait_last_error()->code;
    pl_async_lock();
    if (runner->started) {
        pl_async_unlock();
        pl_origin_free(origin);
        return pl_fail(PLAIT_ESTATE, "a runner runs once; make another with plait_runner_new");
    }
    runner->started = true;
    runner->fn = fn;
    runner->context = context;
    runner->future.forks = pl_forks;
    runner->future.origin = origin;
    const int code = spawn(runner);
    if (code != PLAIT_OK)
        pl_future_end(&runner->future,
                      &(pl_outcome){.error = plait_error_keep(plait_last_error())});
    pl_async_unlock();
    return code;
}

int plait_runner_running(plait_runner *runner)
{
    const status now = runner == NULL ? (status){0} : status_of(runner);
    return now.started && !now.ended;
}

const plait_error *plait_runner_error(plait_runner *runner)
{
    return runner == NULL ? NULL : status_of(runner).error;
}

int plait_runner_value(plait_runner *runner, void **value)
{
    if (runner == NULL || value == NULL)
        return pl_fail_null(__func__);
    *value = NULL;
    const status now = status_of(runner);
    if (now.error != NULL)
        return pl_fail_with(now.error);
    if (!now.ended)
        return pl_fail(PLAIT_ESTATE, "the runner has no value yet: it %s",
                       now.started ? "is still running" : "was never run");
    *value = runner->value;
    return PLAIT_OK;
}

int plait_runner_report(plait_runner *runner, const plait_error *error)
{
    if (runner == NULL || error == NULL)
        return pl_fail_null(__func__);
    if (error->code == PLAIT_OK)
        return pl_fail(PLAIT_EINVAL, "plait_runner_report needs an error; call plait_fail first");
    if (!status_of(runner).started)
        return pl_fail(PLAIT_ESTATE, "an error was reported to a runner that was never run");
    plait_error like = *error;
    like.code = PLAIT_EFAILED;
    const plait_error *made = pl_error_new(&like, pl_error_raw_trace(error),
                                           "a thread of the runner failed: %s", error->message);
    pl_async_lock();
    const bool first = runner->error == NULL && runner->future.error == NULL;
    if (first)
        runner->error = made;
    pl_async_unlock();
    if (!first) {
        pl_log(PLAIT_LOG_ERROR, "%s", made->message);
        plait_error_free(made);
    }
    return PLAIT_OK;
}

int plait_runner_join(plait_runner *runner, double timeout)
{
    if (runner == NULL)
        return pl_fail_null(__func__);
    if (!status_of(runner).started)
        return pl_fail(PLAIT_ESTATE, "the runner cannot be joined before plait_runner_run");
    const int code = plait_future_wait(&runner->future, timeout);
    const plait_error *error = code == PLAIT_OK ? status_of(runner).error : NULL;
    return error != NULL ? pl_fail_with(error) : code;
}
