/* A random job, and what it must come to. Everything about it follows from one number. */
#ifndef TESTS_HARDENING_RANDOM_JOB_H
#define TESTS_HARDENING_RANDOM_JOB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Steps a generator, and gives a number below `bound`. */
uint64_t random_below(uint64_t *state, uint64_t bound);

/* Runs the job under random settings, and compares it with serial and with a plain loop. Prints the
 * difference and returns false if there is one. With `kills`, workers are killed now and then.
 * The variable TEST_BACKEND overrides the choice of a backend. `main` must serve as a worker. */
bool random_job_run(uint64_t seed, size_t most_items, bool kills);

#endif
