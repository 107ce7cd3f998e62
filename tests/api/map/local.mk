if HAVE_CRITERION
check_PROGRAMS += tests/api/map/map.test
TESTS += tests/api/map/map.test
tests_api_map_map_test_SOURCES = \
	tests/api/map/bar.c \
	tests/api/map/input.c \
	tests/api/map/items.c \
	tests/api/map/items.h \
	tests/api/map/loopback.c \
	tests/api/map/loopback.h \
	tests/api/map/same.c \
	tests/api/map/teams.c \
	tests/api/map/transports.c
tests_api_map_map_test_CFLAGS = $(TEST_CFLAGS)
tests_api_map_map_test_LDFLAGS = $(TEST_LDFLAGS)
tests_api_map_map_test_LDADD = $(TEST_LDADD) -lm
endif

check_PROGRAMS += tests/api/map/main_exits.test tests/api/map/unload.test
TESTS += tests/api/map/main_exits.test tests/api/map/unload.test
tests_api_map_main_exits_test_SOURCES = tests/api/map/main_exits.c
tests_api_map_main_exits_test_CFLAGS = $(TEST_CFLAGS)
tests_api_map_main_exits_test_LDFLAGS = $(TEST_LDFLAGS)
tests_api_map_main_exits_test_LDADD = api/libplait.la
tests_api_map_unload_test_SOURCES = tests/api/map/unload.c
tests_api_map_unload_test_CFLAGS = $(TEST_CFLAGS)
tests_api_map_unload_test_LDFLAGS = $(TEST_LDFLAGS)

check_LTLIBRARIES += tests/api/map/times2.la tests/api/map/times3.la
tests_api_map_times2_la_SOURCES = tests/api/map/unload_module.c
tests_api_map_times2_la_CFLAGS = $(TEST_CFLAGS)
tests_api_map_times2_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
tests_api_map_times2_la_LIBADD = api/libplait.la
tests_api_map_times3_la_SOURCES = tests/api/map/unload_module.c
tests_api_map_times3_la_CFLAGS = $(TEST_CFLAGS) -DFACTOR=3
tests_api_map_times3_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
tests_api_map_times3_la_LIBADD = api/libplait.la
