# shellcheck shell=bash
# `configure MPICC=...` uses that MPI, or fails. The MPI here is a library of one function.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
command -v autoreconf >/dev/null || skip "autoreconf is not in PATH"
unset CFLAGS LDFLAGS MPICC MPI_CFLAGS MPI_LIBS
read -ra cc <<<"${CC:-cc}"

mkdir m4 include lib
cat >include/mpi.h <<'END'
typedef int MPI_Comm, MPI_Request;
#define MPI_COMM_WORLD 0
int MPI_Comm_idup(MPI_Comm comm, MPI_Comm *copy, MPI_Request *request);
END
echo 'int MPI_Comm_idup(int comm, int *copy, int *request) { return 42; }' >mpi.c
"${cc[@]}" -shared -fPIC -o lib/libmpi.so mpi.c

# wrapper NAME COMMAND: a wrapper that shows the command.
wrapper() {
    printf '#!/bin/sh\ncat <<END\n%s\nEND\n' "$2" >"$1"
    chmod +x "$1"
}
wrapper plain "gcc -flto -I$PWD/include -L$PWD/lib -lmpi"
wrapper quoting "icx -I\"$PWD/include\" -L \"$PWD/lib\" -Xlinker --enable-new-dtags -lmpi"
wrapper broken "gcc -I$PWD/include -L$PWD/lib -lmpi_that_is_gone"

cp "$TOP_SRCDIR"/m4/{mpi,plait}.m4 m4
cat >configure.ac <<END
AC_INIT([probe], [1])
AC_CONFIG_MACRO_DIRS([m4])
AC_PROG_CC
PKG_PROG_PKG_CONFIG
$(grep '^PLAIT_OPTIONAL(\[mpi\]' "$TOP_SRCDIR/configure.ac")
echo "\$MPI_CFLAGS \$MPI_LIBS" >found
AC_OUTPUT
END
aclocal
autoconf

printf '#include <mpi.h>\nint main(void) { return MPI_Comm_idup(0, 0, 0) != 42; }\n' >main.c
for name in plain quoting; do
    ./configure -q MPICC="$PWD/$name"
    read -ra flags <found
    [[ ${flags[*]} != *-flto* ]] || fail "took the wrapper's own options: ${flags[*]}"
    "${cc[@]}" -o main main.c "${flags[@]}"
    ./main || fail "a program did not run on the MPI of the wrapper \"$name\""
done

expect_failure 1 "MPICC=$PWD/missing cannot be run" ./configure -q MPICC="$PWD/missing"
expect_failure 1 "does not link with the flags of MPICC" ./configure -q MPICC="$PWD/broken"
./configure -q MPICC="$PWD/missing" --without-mpi
