if HAVE_CRITERION
check_PROGRAMS += tests/api/keeper/keeper.test
TESTS += tests/api/keeper/keeper.test
tests_api_keeper_keeper_test_SOURCES = \
	tests/api/keeper/hosts.c \
	tests/api/keeper/local.c \
	tests/api/keeper/process.c \
	tests/api/keeper/suite.c \
	tests/api/keeper/suite.h \
	tests/backends/exec/exec.c
tests_api_keeper_keeper_test_CFLAGS = $(TEST_CFLAGS)
tests_api_keeper_keeper_test_LDADD = $(TEST_LDADD) $(COMMON)
tests_api_keeper_keeper_test_LDFLAGS = $(TEST_LDFLAGS)
endif

TESTS += tests/backends/exec/programs.sh
EXTRA_DIST += tests/backends/exec/programs.sh
TESTS += tests/backends/verify/examples.sh tests/backends/verify/functions.sh
EXTRA_DIST += tests/backends/verify/examples.sh \
	tests/backends/verify/functions.c \
	tests/backends/verify/functions.sh \
	tests/backends/verify/lambdas.cpp \
	tests/backends/verify/library.c
