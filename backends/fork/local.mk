plugin_LTLIBRARIES += modules/plait-fork.la
modules_plait_fork_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_plait_fork_la_LIBADD = $(COMMON)
modules_plait_fork_la_SOURCES = \
	backends/fork/channel.c \
	backends/fork/channel.h \
	backends/fork/fork.h \
	backends/fork/forker.c \
	backends/fork/forker.h \
	backends/fork/plugin.c \
	backends/fork/ring.c \
	backends/fork/ring.h \
	backends/fork/stacks.c \
	backends/fork/stacks.h \
	backends/fork/transport.c \
	backends/fork/warm.c \
	backends/fork/warm.h \
	backends/fork/worker_set.c \
	backends/fork/worker_set.h \
	backends/fork/worker_slot.c \
	backends/fork/worker_slot.h \
	backends/fork/worker.c \
	backends/fork/worker.h

modules_plait_fork_la_SOURCES += backends/fork/lock.c backends/fork/lock.h \
	backends/fork/lock_table.c backends/fork/lock_table.h
