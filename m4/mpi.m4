# PLAIT_MPI: sets MPI_CFLAGS and MPI_LIBS, and found=yes if there is an MPI.
# If MPICC is given, it is that MPI or an error. Otherwise it is the one that pkg-config knows.
AC_DEFUN([PLAIT_MPI], [
AC_ARG_VAR([MPICC], [the C compiler wrapper of the MPI to build with])
AS_IF([test -n "$MPICC"], [PLAIT_MPI_OF_WRAPPER],
      [PKG_CHECK_MODULES([MPI], [mpi-c], [found=yes],
         [PKG_CHECK_MODULES([MPI], [ompi-c], [found=yes],
            [PKG_CHECK_MODULES([MPI], [mpich], [found=yes], [:])])])])
])

# Only the mpi module may link MPI, so CC compiles everything and the wrapper gives its flags.
# A wrapper that is CC itself needs none.
AC_DEFUN([PLAIT_MPI_OF_WRAPPER], [
AC_MSG_CHECKING([for the MPI of $MPICC])
mpi_command= mpi_previous= MPI_CFLAGS= MPI_LIBS=
AS_IF([test "x$MPICC" != "x$CC" && ! mpi_command=$($MPICC -show 2>&AS_MESSAGE_LOG_FD)],
      [AC_MSG_ERROR([MPICC=$MPICC cannot be run, or does not answer -show; name the mpicc of an MPI])])
# Some wrappers quote their paths, and xargs reads quotes.
for mpi_word in $(AS_ECHO(["$mpi_command"]) | xargs printf '%s\n'); do
  AS_CASE([$mpi_previous],
          [-Xlinker], [mpi_word=-Wl,$mpi_word],
          [-I | -L | -isystem], [mpi_word=$mpi_previous$mpi_word])
  AS_CASE([$mpi_word],
          [-I?* | -D?* | -isystem?*], [MPI_CFLAGS="$MPI_CFLAGS $mpi_word"],
          [-L?* | -l?* | -Wl,* | -pthread | /*.so | /*.a], [MPI_LIBS="$MPI_LIBS $mpi_word"])
  # Without a run path, the loader could take the system's MPI for this one.
  AS_CASE([$mpi_word],
          [-L/usr/lib | -L/usr/lib64 | -L/usr/lib/*-linux-gnu], [],
          [-L/*], [MPI_LIBS="$MPI_LIBS -Wl,-rpath,${mpi_word@%:@-L}"])
  mpi_previous=$mpi_word
done
AC_MSG_RESULT([$MPI_CFLAGS$MPI_LIBS])
mpi_saved_cppflags=$CPPFLAGS mpi_saved_libs=$LIBS
CPPFLAGS="$MPI_CFLAGS $CPPFLAGS" LIBS="$MPI_LIBS $LIBS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([@%:@include <mpi.h>],
                  [MPI_Comm copy; MPI_Request request;
                   return MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);])],
               [found=yes],
               [AC_MSG_ERROR([an MPI 3 program does not link with the flags of MPICC=$MPICC; see config.log])])
CPPFLAGS=$mpi_saved_cppflags LIBS=$mpi_saved_libs
])
