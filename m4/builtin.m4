# PLAIT_BUILTIN: which shipped plugins go into the library. Call it after LT_INIT, and before the
# optional parts are looked for. api/builtin.mk does the linking.
AC_DEFUN([PLAIT_BUILTIN], [
AC_ARG_WITH([builtin],
            [AS_HELP_STRING([--with-builtin@<:@=NAME,...@:>@],
                            [build these plugins into the library; with no names, all that need no
                             other library (default: those if a static library is built)])],
            [], [with_builtin=$enable_static])
plait_plain="dir exec flock fork pthreads serial ssh trace"
AS_CASE([$with_builtin], [yes], [with_builtin=$plait_plain], [no], [with_builtin=])
BUILTIN=$(echo $(echo "$with_builtin" | tr ', ' '\n\n' | sort -u))

plait_table=
for name in $BUILTIN; do
    AS_CASE([$name],
            [openmp], [BUILTIN_LIBS="$BUILTIN_LIBS \$(OPENMP_CFLAGS)"],
            [remote], [BUILTIN_LIBS="$BUILTIN_LIBS \$(REMOTE_LIBS)"])
    AS_CASE([" $plait_plain openmp remote "], [*" $name "*], [],
            [AC_MSG_ERROR([$name cannot be built in; these can: $plait_plain openmp remote])])
    eval "plait_asked=\$with_$name; with_$name=yes"
    AS_IF([test "x$plait_asked" = xno],
          [AC_MSG_ERROR([--with-builtin names $name, but --without-$name was given])])
    BUILTIN_OBJECTS="$BUILTIN_OBJECTS modules/builtin-$name.lo"
    plait_table="$plait_table X($name)"
done

# Without shared objects, a plugin is built in or left out.
AS_IF([test $enable_shared = no], [
for name in openmp remote mpi tbb; do
    AS_CASE([" $BUILTIN "], [*" $name "*], [continue])
    eval "plait_asked=\$with_$name; with_$name=no"
    AS_IF([test "x$plait_asked" = xyes],
          [AC_MSG_ERROR([--with-$name needs shared libraries, unless --with-builtin can name it])])
done])

AS_IF([test -n "$BUILTIN"], [
AC_CHECK_TOOL([OBJCOPY], [objcopy])
AS_IF([test -z "$OBJCOPY"], [AC_MSG_ERROR([built-in plugins need objcopy, from binutils])])
# objcopy cannot hide the symbols of code that is compiled only when it is linked.
AS_CASE(["$CC $CFLAGS"], [*-flto*], [CFLAGS="$CFLAGS -fno-lto"])
plait_summary="$plait_summary
  built in: $BUILTIN"])

AC_DEFINE_UNQUOTED([PL_BUILTINS(X)], [$plait_table], [The plugins that are built into the library])
AC_SUBST([BUILTIN])
AC_SUBST([BUILTIN_LIBS])
AC_SUBST([BUILTIN_OBJECTS])
AC_SUBST([enable_shared])
])
