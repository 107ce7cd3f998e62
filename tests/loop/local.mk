if HAVE_LIBUV
if HAVE_CRITERION
check_PROGRAMS += tests/loop/loop.test
TESTS += tests/loop/loop.test
tests_loop_loop_test_SOURCES = tests/loop/life.c tests/loop/tasks.c tests/loop/tasks.h
tests_loop_loop_test_CFLAGS = $(TEST_CFLAGS) $(LIBUV_CFLAGS)
tests_loop_loop_test_LDADD = api/libplait-loop.la $(TEST_LDADD) $(LIBUV_LIBS)
tests_loop_loop_test_LDFLAGS = $(TEST_LDFLAGS)
endif
TESTS += tests/loop/fetch.sh
endif
EXTRA_DIST += tests/loop/fetch.sh
