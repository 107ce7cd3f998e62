/* A library whose map runs on any backend, though it does not own main. primes.py loads it. */
#include <plait.h>

#include <inttypes.h>

typedef struct range {
    uint64_t from;
    uint64_t to;
} range;

#define EXPORT __attribute__((visibility("default")))

/* Sets counts[i] to the number of primes in ranges[i]. Returns NULL, or what went wrong. */
EXPORT const char *primes_count(const range *ranges, uint64_t *counts, size_t count);

static int is_prime(uint64_t number)
{
    for (uint64_t divisor = 2; divisor <= number / divisor; divisor++)
        if (number % divisor == 0)
            return 0;
    return number >= 2;
}

static int count_primes(const plait_call *call)
{
    const range *in = call->in;
    if (in->to < in->from)
        return plait_fail(call, "%" PRIu64 " to %" PRIu64 " is no range", in->from, in->to);
    uint64_t count = 0;
    for (uint64_t number = in->from; number < in->to; number++)
        count += (uint64_t)is_prime(number);
    *(uint64_t *)call->out = count;
    return 0;
}
/* This is all that workers in other processes need: they load this library. */
PLAIT_TASK(count_primes);

const char *primes_count(const range *ranges, uint64_t *counts, size_t count)
{
    const plait_job job = {.fn = count_primes,
                           .count = count,
                           .in = ranges,
                           .in_size = sizeof *ranges,
                           .out = counts,
                           .out_size = sizeof *counts,
                           .label = "primes"};
    return plait_map(&job) == PLAIT_OK ? NULL : plait_last_error()->message;
}
