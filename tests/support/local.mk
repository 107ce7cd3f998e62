check_LTLIBRARIES += tests/support/libsupport.la
tests_support_libsupport_la_SOURCES = tests/support/support.c tests/support/support.h
tests_support_libsupport_la_CPPFLAGS = $(AM_CPPFLAGS) -DTOP_SRCDIR='"$(abs_top_srcdir)"' \
	-DTOP_BUILDDIR='"$(abs_top_builddir)"'
EXTRA_DIST += tests/support/asan_fork.c
EXTRA_DIST += tests/support/isolate.sh tests/support/script.sh
check_PROGRAMS += tests/support/refuse
tests_support_refuse_SOURCES = tests/support/refuse.c
