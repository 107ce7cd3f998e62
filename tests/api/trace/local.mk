if HAVE_CRITERION
check_PROGRAMS += tests/api/trace/trace.test
TESTS += tests/api/trace/trace.test
tests_api_trace_trace_test_SOURCES = tests/api/trace/trace.c
tests_api_trace_trace_test_CFLAGS = $(TEST_CFLAGS) -g
tests_api_trace_trace_test_LDADD = $(TEST_LDADD)
tests_api_trace_trace_test_LDFLAGS = $(TEST_LDFLAGS)

# -S drops the debug information and keeps the symbols.
check_LTLIBRARIES += tests/api/trace/first.la tests/api/trace/second.la
tests_api_trace_first_la_SOURCES = tests/api/trace/module.c
tests_api_trace_first_la_CFLAGS = $(TEST_CFLAGS) -DHELPER=first_helper
tests_api_trace_first_la_LDFLAGS = $(TEST_MODULE_LDFLAGS) -Wl,-S -Wl,--build-id=0x01020304
tests_api_trace_second_la_SOURCES = tests/api/trace/module.c
tests_api_trace_second_la_CFLAGS = $(TEST_CFLAGS) -DHELPER=second_helper
tests_api_trace_second_la_LDFLAGS = $(TEST_MODULE_LDFLAGS) -Wl,-S -Wl,--build-id=0x05060708
endif
