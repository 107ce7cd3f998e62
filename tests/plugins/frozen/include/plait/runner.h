/* One function on a thread of its own, which others poll. Include <plait.h>. */
#ifndef PLAIT_RUNNER_H
#define PLAIT_RUNNER_H

#include <plait/error.h>

PLAIT_BEGIN_DECLS

typedef struct plait_runner plait_runner;

/* Freeing does not wait: a function that is running keeps its runner until it returns. */
PLAIT_API int plait_runner_new(plait_runner **runner);
PLAIT_API void plait_runner_free(plait_runner *runner);

/* May set `*value`, and returns 0; or returns plait_fail(NULL, ...). */
typedef int plait_run_fn(plait_runner *runner, void **value, void *context);

/* Starts `fn` under this thread's scope. A second run is PLAIT_ESTATE. */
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

/* Waits for the function to return, and fails with the runner's error if it has one. Otherwise
 * PLAIT_ETIMEOUT; or PLAIT_ESTATE before the run. */
PLAIT_API int plait_runner_join(plait_runner *runner, double timeout);

PLAIT_END_DECLS

#endif
