plait-new(1)

# NAME

plait-new - start a Plait plugin from a template

# SYNOPSIS

*plait new* _name_ [*--kind* team|launcher|transport|lock]

# DESCRIPTION

Makes the folder _name_, which must not exist, and writes a working plugin into
it: one C file with a setting of its own, and a Makefile. A name starts with a
letter, and has up to 40 lower-case letters, digits, hyphens and underscores.

*make* builds plait-_name_.so with the flags from *pkg-config*(1). *make check*
runs *plait-check*(1) on it, and *make install* copies it to Plait's plugin
directory.

# OPTIONS

*--kind team*
	Starts threads for each job. This is the default.

*--kind launcher*
	Starts workers behind a prefix, such as *srun* or *docker exec*, which its
	setting gives.

*--kind transport*
	Forks a process for each chunk, and survives crashes. A chunk or a reply may
	have up to 64 MiB.

*--kind lock*
	Locks files with *fcntl*(2), and so excludes the processes of one machine.

# EXIT STATUS

0 on success, 1 if the files cannot be written, 2 for a bad command line.

# SEE ALSO

*plait*(1), *plait-check*(1), *plait-plugin*(7)
