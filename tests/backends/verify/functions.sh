# shellcheck shell=bash
# verify names each mistake, and gives right functions the results that serial does.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
[[ ${CFLAGS-} != *-fsanitize=thread* ]] || skip "ThreadSanitizer ends a fork that starts a thread"
here=$TOP_SRCDIR/tests/backends/verify
read -ra flags <<<"$(PKG_CONFIG_PATH=$INSTALLED_LIBDIR/pkgconfig pkg-config --cflags --libs plait)"
flags+=("-Wl,-rpath,$INSTALLED_LIBDIR")
compile -shared -fPIC -o libmine.so "$here/library.c" "${flags[@]}"
compile -o functions "$here/functions.c" -L. -lmine "-Wl,-rpath,$PWD" -lm "${flags[@]}"
export PLAIT_BACKEND=verify
pending=()

fails_with() {
    local said
    # shellcheck disable=SC2086
    ! said=$(./functions $1 2>&1) || fail "$1 passed"
    for text in "${@:2}"; do
        [[ $said = *"$text"* ]] || fail "$1: no \"$text\" in: $said"
    done
}

# wrong 'NAME [HOW]' TEXT...: in the background, since a caller takes a moment to see a finding.
wrong() {
    fails_with "$@" &
    pending+=("$!")
    [[ ${#pending[@]} -lt 8 ]] || finish
}

finish() {
    for pid in "${pending[@]}"; do
        wait "$pid"
    done
    pending=()
}

# right NAME [HOW]: with the same output, files and log.
right() {
    for backend in serial,fork verify; do
        rm -rf log made
        mkdir made
        PLAIT_BACKEND=$backend ./functions "$@" &>"$backend" || fail "$*: $(<"$backend")"
        grep -r '' log made | sort >>"$backend" || true
    done
    diff serial,fork verify || fail "$* differs from serial"
}

for how in map reduce stream submit timeout retries; do
    wrong "global $how" "137: item 137 wrote the global \`total\`" PLAIT_NEED_SHARED_MEMORY
done
wrong 'global batch' 'items 136 to 143 wrote the global'
wrong static_local "item 0 wrote the global \`" 'calls` (functions)'
wrong in_library "\`library_calls\` (libmine.so)"
for how in map submit; do
    wrong "stack $how" "item 137 wrote the caller's stack" PLAIT_NEED_SHARED_MEMORY
done
if ! is_sanitized; then
    for call in heap large 'heap stream' 'heap submit'; do
        wrong "$call" "item 137 wrote the caller's heap"
    done
    wrong mapped "item 137 wrote the caller's mapped memory"
    wrong through_global "item 1 wrote the caller's heap" "\`table\`"
    wrong by_libc "item 0 wrote the caller's heap"
fi
for call in adds 'adds reduce' 'adds batch' maximum sets_bits indexes; do
    wrong "$call" "read \`out\` before writing it" 'Set it before you use it'
done
wrong 'adds_rarely batch' "137: item 137 read \`out\`"
for how in map batch stream; do
    wrong "skips $how" "137: item 137 left \`out\` unwritten" 'every path'
done
wrong late_global 'item 137 gives another result in a fresh process' "\`late\`" 'remove PLAIT_TASK'
wrong 'late_global reduce' "\`late\`"
wrong 'emits_late emit' "\`late\`"
wrong late_pointer "\`table\`"
wrong library_task 'item 1 ' "\`library_scale\`"
wrong pointer_in_arg 'item 0 crashes in a fresh process' 'a pointer in its data' 'at byte 40'
wrong valid_pointer_in_arg 'item 0 gives another result in a fresh process' "byte 48 of \`arg\`"
for how in map batch in-place; do
    wrong "valid_pointer_in_input $how" 'in a fresh process' "at byte 0 of \`in\`"
done
# Without a budget, writes are still found.
PLAIT_VERIFY_BUDGET=0 wrong global 'item 137'
finish

PLAIT_VERIFY_IGNORE='other,libmine*' right in_library
for name in seeded pads pads_in_place prints logs counts mutex threads locks libc files stores nests; do
    right "$name"
done
for how in batch reduce stream submit timeout; do
    right plain "$how"
done
right adds in-place
right global shared
right emits emit
./functions pid >/dev/null
./functions now >/dev/null

if command -v "${CXX%% *}" >/dev/null; then
    compile_cxx -o lambdas "$here/lambdas.cpp"
    expect_output 'odd1.5 5' ./lambdas
    if ! is_sanitized; then
        expect_failure 1 "item 0 wrote the caller's heap" ./lambdas capture
        expect_failure 1 'with_scratch(int)::scratch' ./lambdas static
    fi
fi
