# shellcheck shell=bash
# examples/fetch gets every page from its server, within its bound, and maps them on any backend.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
fetch=$TOP_BUILDDIR/examples/fetch/fetch

# check REQUESTS AT_A_TIME: against the Collatz sequences, as awk counts them.
check() {
    local most expected
    most=$(sed -n "s/^$1 requests, at most \([0-9]*\) at a time$/\1/p" out)
    [[ $most -ge 1 && $most -le $2 ]] || fail "not within $2 at a time: $(<out)"
    expected=$(awk -v last="$1" 'BEGIN {
        for (page = 1; page <= last; page++) {
            lines = 1
            for (n = page; n > 1; n = n % 2 ? 3 * n + 1 : n / 2) lines++
            total += lines
            if (lines > most) { most = lines; longest = page }
        }
        printf "%d lines; the longest page is /%d, with %d", total, longest, most }')
    expect_output "$expected" tail -n 1 out
}

"$fetch" >out
check 10000 200
for backend in $(local_backends); do
    PLAIT_BACKEND=$backend "$fetch" 100 7 >out
    check 100 7
done

expect_failure 2 'usage: fetch' "$fetch" 0
expect_failure 2 'usage: fetch' "$fetch" 10 many
PLAIT_BACKEND=frok expect_failure 1 '"frok"' "$fetch" 10
