plait(1)

# NAME

plait - show and use Plait's backends, settings and locks

# SYNOPSIS

*plait backends* [*--json*] [_name_]

*plait config* [*--job* _label_] [*--json*]

*plait config get* _key_ [*--job* _label_] [*--json*]

*plait* _command_ [_argument_...]

*plait* *--help* | *--version*

# DESCRIPTION

Plait is a library for parallel maps and locks, whose backend is chosen at run
time. *plait* reads the same settings and finds the same plugins as a program
that uses the library.

*plait --help* lists the commands of this build, and *plait* _command_ *--help*
describes one. Those that are not below have pages of their own.

# COMMANDS

*backends* [_name_]
	Loads every plugin in reach, and shows its kind, capabilities and path, or
	why it cannot load. With a _name_, it shows that one, and fails if it cannot
	be used.

*config*
	Shows each setting's value, origin and purpose. It warns of unknown keys in
	the environment and the files, and of backends that cannot be loaded. It fails
	on a bad value. Secrets and the passwords in URLs are replaced by asterisks.
	With *--job*, it shows what a job with that label gets; see *plait.conf*(5).

*config get* _key_
	Prints one bare value, with secrets hidden likewise.

# JSON

With *--json*, standard output is an array of objects, or one object for
*config get*. A member that does not apply is null. Later versions may add
members.

*backends*
	*name*, *path*, *summary*, *error* (why it cannot load), *kind* (team,
	transport, lock or observer), *locks* (whom they exclude: threads, forks,
	host or cluster) and *capabilities*, an array of the words below.

*config*
	*name*, *value*, *origin*, *error*, *variable*, *default*, *accepts* and
	*help*.

# CAPABILITIES

shared-memory
	Items run in the caller's memory.

caller-only
	Items run on the calling thread.

isolation
	An item may crash or time out without harm to the caller.

inherit
	Workers are fresh copies of the caller, so any function can be mapped.

remote
	Workers may be on other machines.

output
	It can carry what items print, for the setting *output*.

locks
	It provides locks.

events
	It can be named in the *observers* setting.

# EXIT STATUS

0 on success, 1 on failure, and 2 for bad usage. A command with a page of its own
may have others.

# SEE ALSO

*plait-check*(1), *plait-cluster*(1), *plait-journal*(1), *plait-lock*(1),
*plait-map*(1), *plait-new*(1), *plait-status*(1), *plait-worker*(1), *plait.conf*(5)
