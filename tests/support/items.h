/* Plain items, and jobs of them. */
#ifndef TESTS_SUPPORT_ITEMS_H
#define TESTS_SUPPORT_ITEMS_H

#include "support/log.h"
#include "support/support.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

/* Writes 3 * index + 1 as a uint64_t for each item. A registered task. */
int triple(const plait_call *call);
/* The same, but fails the call that holds the item `*(size_t *)arg`. */
int triple_or_fail(const plait_call *call);
int add_two(const plait_call *call);
int do_nothing(const plait_call *call);

/* A job of `triple` into a new array. */
plait_job triple_job(size_t count);
/* A reduction of the same. */
plait_job sum_job(size_t count);
void assert_tripled(const plait_job *job);

#endif
