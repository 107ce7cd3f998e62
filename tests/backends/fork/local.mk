if HAVE_CRITERION
check_PROGRAMS += tests/backends/fork/fork.test
TESTS += tests/backends/fork/fork.test
tests_backends_fork_fork_test_SOURCES = \
	api/keeper/ring.c \
	tests/api/keeper/ring.c \
	tests/backends/fork/crashes.c \
	tests/backends/fork/host.c \
	tests/backends/fork/sizes.c \
	tests/backends/fork/warm.c \
	tests/backends/fork/workers.c \
	tests/common/child.c
tests_backends_fork_fork_test_CFLAGS = $(TEST_CFLAGS) -I$(top_srcdir)/api
tests_backends_fork_fork_test_LDADD = $(TEST_LDADD) $(COMMON)
tests_backends_fork_fork_test_LDFLAGS = $(TEST_LDFLAGS)
endif

check_PROGRAMS += tests/backends/fork/callers.test
TESTS += tests/backends/fork/callers.test
TSAN_TESTS += tests/backends/fork/callers.test
tests_backends_fork_callers_test_SOURCES = tests/backends/fork/callers.c
tests_backends_fork_callers_test_LDADD = api/libplait.la
tests_backends_fork_callers_test_LDFLAGS = $(TEST_LDFLAGS)

if HAVE_OPENMP
check_PROGRAMS += tests/backends/fork/openmp.test
TESTS += tests/backends/fork/openmp.test
tests_backends_fork_openmp_test_SOURCES = tests/backends/fork/openmp.c
tests_backends_fork_openmp_test_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS)
tests_backends_fork_openmp_test_LDADD = api/libplait.la
tests_backends_fork_openmp_test_LDFLAGS = $(TEST_LDFLAGS)
endif

TESTS += tests/backends/fork/kernels.sh tests/backends/fork/stacks.sh
EXTRA_DIST += tests/backends/fork/kernels.sh tests/backends/fork/stacks.sh
