/* Events between threads and processes, and clocks. */
#ifndef TESTS_SUPPORT_EVENTS_H
#define TESTS_SUPPORT_EVENTS_H

#include "support/check.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

/* Zeroed memory that forked processes share. */
void *test_shared(size_t size);

/* Counts up, and wakes whoever awaits it, in any process that shares the counter. */
void test_signal(atomic_uint *counter);
/* Waits until the counter reaches `target`; false after 60 seconds. */
bool test_await(atomic_uint *counter, unsigned target);

/* Waits up to a minute for a state that no event tells of. */
#define AWAIT(condition)                                                                           \
    for (const double until_ = test_now() + 60; !(condition); test_pause(0.002))                   \
    CHECK(test_now() < until_ && #condition)

/* In seconds. The first is monotonic. */
double test_now(void);
double test_clock(clockid_t clock);
void test_pause(double seconds);

#endif
