if HAVE_LIBUV
if HAVE_CRITERION
check_PROGRAMS += tests/api/loop/loop.test
TESTS += tests/api/loop/loop.test
tests_api_loop_loop_test_SOURCES = tests/api/loop/life.c tests/api/loop/tasks.c tests/api/loop/tasks.h
tests_api_loop_loop_test_CFLAGS = $(TEST_CFLAGS) $(LIBUV_CFLAGS)
tests_api_loop_loop_test_LDADD = api/libplait-loop.la $(TEST_LDADD) $(LIBUV_LIBS)
tests_api_loop_loop_test_LDFLAGS = $(TEST_LDFLAGS)
endif
endif
