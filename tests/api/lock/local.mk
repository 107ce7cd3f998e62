if HAVE_CRITERION
check_PROGRAMS += tests/api/lock/locks.test
TESTS += tests/api/lock/locks.test
tests_api_lock_locks_test_SOURCES = \
	tests/api/lock/holding.c tests/api/lock/jobs.c tests/api/lock/leases.c tests/api/lock/names.c \
	tests/api/lock/namespaces.c tests/api/lock/processes.c tests/api/lock/sharing.c \
	tests/api/lock/waiting.c
tests_api_lock_locks_test_CFLAGS = $(TEST_CFLAGS)
tests_api_lock_locks_test_LDADD = $(TEST_LDADD)
tests_api_lock_locks_test_LDFLAGS = $(TEST_LDFLAGS)
endif

check_PROGRAMS += tests/api/lock/stress tests/api/lock/threads
TESTS += tests/api/lock/stress tests/api/lock/threads
TSAN_TESTS += tests/api/lock/threads
tests_api_lock_stress_SOURCES = tests/api/lock/stress.c
tests_api_lock_stress_CFLAGS = $(TEST_CFLAGS)
tests_api_lock_stress_LDADD = tests/support/libsupport.la api/libplait.la
tests_api_lock_stress_LDFLAGS = $(TEST_LDFLAGS)
tests_api_lock_threads_SOURCES = tests/api/lock/threads.c
tests_api_lock_threads_CFLAGS = $(TEST_CFLAGS)
tests_api_lock_threads_LDADD = tests/support/libsupport.la api/libplait.la
tests_api_lock_threads_LDFLAGS = $(TEST_LDFLAGS)
