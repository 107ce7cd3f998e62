if HAVE_CRITERION
check_PROGRAMS += tests/api/settings/settings.test tests/api/settings/internal.test
TESTS += tests/api/settings/settings.test tests/api/settings/internal.test
endif

tests_api_settings_settings_test_SOURCES = \
	tests/api/settings/files.c \
	tests/api/loader/loader.c \
	tests/api/settings/log.c \
	tests/api/settings/scopes.c \
	tests/api/settings/sections.c \
	tests/api/settings/values.c
tests_api_settings_settings_test_CFLAGS = $(TEST_CFLAGS)
tests_api_settings_settings_test_LDADD = $(TEST_LDADD)
tests_api_settings_settings_test_LDFLAGS = $(TEST_LDFLAGS)
EXTRA_tests_api_settings_settings_test_DEPENDENCIES = tests/api/settings/fixture.la \
	tests/api/settings/probe.test

# Linked with the library's objects, to reach what it does not export.
tests_api_settings_internal_test_SOURCES = \
	tests/common/cpus.c \
	tests/common/fork_bar.c \
	tests/api/settings/export.c \
	tests/api/settings/memory.c
tests_api_settings_internal_test_CFLAGS = $(TEST_CFLAGS) -I$(top_srcdir)/api
tests_api_settings_internal_test_LDADD = tests/support/libsupport.la $(api_libplait_la_OBJECTS) \
	$(api_libplait_la_LIBADD) $(CRITERION_LIBS)
tests_api_settings_internal_test_DEPENDENCIES = tests/support/libsupport.la api/libplait.la
tests_api_settings_internal_test_LDFLAGS = $(TEST_LDFLAGS) \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup

check_LTLIBRARIES += tests/api/settings/fixture.la
tests_api_settings_fixture_la_SOURCES = tests/api/settings/fixture.c
tests_api_settings_fixture_la_LDFLAGS = $(TEST_MODULE_LDFLAGS)

check_PROGRAMS += tests/api/settings/probe.test
tests_api_settings_probe_test_SOURCES = tests/api/settings/probe.c
tests_api_settings_probe_test_LDADD = api/libplait.la
tests_api_settings_probe_test_LDFLAGS = $(TEST_LDFLAGS)

check_PROGRAMS += tests/api/settings/threads.test
TESTS += tests/api/settings/threads.test
TSAN_TESTS += tests/api/settings/threads.test
tests_api_settings_threads_test_SOURCES = tests/api/settings/threads.c
tests_api_settings_threads_test_LDADD = api/libplait.la
tests_api_settings_threads_test_LDFLAGS = $(TEST_LDFLAGS)

TESTS += tests/api/settings/reference.sh tests/api/settings/released.sh
EXTRA_DIST += tests/api/settings/reference.sh tests/api/settings/released.sh \
	tests/api/settings/released
