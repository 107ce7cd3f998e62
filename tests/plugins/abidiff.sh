#!/bin/bash
# The libraries differ from the baseline only by what was added.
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
for library in "$INSTALLED_LIBDIR"/libplait*.so; do
    name=$(basename "$library" .so)
    baseline=$here/frozen/$name.abi
    [[ $(readelf -S "$library") == *.debug_info* ]] || skip "$name was built without -g"
    describe "$library" "$baseline" >now.abi
    [ "$(grep -o "architecture='[^']*'" "$baseline")" = "$(grep -o "architecture='[^']*'" now.abi)" ] ||
        skip "the baseline is of another architecture"
    abidiff --no-default-suppression --no-added-syms "$baseline" now.abi ||
        fail "the ABI of $name has changed"
done
