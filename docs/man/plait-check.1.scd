plait-check(1)

# NAME

plait-check - test a Plait plugin against every promise that it claims

# SYNOPSIS

*plait check* [_option_...] _name_|_path_

*plait check --list*

# DESCRIPTION

Runs the conformance suite on the plugin _name_, or on the file _path_, which
must be called plait-_name_.so. The plugin's kind and capabilities decide which
checks apply. Each runs in a process of its own, so a crash or a hang is a
failure with a name. What a failed check printed is shown below it.

The suite selects the plugin and sets *workers*, *progress*, *lock.enabled* and
*lock.cluster_dir*. Other settings apply as usual.

When started as a worker, as by *plait cluster*, the command serves the checks'
jobs. A transport needs two workers or more. If it claims isolation, checks
crash and kill its workers, which must be replaced.

# OPTIONS

*--filter* _patterns_
	Runs only these checks. Patterns are separated by commas. Each is a check,
	a group such as *stream*, or a glob. One that matches nothing is an error.

*--skip* _patterns_
	Leaves these out. *plugin/load* always runs.

*--list*
	Prints each check's name and promise.

*--tap*
	Reports in the Test Anything Protocol.

*--fail-fast*
	Stops at the first failure.

*--timeout* _seconds_
	The time limit of each check; 30 by default.

*--launcher* _command_
	Puts this shell command, such as 'mpirun -n 3', in front of each check's.

*--run* _check_
	Runs one check in this very process, with no limit on a hang: for a debugger.

# ENVIRONMENT

*TMPDIR*
	Where checks make their files, those of locks too.

# EXIT STATUS

0 if no check failed, 1 if one did or none applied, 2 for a bad command line.

# SEE ALSO

*plait*(1), *plait-new*(1), *plait-plugin*(7)
