#!/bin/bash
# Follows the guide's tutorial: its commands succeed, and print the lines that it shows.
# shellcheck source=tests/support/plugins.sh
. "$TOP_SRCDIR/tests/support/plugins.sh"

# block LANGUAGE: the tutorial's fenced blocks in that language.
block() {
    sed -n '/^## Tutorial/,/^## [^T]/p' "$TOP_SRCDIR/docs/plugins.md" |
        awk -v open="\`\`\`$1" '/^```/ { inside = $0 == open; next } inside'
}

cc() {
    compile -D_GNU_SOURCE "$@"
}

block c >squares.c
block console | sed -n 's/^\$ //p' >commands
block console | grep -v -e '^\$ ' -e '^\.\.\.$' >shown
[ "$(wc -l <commands)" -ge 5 ] || fail "the tutorial's commands were not found"
(
    trap 'cat printed >&3' ERR
    # shellcheck disable=SC1091
    . ./commands
) 3>&2 >printed 2>&1
while IFS= read -r line; do
    grep -qF -- "$line" printed || fail "the guide shows \"$line\", but this came: $(cat printed)"
done <shown
