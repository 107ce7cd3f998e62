if HAVE_CRITERION
check_PROGRAMS += tests/tree/tree.test
TESTS += tests/tree/tree.test
tests_tree_tree_test_SOURCES = tests/tree/tree.c
tests_tree_tree_test_CFLAGS = $(TEST_CFLAGS)
tests_tree_tree_test_LDADD = $(TEST_LDADD)
tests_tree_tree_test_LDFLAGS = $(TEST_LDFLAGS)
endif

if HAVE_JANSSON
TESTS += tests/tree/jsonmap.sh
endif
EXTRA_DIST += tests/tree/jsonmap.sh
