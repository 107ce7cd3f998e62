plait-map(1)

# NAME

plait-map - run a command for each line of standard input

# SYNOPSIS

*plait map* [*-j* _count_] [*-0*] [_option_...] *--* _command_ [_argument_...]

# DESCRIPTION

Runs _command_ for each line of standard input, several at a time, and starts
before the input has ended. What each command writes to standard output and
error comes out whole, in the order of the lines. Commands have no standard input.

The line takes the place of every *{}*, also inside a word. If there is none, it
is the last argument. No shell reads it, here or on another machine. A line ends
with a newline, with a carriage return and a newline, or with the input. An empty
line is an empty argument. One with a NUL byte, or of more than 131,071 bytes,
fails.

After a failure no later line starts, unless *--keep-going* is given. Standard
error names each line that failed, counted from 1, and says why.

# OPTIONS

*-j*, *--jobs* _count_
	How many commands run at a time. By default that is the setting *workers*:
	one for each CPU.

*-0*, *--null*
	Lines end with a NUL byte, and may hold anything else.

*--backend* _name_
	Where commands run: *fork*, *exec*, *ssh*, *remote*, or another backend that
	isolates. By default it is the first such in the setting *backend*. One that
	lacks the capability *output* needs *--output direct*.

*--output* *ordered*|*grouped*|*direct*
	Prints in the order of the lines, prints as each command ends, or lets commands
	print as they run. Large output waits in a file in *TMPDIR*.

*--timeout* _seconds_
	Kills a command that runs longer, and the programs that it started.

*--retries* _count_
	Runs a command that fails or times out up to so many more times.

*--keep-going*
	Runs every line, even after a failure.

*--journal* _directory_
	Records the lines that have succeeded. A later run skips a line, and does not
	print its output again, if the command, the working directory, the line and its
	number are the same. See *plait-journal*(1).

*--progress*
	Shows the count and the rate on standard error.

*--dry-run*
	Prints each command, quoted for a shell, and runs none.

# OTHER MACHINES

With *ssh*, the hosts in *ssh.hosts* need the same build of *plait* at the same
path, or at *ssh.program*. With *remote*, start the workers as

```
plait worker -- plait map -- COMMAND [ARGUMENT...]
```

They run only that command, for callers that name it in the same words, and take
only lines from the server. Other options are the caller's to give.

# SIGNALS

*SIGINT*, *SIGTERM* and *SIGHUP* end the commands, on every machine, and then
this program. So does the end of the reader of standard output, as *SIGPIPE*.

# EXIT STATUS

0 if every command succeeded, 1 if any failed or could not be run, and 2 for a
bad command line.

# EXAMPLE

```
find . -name '*.log' -print0 | plait map -0 -- gzip {}
plait map -- sh -c 'sort "$1" | uniq -c' sh {} <files
```

# SEE ALSO

*plait*(1), *plait-journal*(1), *plait-worker*(1), *plait.conf*(5), *xargs*(1).
The manual's map.md has a table for users of xargs and GNU parallel.
