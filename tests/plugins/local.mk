TSAN_TESTS += tests/plugins/teams.sh tests/plugins/locks.sh
PLUGIN_TESTS = \
	tests/plugins/broken.sh \
	tests/plugins/forks.sh \
	tests/plugins/interface.sh \
	tests/plugins/launchers.sh \
	tests/plugins/locks.sh \
	tests/plugins/runtimes.sh \
	tests/plugins/spawn.sh \
	tests/plugins/teams.sh \
	tests/plugins/trace.sh \
	tests/plugins/tutorial.sh
TESTS += $(PLUGIN_TESTS)
EXTRA_DIST += $(PLUGIN_TESTS) \
	tests/plugins/abi.bash \
	tests/plugins/abidiff.sh \
	tests/plugins/broken/broken.h \
	tests/plugins/broken/faults \
	tests/plugins/broken/launcher.c \
	tests/plugins/broken/lock.c \
	tests/plugins/broken/plugin.c \
	tests/plugins/broken/transport.c \
	tests/plugins/conform.bash \
	tests/plugins/freeze.bash \
	tests/plugins/inline.c \
	tests/plugins/newer.c \
	tests/plugins/program.c \
	tests/plugins/public_abi.py \
	tests/plugins/recorded \
	tests/plugins/released.sh \
	tests/plugins/trace_test.py \
	tests/plugins/traced.c
include tests/plugins/frozen.mk

FREEZE = bash '$(top_srcdir)/tests/plugins/freeze.bash'
FREEZE_PATHS = '$(abs_top_srcdir)' '$(INSTALLED_ROOT)$(includedir)' '$(INSTALLED_ROOT)$(libdir)'

.PHONY: abi-record
abi-record: tests/installed.stamp
	CC='$(CC)' $(FREEZE) record $(FREEZE_PATHS)

# The symbol list changes the library, so the baseline is taken from a second build.
.PHONY: abi-freeze
abi-freeze:
	for step in symbols baseline record; do \
		$(MAKE) $(AM_MAKEFLAGS) tests/installed.stamp && \
		CC='$(CC)' $(FREEZE) $$step $(FREEZE_PATHS) || exit 1; \
	done
