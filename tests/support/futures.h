/* Shorthands for tests of futures. */
#ifndef TESTS_SUPPORT_FUTURES_H
#define TESTS_SUPPORT_FUTURES_H

#include "support/children.h"
#include "support/log.h"
#include "support/support.h"
#include "support/threads.h"

#include <criterion/criterion.h>

/* Keeps a function's frame in traces, whatever the optimiser does. */
#define OWN_FRAME __attribute__((noinline, disable_sibling_calls))
#ifdef __clang__
#define disable_sibling_calls disable_tail_calls
#else
#define disable_sibling_calls optimize("no-optimize-sibling-calls"), noclone
#endif

/* The `workers` setting, as this thread sees it. */
static inline long workers_setting(void)
{
    plait_value value;
    return plait_setting_get("workers", &value) == PLAIT_OK ? strtol(value.text, NULL, 10) : -1;
}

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
