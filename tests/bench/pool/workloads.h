#ifndef BENCH_POOL_WORKLOADS_H
#define BENCH_POOL_WORKLOADS_H

#include <stddef.h>

typedef struct workload {
    const char *name;
    void (*set_up)(size_t size, size_t detail);
    void (*prepare)(void); /* optional: before each run, and not timed */
    void (*run)(void);
    void (*check)(void); /* ends the contestant unless the last run was right */
} workload;

/* A row without a name ends it. */
extern const workload workloads[];

/* Keeps the workers busy for a moment. */
void workload_warm_up(void);
/* The most threads that a caller of the workload "callers" has seen. */
size_t workload_most_threads(void);

#endif
