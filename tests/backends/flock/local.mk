if HAVE_CRITERION
check_PROGRAMS += tests/backends/flock/flock.test
TESTS += tests/backends/flock/flock.test
tests_backends_flock_flock_test_SOURCES = tests/backends/flock/flock.c
tests_backends_flock_flock_test_CFLAGS = $(TEST_CFLAGS)
tests_backends_flock_flock_test_LDADD = $(TEST_LDADD)
# The module must find the suite's flock and pwrite, which can be made to fail.
tests_backends_flock_flock_test_LDFLAGS = $(TEST_LDFLAGS) -export-dynamic
endif

flock_scripts = tests/backends/flock/peers.sh tests/backends/flock/sshfs.sh \
	tests/backends/flock/surroundings.sh
TESTS += $(flock_scripts)
EXTRA_DIST += $(flock_scripts)
