if HAVE_REMOTE
if HAVE_CRITERION
check_PROGRAMS += tests/backends/remote/remote.test
TESTS += tests/backends/remote/remote.test
tests_backends_remote_remote_test_SOURCES = tests/backends/remote/suite.c tests/backends/remote/suite.h tests/backends/remote/maps.c \
	tests/backends/remote/args.c tests/backends/remote/faults.c tests/backends/remote/refusals.c tests/backends/remote/security.c \
	tests/backends/remote/jobs.c backends/remote/command.c backends/remote/share.c \
	tests/backends/remote/locks.c tests/backends/remote/formats.c backends/remote/url.c backends/remote/wire.c
tests_backends_remote_remote_test_CFLAGS = $(TEST_CFLAGS) $(REMOTE_INCLUDES) -I$(top_srcdir)
# The tests make another build of the program by changing its build id.
tests_backends_remote_remote_test_LDFLAGS = $(TEST_LDFLAGS) -Wl,--build-id=sha1
tests_backends_remote_remote_test_LDADD = $(TEST_LDADD) common/libcommon.la $(REMOTE_LIBS)
endif

check_PROGRAMS += tests/backends/remote/threads tests/backends/remote/sample
TESTS += tests/backends/remote/threads tests/backends/remote/hosts.sh tests/backends/remote/conformance.sh
TESTS += tests/backends/remote/forgetful.sh tests/backends/remote/forks.sh
TESTS += tests/backends/remote/released.sh tests/backends/remote/status.sh
TESTS += tests/backends/remote/monitor.sh
TSAN_TESTS += tests/backends/remote/threads
tests_backends_remote_threads_SOURCES = tests/backends/remote/threads.c
tests_backends_remote_threads_CFLAGS = $(TEST_CFLAGS) $(REMOTE_INCLUDES)
tests_backends_remote_threads_LDFLAGS = $(TEST_LDFLAGS)
tests_backends_remote_threads_LDADD = tests/support/libsupport.la api/libplait.la $(REMOTE_LIBS)
tests_backends_remote_sample_SOURCES = tests/backends/remote/sample.c
tests_backends_remote_sample_LDFLAGS = $(TEST_LDFLAGS)
tests_backends_remote_sample_LDADD = api/libplait.la
endif
EXTRA_DIST += tests/backends/remote/forgetful.sh tests/backends/remote/forks.sh
EXTRA_DIST += tests/backends/remote/hosts.sh tests/backends/remote/released.sh \
	tests/backends/remote/conformance.sh
EXTRA_DIST += tests/backends/remote/monitor.sh tests/backends/remote/status.sh
