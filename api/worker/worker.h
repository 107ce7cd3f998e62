/* The worker's side of the transport host table; see plait/plugin/transport.h. */
#ifndef PL_WORKER_H
#define PL_WORKER_H

#include "worker/wire.h"

struct plait_loaded {
    pl_job job;
    const plait_error *refusal; /* why it cannot run, or NULL */
    bool inherited;
    /* One past an item that failed here, or 0. It is kept out of the desk's stop mark, which cannot
     * fall: if the reply is lost, the caller must be able to have the later items run. */
    size_t stop;
    plait_fn *fn; /* `job.spec.fn` may be a wrapper */
    char *label;
    pl_surroundings surroundings;
    struct pl_callers *held;
    plait_scope *scope;
    void *inputs; /* the current chunk's, where they could not be used as they came */
    size_t inputs_size;
    void *reply; /* the latest, if it outgrew the desk */
};

/* load.c */
int pl_job_load(plait_loaded **loaded, plait_bytes job, plait_bytes arg);
int pl_job_inherit(plait_loaded **loaded, plait_session *session);
void pl_job_free(plait_loaded *loaded);

/* run.c */
int pl_worker_run(plait_loaded *loaded, plait_worker *worker, plait_bytes chunk,
                  plait_bytes *reply);
int pl_worker_begin(void *desk);
void pl_worker_end(void);

#endif
