# shellcheck shell=bash disable=SC2016
# What `output` promises, on whichever backend the environment names. It needs two workers or more.
ulimit -c 0

build_printer() {
    compile -o printer "$TOP_SRCDIR/tests/api/deal/printer.c" -I"$INSTALLED_INCLUDEDIR" \
        -L"$INSTALLED_LIBDIR" -lplait -Wl,--build-id "$@"
}

check_output() {
    local -x PLAIT_OUTPUT=ordered
    local i
    # Item 0 ends only after item 5 has begun. Opening /dev/stderr loses nothing.
    local script='echo child $1; echo again $1 >/dev/stderr
        case $1 in 0) cat '$PWD'/gate;; 5) : >'$PWD'/gate;; esac'
    rm -f gate && mkfifo gate
    for i in {0..19}; do printf '%s\n' {begin,child,end,error,again}" $i"; done >expected
    ./printer "$script" 20 >got 2>&1
    diff expected got

    PLAIT_OUTPUT=grouped ./printer "$script" 20 >got 2>&1
    [[ $(head -n 1 got) != "begin 0" ]] || fail "grouped output waited for item 0"
    diff <(paste - - - - - <expected | sort) <(paste - - - - - <got | sort)

    expect_failure 1 "crashed with SIG" env ASAN_OPTIONS="${ASAN_OPTIONS-}:handle_segv=0" ./printer die 5 >got
    expect_output "begin 0 end 0 begin 1 begin 2 begin 3 begin 4 end 4" xargs <got
    expect_output "error 0 error 1 error 2 error 3 error 4" xargs < <(grep '^error' stderr)

    expect_output "begin 0 inner 0 inner 1 end 0" xargs < <(./printer nest 1 2>/dev/null)

    ./printer large 2 2>status | cksum >got
    for i in 0 1; do
        echo "begin $i" && head -c 24M /dev/zero | tr '\0' "$(tr 01 ab <<<$i)" && echo "end $i"
    done | cksum | diff - got
    is_sanitized || (($(awk '/^VmHWM/ { print $2 }' status) < 20000)) || fail "$(grep VmHWM status)"
}

# check_map PLAIT: workers of a cluster must have been started with $map_command.
map_command=(sh -c 'printf "<%s>\n" "$1"; test "$1" != bad' sh {})
check_map() {
    local odd='$(touch ran) `touch ran`; "a" '\''b'\'' \ * {}'
    expect_output "<$odd>"$'\n<>\n<z>' "$1" map -- "${map_command[@]}" < <(printf '%s\r\n\nz' "$odd")
    expect_failure 1 "line 2 (bad) failed: sh exited with status 1" \
        "$1" map --keep-going -- "${map_command[@]}" < <(printf '%s\n' a bad c) >got
    expect_output "<a> <bad> <c>" xargs <got
    [[ ! -e ran ]] || fail "a shell read a line"
}
