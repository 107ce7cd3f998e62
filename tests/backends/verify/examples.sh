# shellcheck shell=bash
# Every example gives under verify what it gives by default, with no alarm or warning.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
[[ ${CFLAGS-} != *-fsanitize=thread* ]] || skip "ThreadSanitizer ends a fork that starts a thread"
ulimit -c 0
export PLAIT_WORKERS=2
tried=()

# same COMMAND...: with the file `input` as standard input.
same() {
    for backend in pthreads,fork verify; do
        rm -rf cache builds
        status=0
        PLAIT_BACKEND=$backend "$@" <input &>"$backend" || status=$?
        [[ -s $backend ]] || fail "$1 printed nothing"
        # A timeout strikes at any line, and requests overlap by chance.
        sed -i -E 's/\(survive[^)]*\)//; s/at most [0-9]+ at a time//' "$backend"
        echo "status $status" >>"$backend"
        [[ ! -e builds ]] || sort builds >>"$backend"
    done
    diff -a pthreads,fork verify || fail "$* differs under verify"
}

# example NAME ARGUMENT...
example() {
    tried+=("$1")
    local program=$TOP_BUILDDIR/examples/$1/$1
    [[ ! -x $program ]] || same "$program" "${@:2}"
}

seq 100000 >input
example wc input "$TOP_SRCDIR/api/include"
example pgzip
example survive
example fetch 50 5
# shellcheck disable=SC2016 # the inner shell expands it
example buildcache cache one two three -- sh -c 'echo "$0" | tee -a builds'
truncate -s $((16 * 3 * 4096)) input
example spectrum 3 4096
truncate -s 192 input
example jxlpack 8 8
echo '{"a": [12, 97, {"b": 6008514}], "c": 1001}' >input
example jsonmap factor
echo '["text", {"more": "text"}]' >input
example jsonmap upper
tried+=(python)
if python=$(PATH=/usr/bin:$PATH command -v python3) && ! is_sanitized; then
    same "$python" "$TOP_SRCDIR/examples/python/primes.py" \
        "$TOP_BUILDDIR/examples/python/.libs/libprimes.so" 0-100 100-1000
fi

for folder in "$TOP_SRCDIR"/examples/*/; do
    [[ " ${tried[*]} " = *" $(basename "$folder") "* ]] || fail "$folder is not tried"
done
