plugin_LTLIBRARIES += modules/plait-pthreads.la
modules_plait_pthreads_la_SOURCES = \
	backends/pthreads/lock.c \
	backends/pthreads/lock.h \
	backends/pthreads/plugin.c
modules_plait_pthreads_la_CFLAGS = $(AM_CFLAGS) -fno-plt
modules_plait_pthreads_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_plait_pthreads_la_LIBADD = $(COMMON)
