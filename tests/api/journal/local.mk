JOURNAL_JOBS = tests/api/journal/jobs.c tests/api/journal/jobs.h

if HAVE_CRITERION
check_PROGRAMS += tests/api/journal/journal.test
TESTS += tests/api/journal/journal.test
tests_api_journal_journal_test_SOURCES = tests/api/journal/files.c tests/api/journal/resume.c \
	$(JOURNAL_JOBS)
tests_api_journal_journal_test_CFLAGS = $(TEST_CFLAGS)
tests_api_journal_journal_test_LDFLAGS = $(TEST_LDFLAGS)
tests_api_journal_journal_test_LDADD = $(TEST_LDADD) -lm
endif

check_PROGRAMS += tests/api/journal/kills.test
TESTS += tests/api/journal/kills.test tests/api/journal/builds.sh
tests_api_journal_kills_test_SOURCES = tests/api/journal/kills.c $(JOURNAL_JOBS)
tests_api_journal_kills_test_CFLAGS = $(TEST_CFLAGS)
tests_api_journal_kills_test_LDFLAGS = $(TEST_LDFLAGS)
tests_api_journal_kills_test_LDADD = tests/support/libsupport.la api/libplait.la
EXTRA_DIST += tests/api/journal/builds.sh tests/api/journal/format-1.journal \
	tests/api/journal/program.c

JOURNAL_KILLS = 1000
.PHONY: soak-journal
soak: soak-journal
soak-journal: all tests/api/journal/kills.test
	. $(top_srcdir)/tests/support/isolate.sh && tests/api/journal/kills.test $(JOURNAL_KILLS)
