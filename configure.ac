AC_PREREQ([2.69])
AC_INIT([Plait], [1.1.0], [], [plait])
AC_CONFIG_SRCDIR([api/include/plait.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
# The syntax warnings would take shared flags, such as TEST_LDFLAGS, for typos.
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability -Wno-syntax])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AC_PROG_LN_S
LT_INIT([disable-static dlopen])
PLAIT_BUILTIN
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([timer_create], [rt])
AC_CHECK_FUNC([on_exit])
AM_CONDITIONAL([STAND_IN_FOR_EXIT], [test "x$ac_cv_func_on_exit" != xyes])
# musl-gcc leaves this out, and then no stack can be unwound.
AS_IF([test "x$ac_cv_func_on_exit" != xyes], [LDFLAGS="$LDFLAGS -Wl,--eh-frame-hdr"])
PKG_CHECK_MODULES([XXHASH], [libxxhash >= 0.8], [],
                  [AC_MSG_ERROR([xxHash was not found; on Debian and Ubuntu it is libxxhash-dev])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings in the source errors])])
WARNINGS="-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wundef"
AS_IF([test "x$enable_werror" = xyes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

PLAIT_OPTIONAL([openmp], [OPENMP], [the openmp backend],
               [AC_OPENMP
                AS_IF([test -n "$OPENMP_CFLAGS"], [found=yes])])
PLAIT_OPTIONAL_PKG([remote], [REMOTE], [the remote backend (hiredis, OpenSSL)], [hiredis openssl])
PLAIT_OPTIONAL([mpi], [MPI], [the mpi backend], [PLAIT_MPI])
PLAIT_OPTIONAL_PKG([tbb], [TBB], [the tbb plugin (oneTBB)], [tbb >= 2021])
PLAIT_OPTIONAL_PKG([libuv], [LIBUV], [libplait-loop], [libuv])
PLAIT_OPTIONAL_PKG([libdw], [LIBDW], [file and line in traces], [libdw])
PLAIT_OPTIONAL_PKG([zlib], [ZLIB], [the pgzip example], [zlib])
PLAIT_OPTIONAL_PKG([jansson], [JANSSON], [the jsonmap example], [jansson])
PLAIT_OPTIONAL_PKG([fftw], [FFTW], [the spectrum example], [fftw3 >= 3.3.9])
PLAIT_OPTIONAL_PKG([libjxl], [LIBJXL], [the jxlpack example], [libjxl >= 0.7 libjxl_threads])
PLAIT_OPTIONAL_PKG([criterion], [CRITERION], [the test suites], [criterion])
PLAIT_OPTIONAL([scdoc], [SCDOC], [man pages],
               [AC_PATH_PROG([SCDOC], [scdoc])
                AS_IF([test -n "$SCDOC"], [found=yes])])

PLAIT_WC_RULE([WC_COUNTS_UNPRINTABLE], [a \001], [counts unprintable bytes as words])
PLAIT_WC_RULE([WC_SPLITS_AT_A0], [a\240b], [splits words at the byte 0xa0])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([Plait $PACKAGE_VERSION will be installed under $prefix, with:$plait_summary])
