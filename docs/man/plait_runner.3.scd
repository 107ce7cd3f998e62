plait_runner(3)

# NAME

plait_runner - run one function in the background, and poll it

# SYNOPSIS

```
#include <plait.h>

typedef int plait_run_fn(plait_runner *runner, void **value, void *context);

int plait_runner_new(plait_runner **runner);
int plait_runner_run(plait_runner *runner, plait_run_fn *fn, void *context);
int plait_runner_running(plait_runner *runner);
const plait_error *plait_runner_error(plait_runner *runner);
int plait_runner_value(plait_runner *runner, void **value);
int plait_runner_report(plait_runner *runner, const plait_error *error);
int plait_runner_join(plait_runner *runner, double timeout);
void plait_runner_free(plait_runner *runner);
```

# DESCRIPTION

*plait_runner_run* starts _fn_ under the caller's scope, on a thread of its own
that blocks signals. The function may set _\*value_, and returns 0 or
*plait_fail*(NULL, ...).

*plait_runner_running* is 1 from then until the function has returned and its
value or error can be read. *plait_runner_error* gives the first error, or NULL;
it lasts as long as the runner. *plait_runner_value* gives the value, or fails
with that error.

Threads that the function starts pass their errors to *plait_runner_report*. The
first shows at once, even while the function is running. Later ones are logged.

An error's trace has the user's frames only. A framework leaves its own out by
calling its user's function through *plait_trace_start*.

*plait_runner_join* waits up to _timeout_ seconds for the function to return,
and then fails with the runner's error if there is one. *plait_runner_free* does
not wait.

# ERRORS

*PLAIT_EFAILED*
	The function failed, or an error was reported.

*PLAIT_ELOST*
	The function ended its thread.

*PLAIT_ETIMEOUT*
	The function has not returned yet.

*PLAIT_ESTATE*
	A second run; a join or a report before the run; a value before the end; or
	a runner that was running when this process was forked.

*PLAIT_EDEADLOCK*
	A join by the function itself, by work that it waits for, or on an event
	loop's thread.

*PLAIT_ESYSTEM*
	No thread could be started. The runner keeps this as its error.

# SEE ALSO

*plait_future*(3), and background.md in the manual
