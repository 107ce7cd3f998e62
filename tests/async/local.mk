if HAVE_CRITERION
check_PROGRAMS += tests/async/async.test
TESTS += tests/async/async.test
tests_async_async_test_SOURCES = tests/async/futures.h tests/async/helpers.h tests/async/jobs.c \
	tests/async/lanes.c tests/async/promises.c tests/async/runner.c
tests_async_async_test_CFLAGS = $(TEST_CFLAGS)
tests_async_async_test_LDADD = $(TEST_LDADD) -lm
tests_async_async_test_LDFLAGS = $(TEST_LDFLAGS)
endif

check_PROGRAMS += tests/async/races.test
TESTS += tests/async/races.test
TSAN_TESTS += tests/async/races.test
tests_async_races_test_SOURCES = tests/async/races.c
tests_async_races_test_CFLAGS = $(TEST_CFLAGS)
tests_async_races_test_LDADD = api/libplait.la
tests_async_races_test_LDFLAGS = $(TEST_LDFLAGS)
if HAVE_LIBUV
tests_async_races_test_CFLAGS += -DWITH_LOOP
tests_async_races_test_LDADD += api/libplait-loop.la
endif
