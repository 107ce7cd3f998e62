if HAVE_CRITERION
check_PROGRAMS += tests/settings/settings.test tests/settings/internal.test
TESTS += tests/settings/settings.test tests/settings/internal.test
endif

tests_settings_settings_test_SOURCES = \
	tests/settings/common.c \
	tests/settings/common.h \
	tests/settings/files.c \
	tests/settings/loader.c \
	tests/settings/log.c \
	tests/settings/scopes.c \
	tests/settings/values.c
tests_settings_settings_test_CFLAGS = $(TEST_CFLAGS)
tests_settings_settings_test_LDADD = $(TEST_LDADD)
tests_settings_settings_test_LDFLAGS = $(TEST_LDFLAGS)
EXTRA_tests_settings_settings_test_DEPENDENCIES = tests/settings/fixture.la \
	tests/settings/probe.test

# Linked with the library's objects, to reach what it does not export.
tests_settings_internal_test_SOURCES = \
	tests/settings/common.c \
	tests/settings/cpus.c \
	tests/settings/export.c \
	tests/settings/memory.c
tests_settings_internal_test_CFLAGS = $(TEST_CFLAGS) -I$(top_srcdir)/api
tests_settings_internal_test_LDADD = tests/support/libsupport.la $(api_libplait_la_OBJECTS) \
	$(api_libplait_la_LIBADD) $(CRITERION_LIBS)
tests_settings_internal_test_DEPENDENCIES = tests/support/libsupport.la api/libplait.la
tests_settings_internal_test_LDFLAGS = $(TEST_LDFLAGS) \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup

check_LTLIBRARIES += tests/settings/fixture.la
tests_settings_fixture_la_SOURCES = tests/settings/fixture.c
tests_settings_fixture_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)

check_PROGRAMS += tests/settings/probe.test
tests_settings_probe_test_SOURCES = tests/settings/probe.c
tests_settings_probe_test_LDADD = api/libplait.la
tests_settings_probe_test_LDFLAGS = $(TEST_LDFLAGS)

check_PROGRAMS += tests/settings/threads.test
TESTS += tests/settings/threads.test
TSAN_TESTS += tests/settings/threads.test
tests_settings_threads_test_SOURCES = tests/settings/threads.c
tests_settings_threads_test_LDADD = api/libplait.la
tests_settings_threads_test_LDFLAGS = $(TEST_LDFLAGS)

TESTS += tests/settings/reference.sh
EXTRA_DIST += tests/settings/reference.sh
