check_LTLIBRARIES += tests/support/libsupport.la
tests_support_libsupport_la_SOURCES = \
	tests/support/board.c tests/support/board.h \
	tests/support/check.c tests/support/check.h \
	tests/support/children.c tests/support/children.h \
	tests/support/events.c tests/support/events.h \
	tests/support/log.c tests/support/log.h \
	tests/support/loopback.c tests/support/loopback.h \
	tests/support/scratch.c tests/support/scratch.h \
	tests/support/support.c tests/support/support.h \
	tests/support/threads.c tests/support/threads.h
if HAVE_CRITERION
tests_support_libsupport_la_SOURCES += tests/support/futures.h \
	tests/support/items.c tests/support/items.h \
	tests/support/locks.c tests/support/locks.h \
	tests/support/scripted.c tests/support/scripted.h \
	tests/support/settings.c tests/support/settings.h
endif
if HAVE_REMOTE
tests_support_libsupport_la_SOURCES += tests/support/server.c tests/support/server.h
endif
tests_support_libsupport_la_CFLAGS = $(TEST_CFLAGS) $(REMOTE_INCLUDES) -fvisibility=hidden
tests_support_libsupport_la_CPPFLAGS = $(AM_CPPFLAGS) -DTOP_SRCDIR='"$(abs_top_srcdir)"' \
	-DTOP_BUILDDIR='"$(abs_top_builddir)"'
EXTRA_DIST += tests/support/asan_fork.c
EXTRA_DIST += tests/support/isolate.sh tests/support/script.sh
check_PROGRAMS += tests/support/refuse
tests_support_refuse_SOURCES = tests/support/refuse.c
EXTRA_DIST += tests/README.md \
	tests/support/build-released.sh \
	tests/support/inject.h \
	tests/support/locks.sh \
	tests/support/mpi-leaks.supp \
	tests/support/mpi.sh \
	tests/support/plugins.sh \
	tests/support/server.sh

.PHONY: clean-released
clean-local: clean-released
clean-released:
	rm -rf tests/released
