plait-journal(1)

# NAME

plait-journal - show the jobs that a journal holds

# SYNOPSIS

*plait journal* [*--json*] [_directory_]

# DESCRIPTION

With the setting *journal*=_directory_, a program's jobs record their finished
items there, and a later run takes them up. *plait journal* shows what is
recorded. It changes nothing, and may run while a program writes. _directory_ is
by default that of the setting.

A job is one task, in one build, with one *arg* and seed. Its recorded items are
those of all its runs, so they exceed its count if the input has changed, or if
two runs went on at once.

To clear a journal, remove its directory.

# OPTIONS

*--json*
	Prints one object, with *directory*, the array *jobs*, and *damaged_bytes*,
	the number of bytes that are torn or damaged. Later versions may add members.

Each job has these members:

*id*, *kind*, *task*, *file*, *build*, *seed*
	What identifies it, as strings. *kind* is map, reduce or stream.

*recorded*, *delivered*
	How many items have a result, and how many a stream's sink has taken.

*runs*, *bytes*
	How many runs had anything to record, and the size of their records.

*label*, *count*, *time*
	Of the latest of those runs: its label or null, its number of items or null
	for a stream, and when it began, in seconds since 1970.

# EXAMPLE

```
$ PLAIT_JOURNAL=run.d timeout -s KILL 60 ./render
$ plait journal run.d | head -n 1
render_frame (map): 1412 items recorded of 9000
$ PLAIT_JOURNAL=run.d ./render
```

# EXIT STATUS

0 on success, also if part of the journal is damaged; 1 if it cannot be read or
has a newer format; 2 for a bad command line.

# SEE ALSO

*plait*(1), *plait.conf*(5), *plait_map*(3)
