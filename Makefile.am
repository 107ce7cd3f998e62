# One Makefile for the whole tree. Each folder adds to these lists in its own local.mk.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_srcdir)/api/include
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden $(WARNINGS) -Wstrict-prototypes \
	-Wmissing-prototypes
AM_LDFLAGS = -pthread -Wl,--gc-sections

plugindir = $(libdir)/plait
MODULE_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -shared
# Libtool only builds a shared object for something that it could install.
TEST_MODULE_LDFLAGS = $(MODULE_LDFLAGS) -rpath /nowhere

# Installed files find each other by relative paths, so that the prefix can be moved.
relative = $(shell $(SHELL) $(top_srcdir)/scripts/relative-path '$(1)' '$(2)')
BIN_LDFLAGS = $(AM_LDFLAGS) -Wl,-rpath,'$$ORIGIN/$(call relative,$(bindir),$(libdir))'

lib_LTLIBRARIES =
plugin_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
EXTRA_LTLIBRARIES =
pkgconfig_DATA =
man_MANS =
TESTS =
# Plain programs among TESTS, which also run under ThreadSanitizer.
TSAN_TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = .clang-format .clang-tidy .flake8 .mypy.ini

include common/local.mk
include api/local.mk
include api/base/local.mk
include api/settings/local.mk
include api/pool/local.mk
include api/loader/local.mk
include api/trace/local.mk
include api/wait/local.mk
include api/lock/local.mk
include api/store/local.mk
include api/journal/local.mk
include api/job/local.mk
include api/team/local.mk
include api/worker/local.mk
include api/deal/local.mk
include api/keeper/local.mk
include api/map/local.mk
include api/tree/local.mk
include api/async/local.mk
include api/host/local.mk
include api/loop/local.mk
include api/package/local.mk
include backends/serial/local.mk
include backends/pthreads/local.mk
include backends/openmp/local.mk
include backends/fork/local.mk
include backends/exec/local.mk
include backends/verify/local.mk
include backends/flock/local.mk
include backends/dir/local.mk
include backends/ssh/local.mk
include backends/remote/local.mk
include backends/mpi/local.mk
include plugins/local.mk
include api/builtin.mk
include cli/local.mk
include cli/completion/local.mk
include conf/local.mk
include examples/local.mk
include docs/local.mk
include scripts/local.mk
include tests/local.mk
