if HAVE_REMOTE
check_LTLIBRARIES += tests/remote/librig.la
tests_remote_librig_la_SOURCES = tests/remote/rig.c tests/remote/rig.h
tests_remote_librig_la_CFLAGS = $(TEST_CFLAGS) $(REMOTE_INCLUDES)
tests_remote_librig_la_LIBADD = $(REMOTE_LIBS)

if HAVE_CRITERION
check_PROGRAMS += tests/remote/remote.test
TESTS += tests/remote/remote.test
tests_remote_remote_test_SOURCES = tests/remote/suite.c tests/remote/suite.h tests/remote/maps.c \
	tests/remote/args.c tests/remote/faults.c tests/remote/refusals.c tests/remote/security.c \
	tests/remote/locks.c tests/remote/formats.c backends/remote/url.c backends/remote/wire.c
tests_remote_remote_test_CFLAGS = $(TEST_CFLAGS) $(REMOTE_INCLUDES) -I$(top_srcdir)
# The tests make another build of the program by changing its build id.
tests_remote_remote_test_LDFLAGS = $(TEST_LDFLAGS) -Wl,--build-id=sha1
tests_remote_remote_test_LDADD = tests/remote/librig.la $(TEST_LDADD)
endif

check_PROGRAMS += tests/remote/threads tests/remote/sample
TESTS += tests/remote/threads tests/remote/commands.sh tests/remote/hosts.sh \
	tests/remote/examples.sh tests/remote/conformance.sh
TSAN_TESTS += tests/remote/threads
tests_remote_threads_SOURCES = tests/remote/threads.c
tests_remote_threads_CFLAGS = $(TEST_CFLAGS) $(REMOTE_INCLUDES)
tests_remote_threads_LDFLAGS = $(TEST_LDFLAGS)
tests_remote_threads_LDADD = tests/remote/librig.la tests/support/libsupport.la api/libplait.la
tests_remote_sample_SOURCES = tests/remote/sample.c
tests_remote_sample_LDFLAGS = $(TEST_LDFLAGS)
tests_remote_sample_LDADD = api/libplait.la
endif
EXTRA_DIST += tests/remote/commands.sh tests/remote/hosts.sh tests/remote/examples.sh \
	tests/remote/conformance.sh tests/remote/server.sh
