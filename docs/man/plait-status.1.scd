plait-status(1)

# NAME

plait-status - show the workers, tasks, queues and locks on a server

# SYNOPSIS

*plait status* [*--json*] [_backend_]

# DESCRIPTION

Shows what the server in the setting *remote.url* knows under *remote.prefix*, and
changes nothing. _backend_, by default *remote*, may name a plugin that reports on
itself in the same way.

A _pool_ is the workers that have the same build and tasks. There are four tables:

*workers*
	*id*, *pool*, *host*, *pid*, *state* (idle, busy or draining), and how many
	*chunks* it has taken. They are as of its latest heartbeat, at most a second
	ago. A dead worker is listed until its lease ends.

*tasks*
	*pool*, *task*, and the *build* of the program or library that holds it.

*queues*
	*pool*, its *program* and *build*, how many *workers* it has, and how many
	chunks are *queued* and *running*. Chunks that *schedule=static* gives to one
	worker are not counted.

*locks*
	Of each held lock: *name*, *holder*, fencing *token*, number of *waiters*, and
	the milliseconds left of its lease in *lease_ms*.

# OPTIONS

*--json*
	Prints one object, with an array of objects for each table. Later versions
	may add members.

# EXIT STATUS

0 on success, 1 if the server cannot be asked, 2 for a bad command line.

# SEE ALSO

*plait*(1), *plait-worker*(1), *plait-cluster*(1), *plait-lock*(1)
