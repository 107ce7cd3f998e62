# shellcheck shell=bash
# forking.c, on whichever backend the environment names.

build_forking() {
    compile -o forking "$TOP_SRCDIR/tests/api/job/forking.c" -I"$INSTALLED_INCLUDEDIR" \
        -L"$INSTALLED_LIBDIR" -lplait -Wl,--build-id -Wl,-rpath,"$INSTALLED_LIBDIR"
}

# A parent that lost a host or a chunk to its child would recover, but with a warning.
check_forking() {
    # The child leaves what the job had allocated.
    ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0 PLAIT_LOG=warning ./forking 2>said || fail "$(<said)"
    [[ ! -s said ]] || fail "$(<said)"
}
