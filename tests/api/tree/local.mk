if HAVE_CRITERION
check_PROGRAMS += tests/api/tree/tree.test
TESTS += tests/api/tree/tree.test
tests_api_tree_tree_test_SOURCES = tests/api/tree/tree.c
tests_api_tree_tree_test_CFLAGS = $(TEST_CFLAGS)
tests_api_tree_tree_test_LDADD = $(TEST_LDADD)
tests_api_tree_tree_test_LDFLAGS = $(TEST_LDFLAGS)
endif
