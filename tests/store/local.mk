if HAVE_CRITERION
check_PROGRAMS += tests/store/store.test
TESTS += tests/store/store.test
tests_store_store_test_SOURCES = tests/store/store.c tests/store/workers.c
tests_store_store_test_CFLAGS = $(TEST_CFLAGS)
tests_store_store_test_LDADD = $(TEST_LDADD)
tests_store_store_test_LDFLAGS = $(TEST_LDFLAGS)
endif
