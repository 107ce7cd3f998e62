if HAVE_CRITERION
check_PROGRAMS += tests/fork/fork.test
TESTS += tests/fork/fork.test
tests_fork_fork_test_SOURCES = \
	backends/fork/ring.c \
	tests/fork/crashes.c \
	tests/fork/host.c \
	tests/fork/ring.c \
	tests/fork/sizes.c \
	tests/fork/trial.c \
	tests/fork/trial.h \
	tests/fork/warm.c \
	tests/fork/workers.c
tests_fork_fork_test_CFLAGS = $(TEST_CFLAGS)
tests_fork_fork_test_LDADD = $(TEST_LDADD)
tests_fork_fork_test_LDFLAGS = $(TEST_LDFLAGS)
endif

check_PROGRAMS += tests/fork/callers.test
TESTS += tests/fork/callers.test
TSAN_TESTS += tests/fork/callers.test
tests_fork_callers_test_SOURCES = tests/fork/callers.c
tests_fork_callers_test_LDADD = api/libplait.la
tests_fork_callers_test_LDFLAGS = $(TEST_LDFLAGS)

if HAVE_OPENMP
check_PROGRAMS += tests/fork/openmp.test
TESTS += tests/fork/openmp.test
tests_fork_openmp_test_SOURCES = tests/fork/openmp.c
tests_fork_openmp_test_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS)
tests_fork_openmp_test_LDADD = api/libplait.la
tests_fork_openmp_test_LDFLAGS = $(TEST_LDFLAGS)
endif

TESTS += tests/fork/survive.sh
EXTRA_DIST += tests/fork/survive.sh
