/* What jobs and workers need of locks. */
#ifndef PL_LOCK_JOBS_H
#define PL_LOCK_JOBS_H

#include "base/thread.h"
#include "common/buffer.h"

/* In the caller, before workers start: loads and sets up what they must inherit, for locks that
 * reach as far as `furthest`. */
int pl_locks_prepare(plait_scope *scope, plait_reach furthest);

/* A thread stops running items, and its context still holds locks. Leaves `held` NULL. */
void pl_locks_abandon(void);

/* The `held` of a new frame: a copy, since the caller's callbacks may take and release locks while
 * items read it. It is NULL, at no cost, unless the context holds any. Free it like an import. */
int pl_locks_snapshot(struct pl_callers **held);

/* What items in another process must know of their blocked callers. The import gives the `held` of
 * a frame that stands for them all, perhaps NULL; the export has the whole chain of frames. */
void pl_locks_export(const pl_frame *frame, pl_buffer *out);
int pl_locks_import(struct pl_callers **held, plait_bytes exported);
void pl_locks_import_free(struct pl_callers *held);

/* A worker process ends normally, without running exit handlers. */
void pl_locks_release_all(void);

#endif
