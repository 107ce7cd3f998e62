if HAVE_CRITERION
check_PROGRAMS += tests/map/map.test
TESTS += tests/map/map.test
tests_map_map_test_SOURCES = \
	tests/map/bar.c \
	tests/map/input.c \
	tests/map/items.c \
	tests/map/items.h \
	tests/map/loopback.c \
	tests/map/loopback.h \
	tests/map/same.c \
	tests/map/teams.c \
	tests/map/transports.c
tests_map_map_test_CFLAGS = $(TEST_CFLAGS)
tests_map_map_test_LDFLAGS = $(TEST_LDFLAGS)
tests_map_map_test_LDADD = $(TEST_LDADD) -lm
endif

check_PROGRAMS += tests/map/main_exits.test tests/map/unload.test
TESTS += tests/map/main_exits.test tests/map/unload.test
tests_map_main_exits_test_SOURCES = tests/map/main_exits.c
tests_map_main_exits_test_CFLAGS = $(TEST_CFLAGS)
tests_map_main_exits_test_LDFLAGS = $(TEST_LDFLAGS)
tests_map_main_exits_test_LDADD = api/libplait.la
tests_map_unload_test_SOURCES = tests/map/unload.c
tests_map_unload_test_CFLAGS = $(TEST_CFLAGS)
tests_map_unload_test_LDFLAGS = $(TEST_LDFLAGS)

check_LTLIBRARIES += tests/map/times2.la tests/map/times3.la
tests_map_times2_la_SOURCES = tests/map/unload_module.c
tests_map_times2_la_CFLAGS = $(TEST_CFLAGS)
tests_map_times2_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
tests_map_times2_la_LIBADD = api/libplait.la
tests_map_times3_la_SOURCES = tests/map/unload_module.c
tests_map_times3_la_CFLAGS = $(TEST_CFLAGS) -DFACTOR=3
tests_map_times3_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)
tests_map_times3_la_LIBADD = api/libplait.la
