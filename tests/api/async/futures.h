/* Shorthands for tests of futures. */
#ifndef TESTS_ASYNC_FUTURES_H
#define TESTS_ASYNC_FUTURES_H

#include "api/async/helpers.h"

static inline int pass_gate(const plait_call *call)
{
    return gate_pass((gate *)call->arg);
}

static inline plait_future *submit(plait_fn *fn, const void *arg)
{
    plait_future *future;
    assert_ok(plait_submit(&future, &(plait_job){.fn = fn, .arg = arg}));
    return future;
}

/* The future's code. Frees it. */
static inline int consume(plait_future *future)
{
    const int code = plait_future_get(future, NULL);
    plait_future_free(future);
    return code;
}

/* The future's value, or -1 with the thread's error set. */
static inline long long_of(plait_future *future)
{
    plait_bytes value;
    const int code = plait_future_get(future, &value);
    return code == PLAIT_OK && value.size == sizeof(long) ? *(const long *)value.data : -1;
}

static inline void assert_gives(plait_future *future, long expected)
{
    const long got = long_of(future);
    cr_assert_eq(got, expected, "got %ld, not %ld: %s", got, expected, plait_last_error()->message);
    plait_future_free(future);
}

#endif
