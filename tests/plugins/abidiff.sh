#!/bin/bash
# The libraries differ from the first release, and from each later record, only by what was added.
# shellcheck source=tests/support/plugins.sh
. "$TOP_SRCDIR/tests/support/plugins.sh"

# shellcheck source=tests/plugins/abi.bash
. "$here/abi.bash"

skip() {
    echo "$*"
    exit 77
}

command -v abidiff >/dev/null || skip "abidiff is not installed"
[ -x /usr/bin/python3 ] || skip "Python is not installed"

# hold LIBRARY BASELINE
hold() {
    local which=${2#"$here"/}
    describe "$1" "$2" >now.abi
    [ "$(grep -o "architecture='[^']*'" "$2")" = "$(grep -o "architecture='[^']*'" now.abi)" ] ||
        skip "$which is of another architecture"
    abidiff --no-default-suppression --no-added-syms "$2" now.abi ||
        fail "the ABI has changed since $which"
    # In an old node, a new function would let a program start on a library that lacks it.
    for node in $(versions "$2"); do
        ! versioned now.abi | grep "@$node\$" | grep -vxFf <(versioned "$2") ||
            fail "these are not in $which: give them a new node in api/libplait.sym," \
                "or run \`make abi-record\` if $node is not released yet"
    done
}

for library in "$INSTALLED_LIBDIR"/libplait*.so; do
    name=$(basename "$library" .so)
    [[ $(readelf -S "$library") == *.debug_info* ]] || skip "$name was built without -g"
    for baseline in "$here/frozen/$name.abi" "$here"/recorded/*/"$name.abi"; do
        hold "$library" "$baseline"
    done
done

values "$INSTALLED_INCLUDEDIR" >now
for record in "$here"/recorded/*/constants; do
    grep -qx 'PLAIT_EINVAL 1' "$record" || fail "$record has no constants"
    ! grep -vxFf now "$record" || fail "these constants have changed since ${record#"$here"/}"
done
