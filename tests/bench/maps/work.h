/* The work that every runtime is given: items whose cost and result follow from their input. */
#ifndef BENCH_WORK_H
#define BENCH_WORK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WORK_MULTIPLIER 1664525U
#define WORK_INCREMENT 1013904223U

/* Item i puts work_spin(salt + i, steps[i]) in out[i]. */
typedef struct work {
    const uint32_t *steps;
    uint32_t *out;
    size_t count;
    uint32_t salt; /* differs from map to map, so that an old result is a wrong one */
} work;

/* Steps a random number generator once, then `steps` times more. */
static inline uint32_t work_spin(uint32_t value, uint32_t steps)
{
    value = value * WORK_MULTIPLIER + WORK_INCREMENT;
    for (uint32_t i = 0; i < steps; i++) {
        __asm__ volatile("" : "+r"(value));
        value = value * WORK_MULTIPLIER + WORK_INCREMENT;
    }
    return value;
}

/* `name` is a row of the table in work.c. */
work work_new(const char *name, size_t count);

void work_item(const work *job, size_t index);

/* Calls work_item through a pointer, so that an item costs the same in every runtime's loop. */
void work_range(const work *job, size_t begin, size_t end);

/* One of `count` equal parts of `job`. */
work work_part(const work *job, size_t part, size_t count);

/* Ends the contestant unless this result is right, or all are. */
void work_check_item(const work *job, size_t index);
void work_check(const work *job);

#ifdef __cplusplus
}
#endif

#endif
