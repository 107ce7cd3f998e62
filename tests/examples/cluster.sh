# shellcheck shell=bash
# The examples give on a cluster what they give on this machine.
# shellcheck source=tests/support/server.sh
. "$TOP_SRCDIR/tests/support/server.sh"
ulimit -c 0

# agrees NAME ARGUMENT...: with the file `input` as standard input.
agrees() {
    local program=$TOP_BUILDDIR/examples/$1/$1
    [[ -x $program ]] || return 0 # it needs a library that this build lacks
    PLAIT_BACKEND=serial "$program" "${@:2}" <input >expected
    "$plait" cluster -j 2 -- "$program" "${@:2}" <input >got
    [[ -s got ]] || fail "$1 printed nothing"
    cmp expected got || fail "$1 differs from serial"
}

seq 400000 >input
mkdir tree
cp input "$TOP_SRCDIR"/api/include/plait/*.h tree
agrees wc tree
agrees wc --total
agrees pgzip
echo '{"a": [12, 97, {"b": 600851475143}], "c": 1001}' >input
agrees jsonmap factor

status=0
"$plait" cluster -j 2 -- "$TOP_BUILDDIR/examples/survive/survive" &>report || status=$?
[[ $status = 1 ]] || fail "survive exited with $status: $(<report)"
for pattern in '^row 0: 111 steps$' '^row 2: .*SIGSEGV' '^    at split_row \(' \
    '^row 4: .*timed out' '^row 5: .*not a number' '^4 of 7 rows'; do
    grep -Eq -- "$pattern" report || fail "no '$pattern' in: $(<report)"
done
