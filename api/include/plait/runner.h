/* One function on a thread of its own, which others poll. Include <plait.h>.
 *
 * An error's trace has the user's frames only. A framework leaves its own out by calling its
 * user's function through plait_trace_start. The guide is runners.md in the manual. */
#ifndef PLAIT_RUNNER_H
#define PLAIT_RUNNER_H

#include <plait/error.h>

PLAIT_BEGIN_DECLS

typedef struct plait_runner plait_runner;

/* Makes a runner, and frees it. Freeing does not wait: a function that is running keeps its
 * runner until it returns. */
PLAIT_API int plait_runner_new(plait_runner **runner);
PLAIT_API void plait_runner_free(plait_runner *runner);

/* A runner's function. It may set `*value`, and returns 0; or it returns plait_fail(NULL, ...). */
typedef int plait_run_fn(plait_runner *runner, void **value, void *context);

/* Starts `fn` under this thread's scope, on a thread of its own that blocks signals. A second
 * run is PLAIT_ESTATE. */
PLAIT_API int plait_runner_run(plait_runner *runner, plait_run_fn *fn, void *context);

/* 1 from the run until the function has returned and its value or error can be read; else 0. */
PLAIT_API int plait_runner_running(plait_runner *runner);

/* The first error, whether returned or reported, or NULL. It lasts as long as the runner. */
PLAIT_API const plait_error *plait_runner_error(plait_runner *runner);

/* Gives the function's value. After an error there is none: `*value` is NULL, and this fails with
 * that error. With neither yet, it is PLAIT_ESTATE. */
PLAIT_API int plait_runner_value(plait_runner *runner, void **value);

/* For threads that the function starts: pass plait_last_error() after plait_fail. The first error
 * shows at once, as PLAIT_EFAILED; later ones go to the log. */
PLAIT_API int plait_runner_report(plait_runner *runner, const plait_error *error);

/* Waits up to `timeout` for the function to return, and then fails with the runner's error if it
 * has one. */
PLAIT_API int plait_runner_join(plait_runner *runner, double timeout);

/* Errors of a runner are these.
 *   PLAIT_EFAILED: The function failed, or an error was reported.
 *   PLAIT_ELOST: The function ended its thread.
 *   PLAIT_ETIMEOUT: The function has not returned yet.
 *   PLAIT_ESTATE: This is a second run, a join or a report before the run, or a request for the
 *     value before the end; or the runner was running when this process was forked.
 *   PLAIT_EDEADLOCK: The join is by the function itself, by work that it waits for, or on an
 *     event loop's thread.
 *   PLAIT_ESYSTEM: No thread could be started. The runner keeps this as its error. */

PLAIT_END_DECLS

#endif
