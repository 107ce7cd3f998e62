/* Sets a job up in a worker, from a message or from the memory that a fork has copied. */
#include "worker/worker.h"

#include "base/error.h"
#include "common/memory.h"
#include "job/executor.h"
#include "lock/jobs.h"
#include "settings/assignment.h"
#include "settings/sections.h"
#include "worker/descendants.h"
#include "worker/float.h"
#include "worker/guard.h"

#include <stdlib.h>
#include <string.h>

static int call_against_the_clock(const plait_call *call)
{
    const plait_loaded *loaded = (const plait_loaded *)((const pl_executor *)call->internal)->job;
    int value = pl_guard_arm(loaded->job.spec.timeout);
    if (value == PLAIT_OK) {
        pl_descendants_begin_call();
        value = loaded->fn(call);
        pl_guard_disarm();
    }
    return value;
}

static plait_loaded *allocate(void)
{
    plait_loaded *loaded = pl_malloc_aligned(sizeof *loaded);
    return loaded != NULL ? memset(loaded, 0, sizeof *loaded) : NULL;
}

static int finish(plait_loaded *loaded, int code, plait_bytes locks)
{
    if (code == PLAIT_OK)
        code = pl_locks_import(&loaded->held, locks);
    if (code != PLAIT_OK) {
        loaded->refusal = plait_error_keep(plait_last_error());
        return code;
    }
    loaded->job.frame.held = loaded->held;
    loaded->fn = loaded->job.spec.fn;
    if (loaded->job.spec.timeout > 0)
        loaded->job.spec.fn = call_against_the_clock;
    return PLAIT_OK;
}

typedef struct import {
    plait_scope *scope;
    uint64_t family;
    size_t size;
    char bytes[];
} import;

static bool is_current(const import *known, plait_bytes exported)
{
    const plait_scope *base = known->scope->parent;
    return known->size == exported.size && known->family == pl_family_key() &&
           memcmp(known->bytes, exported.data, exported.size) == 0 &&
           (base == pl_scope_defaults() || base == pl_scope_root());
}

static void free_import(import *known)
{
    if (known != NULL)
        plait_scope_free(known->scope);
    free(known);
}

/* Parsing settings is most of what loading a job costs, and the next job mostly has the same. */
static int import_scope(plait_scope **scope, plait_bytes exported)
{
    static import *_Atomic latest;
    import *known = atomic_exchange(&latest, NULL);
    if (known != NULL && is_current(known, exported)) {
        *scope = pl_scope_keep(known->scope);
    } else {
        free_import(known);
        const int code = pl_scope_import(scope, exported);
        if (code != PLAIT_OK || (known = malloc(sizeof *known + exported.size)) == NULL)
            return code;
        *known = (import){pl_scope_keep(*scope), pl_family_key(), exported.size};
        memcpy(known->bytes, exported.data, exported.size);
    }
    free_import(atomic_exchange(&latest, known));
    return PLAIT_OK;
}

static int load(plait_loaded *loaded, const pl_job_view *view, plait_bytes arg)
{
    const pl_wire_job *head = &view->head;
    if (head->arg_size != arg.size)
        return pl_wire_malformed("job");
    int code = import_scope(&loaded->scope, view->scope);
    if (code != PLAIT_OK)
        return code;
    pl_scope_steer(&loaded->scope, view->label);
    if (loaded->scope->error != NULL)
        return pl_fail_with(loaded->scope->error);
    plait_fn *fn = NULL;
    code = pl_task_find(view->task, view->file, view->build,
                        loaded->scope->core[PL_SET_ANY_BUILD].integer != 0, &fn);
    if (code != PLAIT_OK)
        return code;
    if (view->label != NULL && (loaded->label = strdup(view->label)) == NULL)
        return pl_fail_memory();

    pl_surroundings_read(&loaded->surroundings, view->surroundings);
    pl_job *job = &loaded->job;
    job->spec = (plait_job){.fn = fn,
                            .count = (size_t)head->batch, /* chunks bring the items */
                            .in_size = (size_t)head->in_size,
                            .out_size = (size_t)head->out_size,
                            .arg = arg.size > 0 ? arg.data : NULL,
                            .batch = (size_t)head->batch,
                            .seed = head->seed,
                            .timeout = head->timeout,
                            .retries = head->retries,
                            .keep_going = (head->flags & PL_JOB_KEEPS_GOING) != 0,
                            .label = loaded->label};
    pl_job_derive(job, (head->flags & PL_JOB_REDUCES) != 0 ? PL_REDUCE : PL_MAP);
    job->emits = (head->flags & PL_JOB_EMITS) != 0;
    job->in_place = (head->flags & PL_JOB_IN_PLACE) != 0;
    job->float_mode = pl_float_as_ours(head->float_mode);
    job->frame.scope = loaded->scope;
    return PLAIT_OK;
}

int pl_job_load(plait_loaded **loaded, plait_bytes job, plait_bytes arg)
{
    *loaded = allocate();
    if (*loaded == NULL)
        return pl_fail_memory();
    pl_job_view view = {0};
    int code = pl_wire_read_job(&view, job);
    if (code == PLAIT_OK)
        code = load(*loaded, &view, arg);
    return finish(*loaded, code, view.locks);
}

int pl_job_inherit(plait_loaded **loaded, plait_session *session)
{
    *loaded = allocate();
    if (*loaded == NULL)
        return pl_fail_memory();
    const pl_session *callers = (const pl_session *)session;
    pl_job *job = &(*loaded)->job;
    (*loaded)->inherited = true;
    (*loaded)->surroundings = callers->surroundings;
    job->spec = callers->job->spec;
    pl_job_derive(job, callers->job->kind);
    job->float_mode = callers->job->float_mode;
    job->own_stack_size = callers->job->own_stack_size;
    job->frame = callers->job->frame;
    job->frame.parent = NULL;
    return finish(*loaded, PLAIT_OK, (plait_bytes){callers->locks.data, callers->locks.size});
}

void pl_job_free(plait_loaded *loaded)
{
    if (loaded == NULL)
        return;
    plait_error_free(loaded->refusal);
    pl_locks_import_free(loaded->held);
    plait_scope_free(loaded->scope);
    free(loaded->label);
    free(loaded->inputs);
    free(loaded->reply);
    free(loaded);
}
