# One program holds the suites of all the folders that a map passes through.
if HAVE_CRITERION
check_PROGRAMS += tests/api/map/map.test
TESTS += tests/api/map/map.test
tests_api_map_map_test_SOURCES = \
	tests/api/job/bar.c \
	tests/api/job/fold.c \
	tests/api/job/forks.c \
	tests/api/job/inner.c \
	tests/api/job/input.c \
	tests/api/map/choice.c \
	tests/api/map/plain.c \
	tests/api/map/same.c \
	tests/api/pool/nested.c \
	tests/api/team/teams.c \
	tests/api/deal/streams.c \
	tests/api/deal/transports.c \
	tests/api/worker/wire.c
tests_api_map_map_test_CFLAGS = $(TEST_CFLAGS)
tests_api_map_map_test_LDFLAGS = $(TEST_LDFLAGS)
tests_api_map_map_test_LDADD = $(TEST_LDADD) -lm

check_LTLIBRARIES += tests/api/map/loading.la
tests_api_map_loading_la_SOURCES = tests/api/map/loading_module.c
tests_api_map_loading_la_CFLAGS = $(TEST_CFLAGS)
tests_api_map_loading_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
tests_api_map_loading_la_LIBADD = api/libplait.la
endif

check_PROGRAMS += tests/api/pool/nestings.test
TESTS += tests/api/pool/nestings.test tests/api/pool/model.sh
TSAN_TESTS += tests/api/pool/nestings.test
EXTRA_DIST += tests/api/pool/backlog.pml tests/api/pool/model.sh tests/api/pool/protocol.pml
EXTRA_DIST += tests/api/job/forking.bash tests/api/job/forking.c
tests_api_pool_nestings_test_SOURCES = tests/api/pool/nestings.c
tests_api_pool_nestings_test_CFLAGS = $(TEST_CFLAGS)
tests_api_pool_nestings_test_LDFLAGS = $(TEST_LDFLAGS)
tests_api_pool_nestings_test_LDADD = tests/support/libsupport.la api/libplait.la

check_PROGRAMS += tests/api/pool/backlog.test
TESTS += tests/api/pool/backlog.test
TSAN_TESTS += tests/api/pool/backlog.test
tests_api_pool_backlog_test_SOURCES = tests/api/pool/backlog.c
tests_api_pool_backlog_test_CFLAGS = $(TEST_CFLAGS)
tests_api_pool_backlog_test_LDFLAGS = $(TEST_LDFLAGS)
tests_api_pool_backlog_test_LDADD = tests/support/libsupport.la api/libplait.la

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
