# shellcheck shell=bash
# examples/jsonmap keeps a document's shape, and gives the same answer on every backend.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
export PLAIT_WORKERS=3
jsonmap=$TOP_BUILDDIR/examples/jsonmap/jsonmap

cat >document <<'END'
{"z": "café \"q\"\u0000", "": [12, 1.5, true, null, [], {}], "a": {"b": [[97, "x"]], "c": 1}}
END
echo '{"ok": 6, "a/b": [4, {"\u001b[2J": -5}, 0]}' >failing
echo "[$(seq -s, 2000)]" >long
seq 2000 | factor | sed 's/.*: *//; s/ /,/g; s/.*/[&]/' | paste -sd, | sed 's/.*/[&]/' >factored

for backend in $(local_backends); do
    export PLAIT_BACKEND=$backend
    expect_output '{"z":"CAFé \"Q\"\u0000","":[12,1.5,true,null,[],{}],"a":{"b":[[97,"X"]],"c":1}}' \
        "$jsonmap" upper document
    expect_output '[3,3,5]' "$jsonmap" factor <<<45
    "$jsonmap" factor long | cmp - factored || fail "$backend disagrees with factor(1)"

    expect_failure 1 'at /a~1b/1/\x1b[2J: ' "$jsonmap" factor failing >out
    [[ ! -s out ]] || fail "a failed run printed a document"
    expect_failure 1 '-5 has no prime factors' "$jsonmap" --keep-going factor failing >out
    expect_output '{"ok":[2,3],"a/b":[[2,2],{"\u001B[2J":null},null]}' cat out
done

expect_failure 1 '<stdin>:2:' "$jsonmap" upper <<<$'[1,\n2,]'
expect_failure 1 'duplicate object key' "$jsonmap" upper <<<'{"a": 1, "a": 2}'
expect_failure 1 'No such file' "$jsonmap" upper missing
expect_failure 1 'No space left' "$jsonmap" upper document >/dev/full
expect_failure 2 'usage: jsonmap' "$jsonmap" lower document
