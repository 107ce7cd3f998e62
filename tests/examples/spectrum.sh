# shellcheck shell=bash
# FFTW gives the same bytes on Plait's workers as on its own threads.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
spectrum=$TOP_BUILDDIR/examples/spectrum/spectrum
export PLAIT_WORKERS=4

# Any eight digits or newlines are a small, finite double.
seq 1000000 >digits
for size in '1 1' '3 4096' '300 210' '1 131072'; do
    read -r rows columns <<<"$size"
    head -c $((16 * rows * columns)) digits >input
    for settings in pthreads:inline pthreads:shared serial:inline; do
        export PLAIT_BACKEND=${settings%:*} PLAIT_NESTED=${settings#*:}
        "$spectrum" -t "$rows" "$columns" <input >expected
        "$spectrum" "$rows" "$columns" <input | cmp - expected || fail "$settings differs on $size"
    done
done
! cmp -s input expected || fail "nothing was transformed"

# Its loops do go through Plait, and one that is refused leaves no output.
expect_failure 1 'lacks shared memory' env PLAIT_BACKEND=fork "$spectrum" 1 131072 <input >out
[[ ! -s out ]] || fail "a failed run wrote a result"
expect_failure 1 'the input is not 2 by 2' "$spectrum" 2 2 <input
expect_failure 1 'No space left' "$spectrum" 1 131072 <input >/dev/full
expect_failure 2 'usage: spectrum' "$spectrum" 0 8
