if HAVE_CRITERION
check_PROGRAMS += tests/api/store/store.test
TESTS += tests/api/store/store.test
tests_api_store_store_test_SOURCES = tests/api/store/cost.c tests/api/store/store.c tests/api/store/workers.c
tests_api_store_store_test_CFLAGS = $(TEST_CFLAGS)
tests_api_store_store_test_LDADD = $(TEST_LDADD)
tests_api_store_store_test_LDFLAGS = $(TEST_LDFLAGS)
endif
