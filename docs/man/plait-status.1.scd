plait-status(1)

# NAME

plait-status - show the jobs, workers, tasks, queues and locks on a server

# SYNOPSIS

*plait status* [*--json*] [*--watch* [*--interval* _seconds_]] [_backend_]

*plait status --metrics* [_backend_]

# DESCRIPTION

Shows what the server in the setting *remote.url* knows under *remote.prefix*, and
changes nothing. _backend_, by default *remote*, may name a plugin that reports on
itself in the same way.

A _pool_ is the workers that have the same build and tasks. There are five tables.
A number that is unknown is a dash, or null in JSON.

*jobs*
	*label* (its first 255 bytes), *caller* (host and process id), items *done*,
	*failed* (which count as done) and in *total* (unknown for a stream), their
	*rate* a second over the last half minute or so, *seconds_left* at that
	rate, how many *workers* run its chunks, and the *seconds* since it began.
	Then the items that no worker has taken (*queued*) and for how long there
	have been such (*queued_seconds*), *program*, *task*, *pool* (empty until
	it finds workers) and *id*.

	A caller reports about ten times a second. One that is dead, or blocked in
	a callback, is listed for *remote.lease*. The jobs of the first release are not
	listed.

*workers*
	*id*, *pool*, *host*, *pid*, *state* (idle, busy or draining), and how many
	*chunks* it has taken. They are as of its latest heartbeat, at most a second
	ago. A dead worker is listed until its lease ends.

	For a running chunk: its job's *label*, *task* and id (*job*), its first
	*item*, how many *items* it has, and for how many *seconds* it has run.
	Workers of the first release do not tell these.

*tasks*
	*pool*, *task*, and the *build* of the program or library that holds it.

*queues*
	*pool*, its *program* and *build*, how many *workers* it has, and how many
	chunks are *queued* and *running*. Chunks that *schedule=static* gives to one
	worker are not counted. Then the age of the oldest queued chunk
	(*queued_seconds*), and how many workers are *busy* and *idle*.

*locks*
	Of each held lock: *name*, *holder*, fencing *token*, number of *waiters*, and
	the milliseconds left of its lease in *lease_ms*.

# OPTIONS

*--json*
	Prints one object, with an array of objects for each table. Later versions
	may add members.

*--watch*
	Reports until it is interrupted. A terminal is redrawn, and with *--json*
	each report is one line. Only a failure of the first report ends it.

*--interval* _seconds_
	The time between reports, from 0.01; by default 1.

*--metrics*
	Prints the gauges below in Prometheus's text format.

# METRICS

Each name begins with *plait\_*. Rows with the same labels are added up, except
that a time is their greatest. In a label, a byte that is not printable becomes
the text \\xNN.

For each *program* and *pool*
	*workers*, *workers_busy*, *workers_idle*, *queued_chunks*,
	*queued_chunk_age_seconds* and *running_chunks*.

For each *program*, *task* and *label* of running jobs
	*queued_items*, *queued_age_seconds*, *job_items*, *job_items_done*,
	*job_items_failed*, *job_items_per_second*, *job_time_left_seconds* and
	*job_workers*.

For the server
	*jobs*, *locks_held* and *lock_waiters*.

# EXIT STATUS

0 on success, 1 if the server cannot be asked, 2 for a bad command line.

# SEE ALSO

*plait*(1), *plait-worker*(1), *plait-cluster*(1), *plait-lock*(1)
