# shellcheck shell=bash
# What makes two copies of a program the same build, and what does not.
# shellcheck source=tests/support/server.sh
. "$TOP_SRCDIR/tests/support/server.sh"
libraries=$TOP_BUILDDIR/api/.libs
export PLAIT_BACKEND=remote

cat >main.c <<'END'
#include <plait.h>
#include <stdio.h>
int outer(void);
int offset = OFFSET;
static int item(const plait_call *call)
{
    *(int *)call->out = outer() + offset;
    return 0;
}
PLAIT_TASK(item);
int main(void)
{
    if (plait_is_worker())
        return plait_serve();
    offset = -1; /* what a run does to its variables is no part of its build */
    int out = 0;
    if (plait_map(&(plait_job){.fn = item, .count = 1, .out = &out, .out_size = sizeof out}) != 0)
        return fputs(plait_last_error()->message, stderr), 1;
    printf("%d\n", out);
}
END
echo 'int inner(void); int outer(void) { return inner(); }' >outer.c
echo 'int value = VALUE; int inner(void) { return value; }' >inner.c

# inner DIRECTORY VALUE ID and program DIRECTORY OFFSET ID: ID is the kind of build id.
inner() {
    compile -g0 -shared -fPIC -DVALUE="$2" inner.c -o "$1/libinner.so" -Wl,--build-id="$3"
}
program() {
    # shellcheck disable=SC2016
    compile -g0 -I"$TOP_SRCDIR/api/include" -DOFFSET="$2" main.c -o "$1/program" -L"$1" -louter \
        -L"$libraries" -lplait -Wl,--no-as-needed -lm -Wl,-rpath,"$libraries":'$ORIGIN' -Wl,--build-id="$3"
}
expect_refusal() {
    expect_failure 1 "another build" env PLAIT_REMOTE_WAIT=0 "$@"
}

start_server --loglevel warning
for id in sha1 none; do
    mkdir "$id"
    inner "$id" 1 "$id"
    # shellcheck disable=SC2016
    compile -shared -fPIC outer.c -o "$id/libouter.so" -L"$id" -linner -Wl,-rpath,'$ORIGIN'
    program "$id" 10 "$id"
    start "$plait" worker -j 1 -- "$id/program"
    workers=$!
    await has_workers 1
    for copy in moved library data; do
        cp -r "$id" "$id.$copy"
    done
    expect_output 11 "$id.moved/program"

    inner "$id.library" 2 "$id"
    expect_refusal "$id.library/program"
    expect_output 11 env PLAIT_ANY_BUILD=true "$id.library/program"
    program "$id.data" 20 "$id"
    expect_refusal "$id.data/program"

    # Another copy of a system library, without its build id.
    libm=$(ldd "$id/program" | awk '/libm\.so/ { print $3 }')
    if [[ -f $libm ]]; then
        mkdir -p system
        objcopy --remove-section=.note.gnu.build-id "$libm" "system/${libm##*/}" 2>/dev/null
        expect_output 11 env LD_LIBRARY_PATH="$scratch/system" "$id/program"
    fi
    kill "$workers"
    wait "$workers"
done
