plugin_LTLIBRARIES += modules/plait-pthreads.la
modules_plait_pthreads_la_SOURCES = \
	backends/pthreads/crew.c \
	backends/pthreads/crew.h \
	backends/pthreads/plugin.c \
	backends/pthreads/pool.c \
	backends/pthreads/pool.h
modules_plait_pthreads_la_LDFLAGS = $(MODULE_LDFLAGS)
include backends/pthreads/lock.mk
