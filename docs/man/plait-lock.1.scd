plait-lock(1)

# NAME

plait-lock - run a command under a lock, or see who holds one

# SYNOPSIS

*plait lock* [*--reach* _reach_] [*--shared* | *--slots* _n_] [*--timeout* _seconds_] _name_ *--* _command_...

*plait lock* [*--reach* _reach_] *--status* [*--json*] _name_

*plait lock* [*--reach* _reach_] [*--slots* _n_] *--break* _name_

# DESCRIPTION

Waits for the lock _name_, runs _command_, and releases the lock when _command_
has ended. A _name_ with a "/" is a path. Put *--* before one that starts with a
dash. It is the lock that programs get from *plait_lock*(3); by default a host
lock on a path also excludes *flock*(1).

The signals HUP, INT, QUIT, TERM, USR1, USR2 and ALRM are passed on to _command_.
Before it has started, they end the wait. If _command_ dies of a signal, or ends
after an INT, QUIT or TERM, the processes that it started get SIGTERM, and the
lock is held until they are gone. Further signals are passed on to them.

If the lock is lost, or its lease runs out and cannot be renewed, _command_ and
all its descendants get SIGTERM, and two seconds later SIGKILL. If *plait lock*
itself is killed, they get SIGKILL at once. What _command_ leaves in the
background when it ends by itself runs on, without the lock.

The lock belongs to *plait lock*, so a _command_ that asks for the same lock
waits for itself. A waiter tells whom it waits for on standard error, unless the
*log* setting says otherwise.

# OPTIONS

*--reach* *host*|*cluster*
	Whom to exclude: the processes of this machine, which is the default, or
	those of other machines too. Without it, *--status* and *--break* act on
	both.

*--shared*
	Holds the lock as one of many readers, who exclude only those that take it
	without this option. By default they are fellow readers of *flock -s*. A
	waiting *plait lock* keeps new readers out, but not those of *flock*(1).

*--slots* _n_
	Holds one of _n_ slots, from 1 to 1024, so that at most _n_ commands run at
	once. It is an error if readers hold the lock, or holders with another _n_.
	With *--break*, frees the slots too.

*--timeout* _seconds_
	Gives up after this long. 0 only tries. The default is to wait for good.

*--status*
	Prints a line for each reach: *free*, *held by* and the owner, or
	*unconfigured* for a bare name without *lock.cluster_dir*. Each reader or
	holder of a slot has a line of its own, which ends in *(shared)*.

*--json*
	Prints the status as an object with *name*, and for each reach a *state*
	(*free*, *held*, *unconfigured*, or *unknown* after an error) and an *owner*.
	Readers and holders of slots are all in the array *holders*, which is there
	only for them; *owner* is then its first.

*--break*
	Frees the lock, whoever holds it. A live holder runs on until its next
	heartbeat. Nothing is deleted that is not a lock. A *flock* lock cannot be
	broken; the error names the process to end.

# ENVIRONMENT

*PLAIT_LOCK_TOKEN*
	Set for _command_: a number that is higher with every grant of the lock.

*PLAIT_LOCK_SLOT*
	Set for _command_ with *--slots*: which slot it has, from 0.

*PLAIT_LOCK_DIR*, *PLAIT_LOCK_CLUSTER_DIR*
	Where bare names live. See *plait.conf*(5) for these and other settings.

# EXIT STATUS

That of _command_, or 128 plus the signal that ended it. Otherwise:

*1*
	The lock could not be used.

*2*
	The arguments are wrong.

*75*
	The wait timed out.

*76*
	The lock was lost while _command_ ran.

*126*, *127*
	_command_ could not be run, or was not found.

*--status* exits with 0 whether the lock is held or free.

# EXAMPLES

Skip a cron job if the last one is still running:

```
plait lock --timeout 0 backup -- ./backup.sh
```

Let one job of a cluster at a time fill a cache on NFS:

```
plait lock --reach cluster /shared/cache/lock -- ./download.sh
```

Give each job one of four GPUs:

```
plait lock --slots 4 gpus -- sh -c 'CUDA_VISIBLE_DEVICES=$PLAIT_LOCK_SLOT ./train'
```

# SEE ALSO

*plait*(1), *plait_lock*(3), *plait.conf*(5), *flock*(1)
