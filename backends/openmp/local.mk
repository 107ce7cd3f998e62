if HAVE_OPENMP
plugin_LTLIBRARIES += modules/plait-openmp.la
modules_plait_openmp_la_SOURCES = backends/openmp/plugin.c
modules_plait_openmp_la_CFLAGS = $(AM_CFLAGS) -fno-plt $(OPENMP_CFLAGS)
modules_plait_openmp_la_LDFLAGS = $(MODULE_LDFLAGS) $(OPENMP_CFLAGS)
modules_plait_openmp_la_LIBADD = $(COMMON)
modules_plait_openmp_la_SOURCES += backends/openmp/lock.c backends/openmp/lock.h
endif
