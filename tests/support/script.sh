# shellcheck shell=bash
# Sourced by test scripts. They then run in a scratch directory, and end at the first failure.
set -euo pipefail

scratch=$(mktemp -d)
started=()
clean_up() {
    if [[ ${#started[@]} -gt 0 ]]; then
        kill "${started[@]}" 2>/dev/null || true
        wait "${started[@]}" 2>/dev/null || true
    fi
    chmod -R u+rwX "$scratch"
    rm -rf "$scratch"
}
trap clean_up EXIT
cd "$scratch"

fail() {
    echo "FAILED at line ${BASH_LINENO[-2]}: $*" >&2
    exit 1
}

skip() {
    echo "skipped: $*"
    exit 77
}

# Runs a command in the background, until the script ends.
start() {
    "$@" &
    started+=("$!")
}

# Waits up to a minute for a command to succeed.
await() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        [[ $SECONDS -lt $deadline ]] || fail "never came true: $*"
        sleep 0.02
    done
}

# expect_output TEXT COMMAND...
expect_output() {
    local got
    got=$("${@:2}") || fail "status $? from: ${*:2}"
    [[ $got = "$1" ]] || fail "${*:2}: expected \"$1\", got \"$got\""
}

# expect_failure STATUS TEXT COMMAND...: the text is part of standard error.
expect_failure() {
    local status=0
    "${@:3}" 2>"$scratch/stderr" || status=$?
    if [[ $status != "$1" ]] || { [[ -n $2 ]] && ! grep -qF -- "$2" "$scratch/stderr"; }; then
        fail "${*:3}: expected status $1 and \"$2\", got $status and: $(<"$scratch/stderr")"
    fi
}

has_backend() {
    [[ -e $TOP_BUILDDIR/modules/plait-$1.la ]]
}

# The backends of this build that need no server.
local_backends() {
    local name
    for name in serial pthreads openmp fork; do
        ! has_backend "$name" || echo "$name"
    done
}

is_sanitized() {
    [[ ${CFLAGS-} = *-fsanitize=* ]]
}

# A zombie counts: the first process of a container may reap nobody.
has_ended() {
    ! grep -qs '^State:[[:space:]]*[^Z[:space:]]' "/proc/$1/status"
}

# Sets $released to the prefix of a build of the first release, or skips the test.
need_released() {
    bash "$TOP_SRCDIR/tests/support/build-released.sh" "$TOP_BUILDDIR" || exit
    # shellcheck disable=SC2034
    released=$TOP_BUILDDIR/tests/released/prefix
}

# compile ARGUMENT...: C, with the flags of this build.
compile() {
    # shellcheck disable=SC2086
    ${CC:-cc} ${CFLAGS-} -pthread "$@" ${LDFLAGS-}
}

# compile_cxx ARGUMENT...: C++, against the installed library, with the warnings that users turn on.
compile_cxx() {
    local -a flags
    read -ra flags <<<"$(PKG_CONFIG_PATH=$INSTALLED_LIBDIR/pkgconfig pkg-config --cflags --libs plait)"
    # shellcheck disable=SC2086
    ${CXX:-c++} ${CFLAGS-} -O0 -std=c++17 -pthread -Wall -Wextra -Wpedantic -Wshadow -Wconversion \
        -Wold-style-cast -Werror "$@" ${LDFLAGS-} "${flags[@]}" -Wl,-rpath,"$INSTALLED_LIBDIR"
}

# compile_with OUTPUT SOURCE PKG_CONFIG_MODULE: as a user of the installed library would.
compile_with() {
    local -a flags
    read -ra flags <<<"$(pkg-config --cflags --libs "$3")"
    compile -Wall -Wextra -Werror -o "$1" "$2" "${flags[@]}" -lm \
        -Wl,-rpath,"$(pkg-config --variable=libdir plait)"
}
