TESTS += tests/backends/dir/model.sh tests/backends/dir/theano.sh
EXTRA_DIST += tests/backends/dir/model.sh tests/backends/dir/protocol.pml tests/backends/dir/theano.sh \
	tests/backends/dir/compilelock_peer.py

if HAVE_CRITERION
check_PROGRAMS += tests/backends/dir/dir.test
TESTS += tests/backends/dir/dir.test
tests_backends_dir_dir_test_SOURCES = tests/backends/dir/client.c tests/backends/dir/client.h \
	tests/backends/dir/evidence.c tests/backends/dir/faults.c \
	tests/backends/dir/files.c tests/backends/dir/leases.c tests/backends/dir/shim.c tests/backends/dir/shim.h
tests_backends_dir_dir_test_CFLAGS = $(TEST_CFLAGS)
tests_backends_dir_dir_test_LDFLAGS = $(TEST_LDFLAGS) -export-dynamic
tests_backends_dir_dir_test_LDADD = $(TEST_LDADD)
endif
