RANDOM_JOB = tests/hardening/random_job.c tests/hardening/random_job.h
HARDENING_LDADD = tests/support/libsupport.la api/libplait.la

check_PROGRAMS += tests/hardening/faults.test tests/hardening/property.test tests/hardening/soak
TESTS += tests/hardening/faults.test tests/hardening/property.test
TSAN_TESTS += tests/hardening/property.test

tests_hardening_faults_test_SOURCES = tests/hardening/faults.c tests/support/inject.c
tests_hardening_faults_test_CFLAGS = $(TEST_CFLAGS)
tests_hardening_faults_test_LDFLAGS = $(TEST_LDFLAGS) -export-dynamic
tests_hardening_faults_test_LDADD = $(HARDENING_LDADD)

tests_hardening_property_test_SOURCES = tests/hardening/property.c $(RANDOM_JOB)
tests_hardening_property_test_CFLAGS = $(TEST_CFLAGS)
tests_hardening_property_test_LDFLAGS = $(TEST_LDFLAGS)
tests_hardening_property_test_LDADD = $(HARDENING_LDADD)

tests_hardening_soak_SOURCES = tests/hardening/soak.c $(RANDOM_JOB)
tests_hardening_soak_CFLAGS = $(TEST_CFLAGS)
tests_hardening_soak_LDFLAGS = $(TEST_LDFLAGS)
tests_hardening_soak_LDADD = $(HARDENING_LDADD)

SOAK_CYCLES = 100000
.PHONY: soak
soak: all tests/hardening/soak
	. $(top_srcdir)/tests/support/isolate.sh && tests/hardening/soak $(SOAK_CYCLES)
