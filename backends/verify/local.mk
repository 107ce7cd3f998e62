plugin_LTLIBRARIES += modules/plait-verify.la
modules_plait_verify_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_plait_verify_la_LIBADD = $(COMMON)
modules_plait_verify_la_SOURCES = \
	backends/verify/fresh.c \
	backends/verify/heap.c \
	backends/verify/images.c \
	backends/verify/job.c \
	backends/verify/memory.c \
	backends/verify/memory.h \
	backends/verify/module.h \
	backends/verify/out.c \
	backends/verify/plugin.c \
	backends/verify/replay.c \
	backends/verify/sandbox.c \
	backends/verify/watch.c
