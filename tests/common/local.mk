TESTS += tests/common/kernels.sh
# The stages for other systems compile the second.
EXTRA_DIST += tests/common/kernels.sh tests/common/dlopened.c

if HAVE_CRITERION
check_PROGRAMS += tests/common/text.test
TESTS += tests/common/text.test
tests_common_text_test_SOURCES = tests/common/text.c
tests_common_text_test_CFLAGS = $(TEST_CFLAGS)
tests_common_text_test_LDADD = $(COMMON) $(CRITERION_LIBS)
tests_common_text_test_LDFLAGS = $(TEST_LDFLAGS)
endif
