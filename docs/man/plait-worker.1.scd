plait-worker(1)

# NAME

plait-worker - run a program as workers of the remote backend

# SYNOPSIS

*plait worker* [*-j* _count_] [*--start-timeout* _seconds_] *--* _program_ [_argument_...]

*plait worker* [*-j* _count_] [*--start-timeout* _seconds_] *--load* _library_...

*plait worker* *--health* [_program_]

# DESCRIPTION

Starts copies of _program_ that take work from the Redis or Valkey server in the
setting *remote.url*, and keeps them running. They run only the tasks that
_program_ registers with *PLAIT_TASK*, for callers of the same build. Its *main*
must begin with:

```
if (plait_is_worker())
    return plait_serve();
```

With *--load* there is no program. The workers load shared libraries, and run
their tasks for any caller that has the same build of the library. They load
nothing else: no path that comes through the server is ever opened.

One worker starts first. If it does not reach *plait_serve* or the server, the
command says why and fails. From then on workers wait out any absence of the
server. One that dies is replaced; five failures in a row, each within ten
seconds of its start, end the command. One that is sent SIGTERM by itself
finishes its chunk and is not replaced, which makes the pool smaller.

Workers share this command's standard output and error, and have no standard
input. They log warnings unless the setting *log* says otherwise.

Once none of its workers has had work for the setting *remote.idle*, they
leave, and the command exits with 0. It reaps orphans, so it can be the first
process of a container.

# OPTIONS

*-j*, *--jobs* _count_
	From 1 to 4096. By default, one worker for each CPU that the affinity, the
	cgroup and the batch scheduler allow.

*--load* _library_
	A shared library whose tasks to serve. It may be given several times. A name
	without a slash is a file in this directory, or else is looked for as by
	*dlopen*(3).

*--start-timeout* _seconds_
	How long _program_ may run before it calls *plait_serve*. The default is 30.

*--health* [_program_]
	Starts nothing. Exits with 0 if the server knows a worker on this host whose
	process exists and reaches its queues, and with 1 otherwise. One that is
	draining counts. With _program_, only workers of that name count. Run it in
	the workers' own container, with their settings.

# SIGNALS

*SIGTERM*, *SIGINT*, *SIGHUP*
	Workers finish the chunks that they are running, and leave. They also do so
	if this command is killed, or if the signal goes to all of their processes.
	After the setting *remote.drain_timeout*, they go on as for SIGQUIT.

*SIGQUIT*, or *SIGINT* after one of those
	Workers stop their items and leave at once. Their chunks run elsewhere.

# ENVIRONMENT

Workers get *PLAIT_BACKEND=remote*, and *PLAIT_SERVE=start*, which is what makes
*plait_is_worker* true. A service manager can set these two and run _program_
itself; such a worker takes the same signals, except that only SIGQUIT makes it
leave at once. Other values and variables that begin with *PLAIT_SERVE\_* are
private to this command.

If *NOTIFY_SOCKET* is set, as by *Type=notify* in a systemd unit, the command sends
*READY=1* to it once the server knows all workers, and *STOPPING=1* when they begin
to leave. The unit _plait-worker@.service_ is installed among the example files.

# EXIT STATUS

0 once all workers have left, 1 if they could not start, 2 for a bad command line.

# EXAMPLE

```
PLAIT_REMOTE_URL=redis://redis.example.org plait worker -j 8 -- ./render
```

# SEE ALSO

*plait*(1), *plait-cluster*(1), *plait-status*(1), *plait.conf*(5)
