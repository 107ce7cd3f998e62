if HAVE_CRITERION
check_PROGRAMS += tests/trace/trace.test
TESTS += tests/trace/trace.test
tests_trace_trace_test_SOURCES = tests/trace/trace.c
tests_trace_trace_test_CFLAGS = $(TEST_CFLAGS) -g
tests_trace_trace_test_LDADD = $(TEST_LDADD)
tests_trace_trace_test_LDFLAGS = $(TEST_LDFLAGS)

# -S drops the debug information and keeps the symbols.
check_LTLIBRARIES += tests/trace/first.la tests/trace/second.la
tests_trace_first_la_SOURCES = tests/trace/module.c
tests_trace_first_la_CFLAGS = $(TEST_CFLAGS) -DHELPER=first_helper
tests_trace_first_la_LDFLAGS = $(TEST_MODULE_LDFLAGS) -Wl,-S -Wl,--build-id=0x01020304
tests_trace_second_la_SOURCES = tests/trace/module.c
tests_trace_second_la_CFLAGS = $(TEST_CFLAGS) -DHELPER=second_helper
tests_trace_second_la_LDFLAGS = $(TEST_MODULE_LDFLAGS) -Wl,-S -Wl,--build-id=0x05060708
endif
