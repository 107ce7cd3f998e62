# shellcheck shell=bash
# libjxl gives the same bytes on Plait's workers as on its own threads.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
jxlpack=$TOP_BUILDDIR/examples/jxlpack/jxlpack
export PLAIT_WORKERS=3

# libjxl works on groups of 256 by 256 pixels.
seq 100000 >digits
for size in '1 1' '520 260'; do
    read -r width height <<<"$size"
    head -c $((3 * width * height)) digits >input
    "$jxlpack" -t "$width" "$height" <input >expected
    [[ $(od -An -N2 -tx1 expected) = ' ff 0a' ]] || fail "this is not JPEG XL"
    for backend in pthreads serial; do
        PLAIT_BACKEND=$backend "$jxlpack" "$width" "$height" <input | cmp - expected ||
            fail "$backend differs on $size"
    done
done

head -c 192 digits >input
PLAIT_OBSERVERS=trace PLAIT_TRACE_FILE=trace.json "$jxlpack" 8 8 <input >out
grep -q pthreads trace.json || fail "no loop went through Plait"
expect_failure 1 'lacks shared memory' env PLAIT_BACKEND=fork "$jxlpack" 8 8 <input
expect_failure 1 'the input is not 2 by 2' "$jxlpack" 2 2 <input
expect_failure 1 'No space left' "$jxlpack" 8 8 <input >/dev/full
expect_failure 2 'usage: jxlpack' "$jxlpack" 8
