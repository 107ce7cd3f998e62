plugin_LTLIBRARIES += modules/plait-pthreads.la
modules_plait_pthreads_la_SOURCES = \
	backends/pthreads/crew.c \
	backends/pthreads/crew.h \
	backends/pthreads/plugin.c \
	backends/pthreads/pool.c \
	backends/pthreads/pool.h
modules_plait_pthreads_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_plait_pthreads_la_LIBADD = $(COMMON)
modules_plait_pthreads_la_SOURCES += backends/pthreads/lock.c backends/pthreads/lock.h
