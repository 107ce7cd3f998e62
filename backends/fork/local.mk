plugin_LTLIBRARIES += modules/plait-fork.la
modules_plait_fork_la_CFLAGS = $(AM_CFLAGS) -fno-plt
modules_plait_fork_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_plait_fork_la_LIBADD = $(COMMON)
modules_plait_fork_la_SOURCES = backends/fork/plugin.c common/keeping.h
modules_plait_fork_la_SOURCES += backends/fork/lock.c backends/fork/lock.h \
	backends/fork/lock_table.c backends/fork/lock_table.h
