# A Criterion suite is a check_PROGRAMS entry named tests/AREA/NAME.test, under HAVE_CRITERION.
# A script is tests/AREA/NAME.sh; it exits with 77 to be skipped.
TEST_EXTENSIONS = .test .sh
# A test that hangs fails with status 124.
TEST_SECONDS = 400
LOG_COMPILER = timeout --foreground -k 10 $(TEST_SECONDS)
TEST_LOG_COMPILER = $(LOG_COMPILER)
SH_LOG_COMPILER = $(LOG_COMPILER) bash
TEST_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -I$(top_srcdir)/tests $(CRITERION_CFLAGS)
TEST_LDADD = tests/support/libsupport.la api/libplait.la $(CRITERION_LIBS)
# Nothing refers to the sections that hold Criterion's tests: without them a suite passes empty.
TEST_LDFLAGS = $(AM_LDFLAGS) -Wl,--no-gc-sections -no-install
AM_TESTS_ENVIRONMENT = export TOP_SRCDIR='$(abs_top_srcdir)' TOP_BUILDDIR='$(abs_top_builddir)' \
	CC='$(CC)' CXX='$(CXX)' CFLAGS='$(CFLAGS)' LDFLAGS='$(LDFLAGS)'; \
	export INSTALLED_ROOT='$(INSTALLED_ROOT)' INSTALLED_BINDIR='$(INSTALLED_ROOT)$(bindir)' \
	INSTALLED_LIBDIR='$(INSTALLED_ROOT)$(libdir)' INSTALLED_DATADIR='$(INSTALLED_ROOT)$(datadir)' \
	INSTALLED_INCLUDEDIR='$(INSTALLED_ROOT)$(includedir)'; \
	. '$(abs_top_srcdir)/tests/support/isolate.sh';

# One install, away from its prefix, serves every test. It comes last, since it relinks libraries.
INSTALLED_ROOT = $(abs_top_builddir)/tests/installed
check_DATA = tests/installed.stamp
tests/installed.stamp: $(lib_LTLIBRARIES) $(plugin_LTLIBRARIES) $(bin_PROGRAMS) $(HEADERS) $(DATA) \
		$(plugin_PROGRAMS) $(man_MANS) | $(filter $(check_PROGRAMS) $(check_LTLIBRARIES),$(MAKECMDGOALS))
	$(AM_V_GEN)$(call install_under,$(INSTALLED_ROOT)) && touch $@
install_under = rm -rf '$(1)' && $(MKDIR_P) '$(1)' && \
	{ $(MAKE) $(AM_MAKEFLAGS) -j1 install DESTDIR='$(1)' >'$(1)/log' 2>&1 || ! cat '$(1)/log'; }
CLEANFILES += tests/installed.stamp

.PHONY: clean-installed
clean-local: clean-installed
clean-installed:
	rm -rf '$(INSTALLED_ROOT)'

# For a tree that is built with -fsanitize=thread.
.PHONY: check-threads
check-threads:
	$(AM_V_at)$(MAKE) $(AM_MAKEFLAGS) check TESTS='$(TSAN_TESTS)'

include tests/support/local.mk
include tests/common/local.mk
include tests/api/settings/local.mk
include tests/api/map/local.mk
include tests/api/deal/local.mk
include tests/api/journal/local.mk
include tests/backends/fork/local.mk
include tests/api/keeper/local.mk
include tests/api/trace/local.mk
include tests/api/worker/local.mk
include tests/api/lock/local.mk
include tests/backends/flock/local.mk
include tests/backends/dir/local.mk
include tests/api/store/local.mk
include tests/api/async/local.mk
include tests/api/loop/local.mk
include tests/api/tree/local.mk
include tests/api/cxx/local.mk
include tests/backends/remote/local.mk
include tests/backends/ssh/local.mk
include tests/backends/mpi/local.mk
include tests/plugins/local.mk
include tests/cli/local.mk
include tests/examples/local.mk
include tests/hardening/local.mk
include tests/packaging/local.mk
include tests/scripts/local.mk
include tests/fuzz/local.mk
include tests/bench/local.mk
