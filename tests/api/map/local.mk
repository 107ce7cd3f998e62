# One program holds the suites of all the folders that a map passes through.
if HAVE_CRITERION
check_PROGRAMS += tests/api/map/map.test
TESTS += tests/api/map/map.test
tests_api_map_map_test_SOURCES = \
	tests/api/job/bar.c \
	tests/api/job/fold.c \
	tests/api/job/inner.c \
	tests/api/job/input.c \
	tests/api/map/choice.c \
	tests/api/map/same.c \
	tests/api/team/teams.c \
	tests/api/deal/streams.c \
	tests/api/deal/transports.c \
	tests/api/worker/wire.c
tests_api_map_map_test_CFLAGS = $(TEST_CFLAGS)
tests_api_map_map_test_LDFLAGS = $(TEST_LDFLAGS)
tests_api_map_map_test_LDADD = $(TEST_LDADD) -lm
endif

check_PROGRAMS += tests/api/map/main_exits.test tests/api/worker/unload.test
TESTS += tests/api/map/main_exits.test tests/api/worker/unload.test
tests_api_map_main_exits_test_SOURCES = tests/api/map/main_exits.c
tests_api_map_main_exits_test_CFLAGS = $(TEST_CFLAGS)
tests_api_map_main_exits_test_LDFLAGS = $(TEST_LDFLAGS)
tests_api_map_main_exits_test_LDADD = api/libplait.la
tests_api_worker_unload_test_SOURCES = tests/api/worker/unload.c
tests_api_worker_unload_test_CFLAGS = $(TEST_CFLAGS)
tests_api_worker_unload_test_LDFLAGS = $(TEST_LDFLAGS)

check_LTLIBRARIES += tests/api/worker/times2.la tests/api/worker/times3.la
tests_api_worker_times2_la_SOURCES = tests/api/worker/unload_module.c
tests_api_worker_times2_la_CFLAGS = $(TEST_CFLAGS)
tests_api_worker_times2_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
tests_api_worker_times2_la_LIBADD = api/libplait.la
tests_api_worker_times3_la_SOURCES = tests/api/worker/unload_module.c
tests_api_worker_times3_la_CFLAGS = $(TEST_CFLAGS) -DFACTOR=3
tests_api_worker_times3_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
tests_api_worker_times3_la_LIBADD = api/libplait.la
