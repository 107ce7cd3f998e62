plait-plugin(7)

# NAME

plait-plugin - the interface of Plait's backends and observers

# SYNOPSIS

```
#include <plait/plugin.h>

const plait_plugin *plait_plugin_init(const plait_host *host);
```

# DESCRIPTION

The plugin _name_ is the file plait-_name_.so, in a directory of the setting
*plugin_path* or in the one that *pkg-config --variable=plugindir plait* prints.
It links nothing of Plait's, and calls the library through _host_.

*plait_plugin_init* runs once, on first use. It returns a struct that lives for
good, with at least _size_, _name_ and one of the members below; or NULL after
_host->fail_. It cannot read settings yet. A plugin is never
unloaded.

_team_
	Has up to a given number of threads call _host->join_. It need not wait for
	them, and the host does what they leave.

_launcher_
	Starts the host's command on a machine, and lets the host reach its standard
	input and output: _start_, and optionally _hosts_. The rest is the host's.

_transport_
	Carries opaque chunks to workers that do not share the caller's memory, and
	their replies back: _open_, _send_, _wait_ and _close_, all on the job's
	thread. A plugin has at most one of a team, a launcher and a transport.

_lock_
	Grants a name to one claim at a time, with a rising token: _acquire_ and
	_release_. Deadlines, reentrancy and heartbeats are the host's.

_observe_
	Is told of jobs, chunks, steals, retries and lock waits, on any thread, while
	the setting *observers* names the plugin.

A callback fails by returning _host->fail_(...). It runs under the scope of the
call that it serves, perhaps concurrently, and perhaps in a forked child, where
the number at _host->forks_ differs.

# COMPATIBILITY

Structs grow only at their end. The host takes the members that an old plugin
lacks as zero, and ignores those that a new one adds. A plugin that needs a newer
host says so with _level_, and an older one then refuses it.

# SEE ALSO

*plait*(1), *plait-new*(1), *plait-check*(1)

The headers plait/plugin.h and plait/plugin/\*.h state each callback's contract.
The manual's page plugins.md has a tutorial and the reference.
