lib_LTLIBRARIES += api/libplait.la
EXTRA_DIST += api/libplait.sym

include_HEADERS = api/include/plait.h api/include/plait.hpp
pkginclude_HEADERS = \
	api/include/plait/base.h \
	api/include/plait/cancel.h \
	api/include/plait/error.h \
	api/include/plait/future.h \
	api/include/plait/journal.h \
	api/include/plait/lock.h \
	api/include/plait/log.h \
	api/include/plait/map.h \
	api/include/plait/plugin.h \
	api/include/plait/runner.h \
	api/include/plait/settings.h \
	api/include/plait/store.h \
	api/include/plait/task.h \
	api/include/plait/trace.h \
	api/include/plait/tree.h
cxxincludedir = $(pkgincludedir)/cxx
cxxinclude_HEADERS = \
	api/include/plait/cxx/job.hpp \
	api/include/plait/cxx/lock.hpp \
	api/include/plait/cxx/map.hpp \
	api/include/plait/cxx/task.hpp \
	api/include/plait/cxx/value.hpp \
	api/include/plait/cxx/work.hpp
pluginincludedir = $(pkgincludedir)/plugin
plugininclude_HEADERS = \
	api/include/plait/plugin/keeper.h \
	api/include/plait/plugin/launcher.h \
	api/include/plait/plugin/lock.h \
	api/include/plait/plugin/observer.h \
	api/include/plait/plugin/transport.h

api_libplait_la_SOURCES =
api_libplait_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/api $(LIBDW_CFLAGS) \
	-DPL_SYSCONFDIR='"$(sysconfdir)"'
api_libplait_la_LIBADD = $(COMMON)
# nodelete: our threads and fork handlers outlive a dlclose.
# now: each forked worker would otherwise bind the same symbols anew.
api_libplait_la_LDFLAGS = $(AM_LDFLAGS) -version-info 2:0:1 -Wl,-z,nodelete -Wl,-z,now \
	-Wl,-Bsymbolic-functions -Wl,--version-script=$(top_srcdir)/api/libplait.sym
EXTRA_api_libplait_la_DEPENDENCIES = api/libplait.sym

# Of the core alone, since a process has room for one.
EXTRA_DIST += common/musl_exit.sym
if STAND_IN_FOR_EXIT
api_libplait_la_SOURCES += common/musl_exit.c
api_libplait_la_LDFLAGS += -Wl,--defsym=exit=__wrap_exit \
	-Wl,--version-script=$(top_srcdir)/common/musl_exit.sym
STATIC_LDFLAGS = -Wl,--wrap=exit,-u,exit,-u,__wrap_exit,--eh-frame-hdr
BIN_LDFLAGS += $(if $(filter no,$(enable_shared)),$(STATIC_LDFLAGS))
endif

# Plugins are found beside the library, in the build tree as in an installed one.
all-local: api/libplait.la
	$(AM_V_at)test -L api/.libs/plait || $(LN_S) ../../modules/.libs api/.libs/plait
