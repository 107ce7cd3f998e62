/* A loop for each test, and a task that goes on until it is told to finish. */
#ifndef TESTS_LOOP_TASKS_H
#define TESTS_LOOP_TASKS_H

#include "support/futures.h"

#include <plait/loop.h>

enum { SLOTS = 3 };

static plait_loop *loop;
static plait_promise *go;
static plait_future *gone;
static atomic_uint begun, results;
static gauge in_flight;

static inline void make_loop(void)
{
    assert_ok(plait_loop_new(&loop, SLOTS));
    assert_ok(plait_promise_new(&go, &gone));
}

static inline void free_loop(void)
{
    plait_promise_free(go);
    plait_loop_free(loop);
    plait_future_free(gone);
}

static inline int finish(plait_loop_task *task, void *context)
{
    return plait_loop_finish(task, context);
}

static inline int hold(plait_loop_task *task, void *context)
{
    (void)context;
    gauge_enter(&in_flight);
    test_signal(&begun);
    return plait_loop_await(task, gone, finish);
}

static inline int count_result(void *value, const plait_error *error, void *context)
{
    gauge_leave(&in_flight);
    if (error == NULL && value == context)
        test_signal(&results);
    return 0;
}

static inline int add_held(void *context)
{
    return plait_loop_add(loop, hold, count_result, context, PLAIT_FOREVER);
}

static inline void let_go(void)
{
    assert_ok(plait_promise_resolve(go, NULL, 0));
}

#endif
