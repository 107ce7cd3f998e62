EXTRA_DIST += api/loop/libplait-loop.sym

if HAVE_LIBUV
lib_LTLIBRARIES += api/libplait-loop.la
pkginclude_HEADERS += api/include/plait/loop.h

api_libplait_loop_la_SOURCES = \
	api/loop/loop.c \
	api/loop/loop.h \
	api/loop/task.c \
	api/loop/thread.c \
	api/loop/waiters.c
api_libplait_loop_la_CPPFLAGS = $(AM_CPPFLAGS) $(LIBUV_CFLAGS)
api_libplait_loop_la_LIBADD = $(COMMON) api/libplait.la $(LIBUV_LIBS)
# nodelete: a loop's thread outlives a dlclose.
api_libplait_loop_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:1:0 -Wl,-z,nodelete -Wl,-rpath,'$$ORIGIN' \
	-Wl,-Bsymbolic-functions -Wl,--version-script=$(top_srcdir)/api/loop/libplait-loop.sym
EXTRA_api_libplait_loop_la_DEPENDENCIES = api/loop/libplait-loop.sym
endif
