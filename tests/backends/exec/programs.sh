# shellcheck shell=bash
# Whole programs on exec: one that never serves, and one whose file is replaced while it runs.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"

cat >program.c <<'C'
#include <plait.h>
#include <stdio.h>
#include <unistd.h>
static int square(const plait_call *call)
{
    *(size_t *)call->out = call->index * call->index;
    return 0;
}
PLAIT_TASK(square);
int main(int argc, char **argv)
{
#ifdef SERVES
    if (plait_is_worker())
        return plait_serve();
#endif
    if (argc > 1 && rename(argv[1], argv[0]) != 0)
        return 2;
    size_t out[10];
    if (plait_map(&(plait_job){.fn = square, .count = 10, .out = out, .out_size = sizeof *out}))
        return fprintf(stderr, "%s\n", plait_last_error()->message) > 0;
    return out[9] != 81;
}
C
read -ra compiler <<<"${CC:-cc} ${CFLAGS:-} ${LDFLAGS:-}"
libraries=$TOP_BUILDDIR/api/.libs
build() { "${compiler[@]}" -I"$TOP_SRCDIR/api/include" program.c -L"$libraries" -lplait -Wl,-rpath,"$libraries" "$@"; }
build -o deaf
build -o 'it serves=1' -DSERVES

export PLAIT_BACKEND=exec
expect_failure 1 'if (plait_is_worker()) return plait_serve();' ./deaf
PLAIT_BACKEND=exec,fork ./deaf || fail "the next backend did not run the job"
'./it serves=1' || fail "a program that serves"
'./it serves=1' deaf || fail "a program whose file was replaced"
