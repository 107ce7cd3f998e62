# shellcheck shell=bash
# Tasks in a shared library run in other processes, for a program that never calls plait_serve.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
ulimit -c 0
plait=$INSTALLED_BINDIR/plait
export ASAN_OPTIONS=${ASAN_OPTIONS-}:handle_segv=0 UBSAN_OPTIONS=${UBSAN_OPTIONS-}:halt_on_error=0

# build OUTPUT FLAG...
build() {
    compile -g -O1 -fno-sanitize=undefined -fPIC -shared -I"$INSTALLED_INCLUDEDIR" -o "$@" \
        "$TOP_SRCDIR/tests/api/worker/library_tasks.c" -L"$INSTALLED_LIBDIR" -lplait \
        -Wl,-rpath,"$INSTALLED_LIBDIR" -Wl,-z,lazy
}
two="./it's \$two; *.so"
build "$two"
build three.so -DFACTOR=3
compile -o caller "$TOP_SRCDIR/tests/api/worker/library_caller.c" -ldl

PLAIT_BACKEND=fork expect_failure 1 'SIGSEGV in dereference' ./caller "$two" crash
mv stderr crash.fork
PLAIT_BACKEND=fork expect_failure 1 multiply ./caller "$two" fail
mv stderr fail.fork
same_as_fork() {
    expect_output 6 ./caller "$two" map
    expect_output 1 ./caller "$two" share
    for mode in crash fail; do
        expect_failure 1 '' ./caller "$two" $mode
        diff $mode.fork stderr || fail "$PLAIT_BACKEND tells of a $mode in other words than fork"
    done
}

export PLAIT_BACKEND=exec
same_as_fork
expect_output 9 ./caller ./three.so map

has_backend remote && command -v redis-server >/dev/null || exit 0
export PLAIT_BACKEND=remote PLAIT_REMOTE_URL=unix://$scratch/socket PLAIT_REMOTE_NEW_SERVER=true
start redis-server --port 0 --unixsocket "$scratch/socket" --save '' >/dev/null
await test -S socket
start env LOADED="$scratch/loaded" "$plait" worker -j 1 --load "$two"
same_as_fork

# The caller's library is there to be loaded, but only the worker's command line may say so.
PLAIT_REMOTE_WAIT=100ms expect_failure 1 'another build' ./caller ./three.so map
PLAIT_ANY_BUILD=true expect_output 6 ./caller ./three.so map
expect_output 2 sort -u loaded

# One worker may serve several libraries, and a bare name is a file here if there is one.
expect_output 9 "$plait" cluster -j 1 --load "$two" --load three.so -- ./caller ./three.so map

head -c 2000 three.so >short.so
expect_failure 1 'cannot load ./short.so: the file is cut short' "$plait" worker --load ./short.so
expect_failure 1 'cannot load absent.so' "$plait" worker --load absent.so
! grep -q 'begin its main' stderr || fail "a library has no main: $(<stderr)"
expect_failure 2 'either --load or a program' "$plait" worker --load three.so -- ./caller
