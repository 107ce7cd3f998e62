check_PROGRAMS += tests/api/worker/float.test
TESTS += tests/api/worker/float.test
tests_api_worker_float_test_SOURCES = tests/api/worker/float.c
tests_api_worker_float_test_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/api
tests_api_worker_float_test_LDADD = api/libplait.la -lm
tests_api_worker_float_test_LDFLAGS = $(TEST_LDFLAGS)

TESTS += tests/api/worker/library.sh
EXTRA_DIST += tests/api/worker/library.sh tests/api/worker/library_caller.c \
	tests/api/worker/library_tasks.c
