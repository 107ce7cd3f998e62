TESTS += tests/dir/model.sh tests/dir/theano.sh
EXTRA_DIST += tests/dir/model.sh tests/dir/protocol.pml tests/dir/theano.sh \
	tests/dir/compilelock_peer.py

if HAVE_CRITERION
check_PROGRAMS += tests/dir/dir.test
TESTS += tests/dir/dir.test
tests_dir_dir_test_SOURCES = tests/dir/actor.c tests/dir/actor.h tests/dir/faults.c \
	tests/dir/files.c tests/dir/leases.c tests/dir/shim.c tests/dir/shim.h
tests_dir_dir_test_CFLAGS = $(TEST_CFLAGS)
tests_dir_dir_test_LDFLAGS = $(TEST_LDFLAGS) -export-dynamic
tests_dir_dir_test_LDADD = $(TEST_LDADD)
endif
