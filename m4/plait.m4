# PLAIT_OPTIONAL(name, HAVE_NAME's suffix, what it is for, test that sets found=yes)
# Builds what is found. --with-name makes its absence an error; --without-name skips the test.
AC_DEFUN([PLAIT_OPTIONAL], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1], [$3 (default: if found)])], [], [with_$1=check])
found=no
AS_IF([test "x$with_$1" != xno], [$4])
AS_IF([test "x$with_$1" = xyes && test $found = no],
      [AC_MSG_ERROR([--with-$1 was given, but what it needs was not found: $3])])
AS_IF([test $found = yes], [AC_DEFINE([HAVE_$2], [1], [$3])])
AM_CONDITIONAL([HAVE_$2], [test $found = yes])
plait_summary="$plait_summary
$(printf '  %-10s %-4s %s' '$1' $found '$3')"
])

# PLAIT_OPTIONAL_PKG(name, PREFIX, what it is for, pkg-config modules)
AC_DEFUN([PLAIT_OPTIONAL_PKG],
[PLAIT_OPTIONAL([$1], [$2], [$3], [PKG_CHECK_MODULES([$2], [$4], [found=yes], [:])])])

# PLAIT_WC_RULE(NAME, text for printf, what it means if wc finds two words there)
# The wc example agrees with this machine's wc.
AC_DEFUN([PLAIT_WC_RULE], [
AC_MSG_CHECKING([whether wc $3])
AS_CASE([$(printf '$2\n' | LC_ALL=C wc -w)], [*2], [answer=yes rule=1], [answer=no rule=0])
AC_MSG_RESULT([$answer])
AC_DEFINE_UNQUOTED([$1], [$rule], [1 if wc $3])
])
