plait-cluster(1)

# NAME

plait-cluster - run a program on a private server and workers

# SYNOPSIS

*plait cluster* [*-j* _count_] [*--load* _library_]... [*--start-timeout* _seconds_] *--* _program_ [_argument_...]

# DESCRIPTION

Runs _program_ on the remote backend with no set-up. It starts *redis-server*, or
else *valkey-server*, from *PATH*; starts copies of _program_ as workers, as
*plait-worker*(1) does; and once they are ready, runs _program_ itself. When that
ends, it stops the rest and removes their files.

The server listens only on a Unix socket, in a new directory under *TMPDIR* that
only this user can enter, and saves nothing. Signals sent to this command are
passed on to _program_. If the command is killed, the server and the workers die
and _program_ gets SIGTERM; only the directory is left.

# OPTIONS

*-j*, *--jobs* _count_
	How many workers. By default, one for each usable CPU.

*--load* _library_
	The workers serve the tasks of this shared library, and are no copies of
	_program_, which then need not call *plait_serve*. It may be repeated.

*--start-timeout* _seconds_
	How long the server may take to start, and each worker to call
	*plait_serve*. The default is 30.

# ENVIRONMENT

It sets *PLAIT_BACKEND*, *PLAIT_REMOTE_URL*, *PLAIT_REMOTE_USER*,
*PLAIT_REMOTE_PASSWORD*, *PLAIT_REMOTE_NEW_SERVER* and *PLAIT_REMOTE_CACHE_DIR*
for _program_ and its workers. Other settings apply as usual.

# EXIT STATUS

That of _program_, or 128 plus the signal that killed it. 125 if the server or the
workers failed, in which case _program_ is stopped. 2 for a bad command line.

# EXAMPLE

```
plait cluster -j 4 -- ./render scene.json
```

# SEE ALSO

*plait*(1), *plait-worker*(1), *plait-status*(1)
