TESTS += tests/cli/command.sh
EXTRA_DIST += tests/cli/command.sh
