plugin_LTLIBRARIES += modules/plait-flock.la
modules_plait_flock_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_plait_flock_la_LIBADD = $(COMMON)
modules_plait_flock_la_SOURCES = \
	backends/flock/file.c \
	backends/flock/lock_file.c \
	backends/flock/module.h \
	backends/flock/mount.c \
	backends/flock/owner.c \
	backends/flock/plugin.c \
	backends/flock/readers.c \
	backends/flock/record.c
