/* Stands between the dir module and libc: the test program defines the calls that the module makes,
 * and can kill, stop or fail the process at any one of them. */
#ifndef TESTS_DIR_SHIM_H
#define TESTS_DIR_SHIM_H

#include <stdatomic.h>
#include <stdbool.h>

/* Kinds of step. */
enum { STEP_READ = 1, STEP_REMOVE = 2, STEP_RENAME = 4, STEP_GROW = 8, STEP_LINK = 16 };
#define STEP_CHANGE (STEP_REMOVE | STEP_RENAME | STEP_GROW | STEP_LINK)
#define STEP_ANY (STEP_READ | STEP_CHANGE)

typedef struct fault {
    unsigned kinds; /* which steps count; 0 for no fault */
    unsigned step;  /* from 0 */
    int signal;     /* raised before the step; or else */
    int error;      /* what the step gives */
    bool happens;   /* the step takes effect all the same, as it can on NFS */
    bool lasts;     /* so do all later steps */
} fault;

typedef struct shim {
    fault fault;
    atomic_uint steps;
    atomic_uint *wake;        /* signalled before a signal is raised */
    _Atomic long clock_shift; /* seconds, added to the wall clock */
} shim;

/* This process's. It may be pointed at shared memory. */
extern shim *the_shim;

void shim_arm(shim *self, fault plan);
/* Disarms it, and tells whether the fault struck. */
bool shim_disarm(shim *self);
bool shim_struck(const shim *self);

#endif
