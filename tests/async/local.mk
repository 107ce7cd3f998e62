if HAVE_CRITERION
check_PROGRAMS += tests/async/async.test
TESTS += tests/async/async.test
tests_async_async_test_SOURCES = tests/async/futures.h tests/async/helpers.h tests/async/jobs.c \
	tests/async/blocked.c tests/async/lanes.c tests/async/promises.c tests/async/runner.c
tests_async_async_test_CFLAGS = $(TEST_CFLAGS)
tests_async_async_test_LDADD = $(TEST_LDADD) -lm
tests_async_async_test_LDFLAGS = $(TEST_LDFLAGS)
endif

ASYNC_TEST_CFLAGS = $(TEST_CFLAGS)
ASYNC_TEST_LDADD = api/libplait.la
if HAVE_LIBUV
ASYNC_TEST_CFLAGS += -DWITH_LOOP
ASYNC_TEST_LDADD += api/libplait-loop.la
endif

check_PROGRAMS += tests/async/races.test tests/async/faults.test tests/async/afar
TESTS += tests/async/races.test tests/async/faults.test
TSAN_TESTS += tests/async/races.test

tests_async_races_test_SOURCES = tests/async/races.c tests/async/check.h
tests_async_races_test_CFLAGS = $(ASYNC_TEST_CFLAGS)
tests_async_races_test_LDADD = $(ASYNC_TEST_LDADD)
tests_async_races_test_LDFLAGS = $(TEST_LDFLAGS)

tests_async_faults_test_SOURCES = tests/async/faults.c tests/hardening/inject.c
tests_async_faults_test_CFLAGS = $(ASYNC_TEST_CFLAGS)
tests_async_faults_test_LDADD = tests/support/libsupport.la $(ASYNC_TEST_LDADD)
tests_async_faults_test_LDFLAGS = $(TEST_LDFLAGS) -export-dynamic

tests_async_afar_SOURCES = tests/async/afar.c
tests_async_afar_CFLAGS = $(TEST_CFLAGS)
tests_async_afar_LDADD = api/libplait.la
tests_async_afar_LDFLAGS = $(TEST_LDFLAGS)

if HAVE_REMOTE
TESTS += tests/async/remote.sh
endif
if HAVE_MPI
TESTS += tests/async/mpi.sh
endif
EXTRA_DIST += tests/async/afar.sh tests/async/mpi.sh tests/async/remote.sh
