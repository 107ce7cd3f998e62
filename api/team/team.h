/* Maps and reductions on a team. */
#ifndef PL_TEAM_H
#define PL_TEAM_H

#include "job/executor.h"
#include "pool/background.h"
#include "team/gate.h"

#include <locale.h>

/* schedule.c: this thread is one of the workers. */
void pl_team_run(pl_job *job);

/* The same on a gate that the thread has taken; and once more for the job that the gate had last,
 * which must have more than one worker and no slices. */
void pl_team_run_at(pl_gate *gate, pl_job *job);
void pl_team_run_again(pl_gate *gate);
/* Member 0 has claimed every call, and has got as far as `at`. Does the rest of its part. */
void pl_team_resume(pl_gate *gate, pl_executor *executor, size_t at);

/* watch.c: this thread runs the job's callbacks instead. */
void pl_team_watch(pl_job *job);

/* budget.c: runs `body` on this thread, on a new stack if its own is less than `stack_size`. False
 * if there is no memory for that. */
bool pl_with_stack(const plait_scope *scope, void (*body)(void *), void *argument);

/* Runs `body` on a library thread that stands in for the job's caller before its team. */
typedef struct pl_driver {
    pl_background *thread;
    pl_job *job;
    void (*body)(void *context);
    void *context;
    uint64_t mask; /* the caller's blocked signals */
    locale_t locale;
} pl_driver;

/* If it returns true, pl_background_wait must follow. Otherwise the job is broken. */
bool pl_driver_start(pl_driver *driver);

#endif
