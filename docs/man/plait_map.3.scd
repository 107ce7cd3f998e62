plait_map(3)

# NAME

plait_map, plait_reduce, plait_stream - run a function on many items in parallel

# SYNOPSIS

```
#include <plait.h>

typedef int plait_fn(const plait_call *call);

int plait_map(const plait_job *job);
int plait_reduce(const plait_job *job);
int plait_stream(const plait_job *job);

int plait_fail(const plait_call *call, const char *format, ...);
int plait_emit(const plait_call *call, const void *bytes, size_t size);
uint64_t plait_seed(const plait_call *call, size_t i);
int plait_cancelled(const plait_call *call);
void plait_bytes_free(plait_bytes *results, size_t count);

PLAIT_SCOPE(settings);
PLAIT_TASK(function);
int plait_is_worker(void);
int plait_serve(void);

const plait_error *plait_last_error(void);
const char *plait_error_trace(const plait_error *error);
```

Link with *pkg-config --cflags --libs plait*.

# DESCRIPTION

*plait_map* calls _fn_ for _count_ items, on the first backend in the *backend*
setting that meets the job's needs. *plait_reduce* joins the calls' values with
_combine_, in a tree that _count_ and _batch_ decide. *plait_stream* takes items
from _source_, and gives results to _sink_.

The function reads _call->in_ and _call->arg_, and writes all of _call->out_. It
returns 0, or anything else to fail; *plait_fail* adds a message and a trace.
*plait_emit* appends to a result of any size. *plait_seed* depends on the job's
_seed_ and the item's index alone. A long item polls *plait_cancelled*.

*PLAIT_SCOPE* applies settings to this thread until the end of the block; see
*plait.conf*(5). *PLAIT_TASK* lets a function run on warm workers and other
machines, where *main* calls *plait_serve* if *plait_is_worker*.

# THE JOB

A zero field means the default.

_in_, _in_size_, _out_, _out_size_
	Arrays of fixed-size items. Either may be NULL with a size of 0, and they may
	be the same.

_in_bytes_, _out_bytes_
	In their place, items of any size. Free results with *plait_bytes_free*.

_arg_, _arg_size_
	The same for every item. With a size, it can go to other processes.

_batch_
	Items for each call: one, exactly N, *PLAIT_BATCH_AUTO* for tiny
	items, or *PLAIT_BATCH_WIDE* for a reduction into a large value.

_needs_
	*PLAIT_NEED_SHARED_MEMORY* if items write outside _out_;
	*PLAIT_NEED_ISOLATION* if they may crash.

_timeout_, _retries_
	Seconds for each call, which implies isolation, or 0 for no limit; further
	attempts.

_keep_going_, _status_, _on_error_
	Run the items above a failed one too; a code for each item; a callback for
	each that failed.

_first_index_, _seed_
	The index of the first item; the start of all seeds.

_label_, _on_progress_, _cancel_, _context_
	A name for errors and the bar; a callback with counts; a token that ends the
	job; the callbacks' argument.

_combine_
	Makes one _out_ of the two values at _call->in_, in the caller's process.

_source_, _sink_
	A source sets _feed->data_ and _feed->size_ and returns *PLAIT_OK*; or returns
	*PLAIT_END*; or *PLAIT_AGAIN*, with a descriptor in _feed->fd_. A sink gets
	each result or error, and stops the stream by returning anything but 0.

_window_, _unordered_
	The most items between source and sink; results as they finish.

# RETURN VALUE

*PLAIT_OK*, or a code. *plait_last_error* then has a message, and the index of
the lowest failed item, which is the same on every backend.

*PLAIT_EFAILED*, *PLAIT_ECRASHED*, *PLAIT_ETIMEOUT*, *PLAIT_ELOST*
	An item failed, crashed, ran too long, or kept losing its worker.

*PLAIT_ECANCELLED*
	The token was triggered.

*PLAIT_EINVAL*, *PLAIT_ECONFIG*
	The job or a setting makes no sense.

*PLAIT_EUNSUPPORTED*, *PLAIT_EBACKEND*
	No listed backend meets the needs; one is missing or failed.

*PLAIT_ENOMEM*, *PLAIT_ESYSTEM*
	The system refused something.

*PLAIT_ELIMIT*
	The job is past a limit of its backend, such as a message's size.

# SEE ALSO

*plait*(1), *plait.conf*(5), *plait_lock*(3), *plait_store*(3),
*plait_future*(3), *plait-plugin*(7), and api.md and trees.md in the manual
