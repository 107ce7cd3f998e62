/* Chooses a job's backend and its number of workers. */
#ifndef PL_PLAN_H
#define PL_PLAN_H

#include "job/job.h"

/* What a scope's settings come to. */
typedef struct pl_plan {
    pl_plugin_list backends;
    const pl_plugin_list *observers;
    unsigned workers;      /* on this machine */
    unsigned most;         /* where workers come from elsewhere */
    const pl_plugin *team; /* the first of the backends that is one, or NULL */
    bool own_stack_size;
} pl_plan;

/* Worked out once; it lives with the scope. NULL with this thread's error set. */
const pl_plan *pl_plan_of(plait_scope *scope);

/* Sets the job's backend, workers and observers, and `*most`, which bounds its workers. */
int pl_plan_job(pl_job *job, unsigned *most);

/* Plans the frame of a plait_both. `*own_stack` is whether `stack_size` binds its caller. */
int pl_plan_halves(pl_frame *frame, plait_half_fn *fn, bool *own_stack);

/* Adds "; NAME lacks ..." for each backend that was listed before the job's. */
void pl_plan_explain(const pl_job *job, pl_buffer *out);

/* For a thread that holds the dynamic linker's lock, and may wait for a job that it starts on
 * another: loads and looks up all that Plait itself would need there. */
void pl_plan_preload(plait_scope *scope);

#endif
