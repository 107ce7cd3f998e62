OUTPUT_TESTS = tests/api/deal/output.sh tests/backends/ssh/output.sh tests/cli/map.sh
TESTS += $(OUTPUT_TESTS)
if HAVE_REMOTE
TESTS += tests/backends/remote/output.sh
endif
EXTRA_DIST += $(OUTPUT_TESTS) tests/backends/remote/output.sh tests/api/deal/output.bash \
	tests/api/deal/printer.c tests/bench/groups/commands.py tests/bench/maps/lines.py
