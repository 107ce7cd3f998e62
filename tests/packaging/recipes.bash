# shellcheck shell=bash
# Sourced by the tests of docs/recipes.md, after a fixture.
export PKG_CONFIG_PATH=$INSTALLED_LIBDIR/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
PATH=$INSTALLED_BINDIR:$PATH

# build_recipe NAME: compiles the block that starts with /* NAME.c */, and sets $promised to the
# output that the comment beside its printf gives.
build_recipe() {
    sed -n "\\|^/\\* $1\\.c \\*/\$|,/^\`\`\`/p" "$TOP_SRCDIR/docs/recipes.md" | sed '$d' >"$1.c"
    compile_with "$1" "$1.c" plait || fail "the recipe $1 does not compile"
    # shellcheck disable=SC2034
    promised=$(sed -n 's|^ *printf(.*; /\* \(.*\) \*/$|\1|p' "$1.c")
}

# recipe_command PATTERN: runs the page's command line that matches.
recipe_command() {
    local line
    line=$(grep -m1 -e "$1" "$TOP_SRCDIR/docs/recipes.md") || fail "no command matches $1"
    bash -c "$line"
}
