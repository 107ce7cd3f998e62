if HAVE_CRITERION
check_PROGRAMS += tests/lock/locks.test
TESTS += tests/lock/locks.test
tests_lock_locks_test_SOURCES = tests/lock/flock.c tests/lock/harness.c tests/lock/harness.h \
	tests/lock/holding.c tests/lock/jobs.c tests/lock/leases.c tests/lock/names.c \
	tests/lock/processes.c tests/lock/waiting.c
tests_lock_locks_test_CFLAGS = $(TEST_CFLAGS)
tests_lock_locks_test_LDADD = $(TEST_LDADD)
# Modules must find the suite's flock and pwrite, which can be made to fail.
tests_lock_locks_test_LDFLAGS = $(TEST_LDFLAGS) -export-dynamic
endif

check_PROGRAMS += tests/lock/stress tests/lock/threads
TESTS += tests/lock/stress tests/lock/threads
TSAN_TESTS += tests/lock/threads
tests_lock_stress_SOURCES = tests/lock/stress.c
tests_lock_stress_CFLAGS = $(TEST_CFLAGS)
tests_lock_stress_LDADD = tests/support/libsupport.la api/libplait.la
tests_lock_stress_LDFLAGS = $(TEST_LDFLAGS)
tests_lock_threads_SOURCES = tests/lock/threads.c
tests_lock_threads_CFLAGS = $(TEST_CFLAGS)
tests_lock_threads_LDADD = tests/support/libsupport.la api/libplait.la
tests_lock_threads_LDFLAGS = $(TEST_LDFLAGS)

LOCK_SCRIPTS_TO_RUN = tests/lock/buildcache.sh tests/lock/command.sh tests/lock/peers.sh
TESTS += $(LOCK_SCRIPTS_TO_RUN)
EXTRA_DIST += $(LOCK_SCRIPTS_TO_RUN) tests/lock/common.sh
