# shellcheck shell=bash
# gzip restores what examples/pgzip writes, and every backend writes the same bytes.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
export PLAIT_WORKERS=3
pgzip=$TOP_BUILDDIR/examples/pgzip/pgzip
block=262144

# Text, then bytes that cannot be compressed.
seq 100000 >text
seq 200000 | gzip -1 | cat text - >mixed

for size in 0 1 $((block - 1)) $block $((block + 1)) $((2 * block)) $((4 * block)); do
    head -c "$size" mixed >input
    PLAIT_BACKEND=serial "$pgzip" input >expected.gz
    gzip -dc expected.gz | cmp - input || fail "$size bytes do not come back"
    for backend in $(local_backends); do
        # From a pipe, reads are short and the source often has to answer "not yet".
        dd if=input bs=7001 status=none | PLAIT_BACKEND=$backend "$pgzip" | cmp - expected.gz ||
            fail "$backend differs from serial on $size bytes"
    done
done

# Levels matter, and cutting the input into blocks costs next to nothing.
cat "$TOP_SRCDIR"/api/*/*.c "$TOP_SRCDIR"/api/*/*.h >source
best=$("$pgzip" -9 source | wc -c)
[[ $best -lt $("$pgzip" -1 source | wc -c) ]] || fail "-9 is no smaller than -1"
[[ $((best * 100)) -lt $(($(gzip -9 <source | wc -c) * 101)) ]] || fail "gzip does 1% better"

# A block goes out while the input is still open and silent.
has_a_block() {
    [[ $(wc -c <slow.gz) -gt 1000 ]]
}
for backend in $(local_backends); do
    : >slow.gz
    { cat text && await has_a_block; } | PLAIT_BACKEND=$backend "$pgzip" >>slow.gz
    gzip -dc slow.gz | cmp - text
done

expect_failure 1 'cannot open the input: No such file' "$pgzip" missing >out
expect_failure 1 'cannot read the input: Is a directory' "$pgzip" . >out
! gzip -t out 2>/dev/null || fail "a failed run left a file that looks whole"
expect_failure 1 'No space left' "$pgzip" text >/dev/full
(
    trap '' XFSZ
    ulimit -f 16
    expect_failure 1 'cannot write the output: File too large' "$pgzip" mixed >out
)
expect_failure 2 'usage: pgzip' "$pgzip" text mixed >out
expect_failure 1 'the output is a terminal' "$pgzip" /dev/null >/dev/ptmx
"$pgzip" -f /dev/null >/dev/ptmx
