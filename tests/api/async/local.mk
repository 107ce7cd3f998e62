if HAVE_CRITERION
check_PROGRAMS += tests/api/async/async.test
TESTS += tests/api/async/async.test
tests_api_async_async_test_SOURCES = tests/api/async/jobs.c \
	tests/api/async/blocked.c tests/api/async/deadlocks.c tests/api/async/promises.c \
	tests/api/async/calls.c tests/api/async/queue.c tests/api/async/runner.c
tests_api_async_async_test_CFLAGS = $(TEST_CFLAGS)
tests_api_async_async_test_LDADD = $(TEST_LDADD) -lm
tests_api_async_async_test_LDFLAGS = $(TEST_LDFLAGS)

check_LTLIBRARIES += tests/api/async/waiting.la
tests_api_async_waiting_la_SOURCES = tests/api/async/waiting_module.c
tests_api_async_waiting_la_CFLAGS = $(TEST_CFLAGS)
tests_api_async_waiting_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
tests_api_async_waiting_la_LIBADD = api/libplait.la
endif

ASYNC_TEST_CFLAGS = $(TEST_CFLAGS)
ASYNC_TEST_LDADD = tests/support/libsupport.la api/libplait.la
if HAVE_LIBUV
ASYNC_TEST_CFLAGS += -DWITH_LOOP
ASYNC_TEST_LDADD += api/libplait-loop.la
endif

check_PROGRAMS += tests/api/async/races.test tests/api/async/faults.test tests/api/async/afar
TESTS += tests/api/async/races.test tests/api/async/faults.test
TSAN_TESTS += tests/api/async/races.test

tests_api_async_races_test_SOURCES = tests/api/async/races.c
tests_api_async_races_test_CFLAGS = $(ASYNC_TEST_CFLAGS)
tests_api_async_races_test_LDADD = $(ASYNC_TEST_LDADD)
tests_api_async_races_test_LDFLAGS = $(TEST_LDFLAGS)

tests_api_async_faults_test_SOURCES = tests/api/async/faults.c tests/support/inject.c
tests_api_async_faults_test_CFLAGS = $(ASYNC_TEST_CFLAGS)
tests_api_async_faults_test_LDADD = $(ASYNC_TEST_LDADD)
tests_api_async_faults_test_LDFLAGS = $(TEST_LDFLAGS) -export-dynamic

tests_api_async_afar_SOURCES = tests/api/async/afar.c
tests_api_async_afar_CFLAGS = $(TEST_CFLAGS)
tests_api_async_afar_LDADD = tests/support/libsupport.la api/libplait.la
tests_api_async_afar_LDFLAGS = $(TEST_LDFLAGS)

if HAVE_REMOTE
TESTS += tests/api/async/remote.sh
endif
if HAVE_MPI
TESTS += tests/api/async/mpi.sh
endif
EXTRA_DIST += tests/api/async/afar.sh tests/api/async/mpi.sh tests/api/async/remote.sh
