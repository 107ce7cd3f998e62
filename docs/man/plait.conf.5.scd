plait.conf(5)

# NAME

plait.conf - settings of programs that use Plait

# DESCRIPTION

Settings choose the backend, the workers and the locks of a program that uses
Plait. *plait config* lists them all with their values, origins and purposes.

A value comes from the first of these that gives one:

. A scope in the program, with _key_=_value_.
. For a job with a label, the job sections that match it.
. The environment. The setting *lock.lease* is *PLAIT_LOCK_LEASE*. An empty
  variable counts as unset.
. The file that *PLAIT_CONFIG* names, which must exist.
. _$XDG_CONFIG_HOME/plait/plait.conf_, or _~/.config/plait/plait.conf_.
. _plait/plait.conf_ in the system's config directory, such as _/etc_.
. A scope in the program, with _key_?=_value_.
. The default.

A program that is setuid, setgid or has file capabilities ignores the
environment, *PLAIT_CONFIG* and the user's file.

# SYNTAX

A line is *[*_section_*]*, _key_ *=* _value_, or a comment. A comment starts with
*#* or *;* at the start of a line or after a space. The setting *lock.lease* is
the key *lease* under *[lock]*. Settings without a dot go under *[plait]*.

Letter case and indentation do not count. Of two lines for one key, the later
wins. Single or double quotes keep a value's outer spaces and comment signs. In
double quotes, a backslash escapes a double quote or a backslash. Nothing is
expanded, and *plugin_path*, *lock.dir* and *lock.cluster_dir* must be absolute.

A file is UTF-8, or UTF-16 with a byte-order mark, and has at most 1 MiB.

# JOB SECTIONS

A section *[job "*_glob_*"]* gives settings to the jobs whose label matches the
pattern, as in *glob*(7), and to their items. Letter case counts in it, and a job
without a label matches none. Keys have their full names, such as
*remote.chunk_time*. Of two sections that match, the later one wins, and that of
a stronger file. A bad value fails only the jobs that get it.

*plait config --job* _label_ shows what such a job gets, and from where.

# VALUES

Booleans
	*true*, *yes*, *on* or *1*; *false*, *no*, *off* or *0*.

Sizes
	Bytes, or a number with *k*, *M*, *G* or *T*, which *B* or *iB* may follow.
	Every unit is a power of 1024.

Times
	Seconds, or a number with *ns*, *us*, *ms*, *s*, *m*, *h* or *d*; or *never*.

# MAIN SETTINGS

*backend*
	Backends in order of preference, separated by commas. The first that meets
	a job's needs runs it.

*workers*
	A number; *auto* or *-1* for the least of the CPU affinity, the cgroup quota
	and the Slurm allocation; *-2* for one less; or a share such as *50%*.

*log*
	*off*, *error*, *warning*, *info* or *debug*.

*log_format*
	*text*, or *json* for an object on each line.

*plugin_path*
	Directories, separated by colons, to search for plugins before the
	installed ones.

# DIAGNOSTICS

A bad value or line makes the program's calls to Plait fail, with a message that
names the file and line or the variable. An unknown key is ignored, since it may
be for a plugin of another program; *plait config* warns of it.

# EXAMPLE

```
[plait]
backend = fork
workers = -2    # all but one

[lock]
lease = 2m

[job "render *"]
backend = remote
```

_share/plait/conf_ under the install prefix holds a file with every setting, and
profiles for a laptop, a container, Slurm and a cluster.

# SEE ALSO

*plait*(1)
