# shellcheck shell=bash
# Many processes want the same artefacts, and each is built once.
# shellcheck source=tests/support/locks.sh
. "$TOP_SRCDIR/tests/support/locks.sh"

buildcache=$TOP_BUILDDIR/examples/buildcache/buildcache
cat >compile <<'END'
#!/bin/sh
echo "$1" >>builds
echo "first half of $1"
sleep 0.01
[ "$1" != broken ] && echo "second half"
END
chmod +x compile
keys=(key{1..12} ../up 'a b' .hidden)
mapfile -t backends < <(local_backends)

for option in '' --cluster; do
    rm -rf builds cache
    racers=()
    for i in {0..7}; do
        PLAIT_BACKEND=${backends[i % ${#backends[@]}]} PLAIT_WORKERS=3 \
            "$buildcache" ${option:+"$option"} cache "${keys[@]}" -- ./compile >"out$i" &
        racers+=("$!")
    done
    for racer in "${racers[@]}"; do
        wait "$racer" || fail "a process failed"
    done
    expect_output "$(printf '%s\n' "${keys[@]}" | sort)" sort builds
    [[ $(cat out? | grep -c '^built ') = "${#keys[@]}" ]] || fail "builds were miscounted"
    expect_output $'first half of ../up\nsecond half' cat cache/%2e.%2fup
    expect_output 'cached cache/key1' "$buildcache" ${option:+"$option"} cache key1 -- false
done

# Neither a failed build nor a killed builder publishes anything, or blocks the next.
rm -rf cache
expect_failure 1 'failed on "broken"' "$buildcache" cache broken -- ./compile
hold "$buildcache" cache slow --
kill -9 "$holder"
ends_with 137
touch leave
expect_output '' ls cache
expect_output 'built cache/slow' "$buildcache" cache slow -- ./compile
expect_output .locks find cache -mindepth 1 -maxdepth 1 -name '.*' -printf %f
expect_failure 2 Usage "$buildcache" cache -- true
