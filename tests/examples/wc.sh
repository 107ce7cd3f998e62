# shellcheck shell=bash
# examples/wc agrees with the system's wc, whatever the files and their names.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
export LC_ALL=C PLAIT_WORKERS=3
wc=$TOP_BUILDDIR/examples/wc/wc

system_counts() {
    wc "$@" | awk 'END { print $1, $2, $3 }'
}

repeat() {
    head -c "$1" /dev/zero | tr '\0' "$2"
}

mkdir -p tree/{deep/er,empty}
: >tree/nothing
printf 'no newline' >tree/unended
printf ' \t\r\n\v\f a\r\nb\n' >tree/deep/spaces
for byte in {0..255}; do
    printf -v escape '\\%03o' "$byte"
    printf '%b\n' " $escape a${escape}b $escape$escape"
done >tree/deep/er/every-byte
# A file is cut at each MiB: within a word, before one, after one, and within unprintable bytes.
mib=1048576
{ repeat $((mib + 5)) a && repeat $((mib - 5)) ' ' && repeat $mib b && echo ' c'; } >tree/cuts
{ printf a && repeat $((2 * mib + 9)) '\1' && printf b; } >tree/unprintable
repeat $mib x >tree/one-piece
cat "$TOP_SRCDIR"/api/include/plait/*.h "$wc" >tree/mixed

find tree -type f | sort | xargs wc | tr -s ' ' | sed 's/^ //' >expected
for backend in $(local_backends); do
    PLAIT_BACKEND=$backend "$wc" tree | tr -s ' ' | sed 's/^ //' | diff expected - ||
        fail "$backend differs from wc"
done

# Standard input, pipes, and files whose size is a lie.
mixed=$(system_counts tree/mixed)
expect_output "$mixed" "$wc" --total <tree/mixed
expect_output "$mixed" env PLAIT_BACKEND=fork "$wc" --total <(cat tree/mixed)
expect_output "$(system_counts /proc/version)" "$wc" --total /proc/version
expect_output '0 0 0' "$wc" --total tree/empty

# Links are followed only where they are named; a pipe in a directory is not opened.
mkdir links
ln -s ../tree/mixed links/file
ln -s . links/loop
ln -s nowhere links/dangling
mkfifo links/pipe
expect_output '0 0 0' "$wc" --total links
expect_output "$mixed" "$wc" --total links/file
expect_failure 1 'links/dangling: No such file' "$wc" links/dangling

# Each name stays on its line, and cannot reach the terminal.
mkdir names
for name in 'a b' $'new\nline' $'esc\e[2J' $'csi\xc2\x9b' 'back\slash' 'é€' '%s%n' -t; do
    echo word >"names/$name"
done
expect_output "$(printf ' 1  1  5 names/%s\n' '%s%n' -t 'a b' 'back\134slash' 'csi\302\233' \
    'esc\033[2J' 'new\012line' 'é€' && echo ' 8  8 40 total')" "$wc" names
(cd names && expect_output '1 1 5 -t' "$wc" -- -t)

# What cannot be read is named, and the rest is still counted.
expect_failure 1 'missing: No such file' "$wc" --total missing tree/mixed >partial
expect_output "$mixed" cat partial
mkdir -p guarded/closed
echo 'two words' | tee guarded/open >guarded/secret
chmod 0 guarded/closed guarded/secret
unprivileged=()
[[ $(id -u) != 0 ]] || unprivileged=(setpriv '--bounding-set=-dac_override,-dac_read_search')
expect_failure 1 'guarded/secret: Permission denied' "${unprivileged[@]}" "$wc" -t guarded >partial
grep -q 'guarded/closed: Permission denied' stderr || fail "the closed directory is not named"
expect_output '1 2 10' cat partial

expect_failure 1 'standard output: No space left' "$wc" tree >/dev/full
expect_failure 1 'frok' env PLAIT_BACKEND=frok "$wc" tree
expect_failure 2 'usage: wc' "$wc" --words

# The demo's comparison passes when the answers agree, and only then.
"$TOP_SRCDIR/scripts/compare-wc" "$TOP_BUILDDIR" tree names >table
expect_output $(($(local_backends | wc -l) + 1)) grep -c ' agrees$' table
mkdir -p wrong/{modules,examples/wc}
touch wrong/modules/plait-serial.la
ln -s /bin/echo wrong/examples/wc/wc
! "$TOP_SRCDIR/scripts/compare-wc" wrong tree >table || fail "a wrong answer passed"
grep -q '^serial.*DIFFERS' table || fail "the wrong backend is not named"
