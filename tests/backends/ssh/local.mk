SSH_TESTS = tests/backends/ssh/conformance.sh tests/backends/ssh/faults.sh tests/backends/ssh/forks.sh \
	tests/backends/ssh/hosts.sh
TESTS += $(SSH_TESTS)
EXTRA_DIST += $(SSH_TESTS) tests/backends/ssh/sample.bash tests/backends/ssh/sample.c \
	tests/support/ssh.sh tests/bench/groups/ssh.py tests/bench/ssh/ssh.sh
