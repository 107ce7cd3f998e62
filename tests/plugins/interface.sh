#!/bin/bash
# Every header stands alone in each language, the library exports just what they declare,
# and a plugin from the future loads.
# shellcheck source=tests/support/plugins.sh
. "$TOP_SRCDIR/tests/support/plugins.sh"

# shellcheck source=tests/plugins/abi.bash
. "$here/abi.bash"

mapfile -t headers < <(find "$INSTALLED_INCLUDEDIR" -name '*.h' | sort)
strict=(-I"$INSTALLED_INCLUDEDIR" -fsyntax-only -pedantic-errors -Wall -Wextra -Wconversion -Wundef
    -Wshadow -Werror)
for i in "${!headers[@]}"; do
    # The loop's header brings in libuv's, which asks for POSIX.
    grep -q '<uv.h>' "${headers[i]}" && echo '#define _GNU_SOURCE 1' >"alone$i.c"
    printf '#include <%s>\n' "${headers[i]#"$INSTALLED_INCLUDEDIR"/}"{,} >>"alone$i.c"
done
for standard in c99 c11; do
    $CC -std=$standard "${strict[@]}" alone*.c "$here/program.c"
done
if $CXX --version >/dev/null 2>&1; then
    $CXX -std=c++17 "${strict[@]}" -xc++ alone*.c "$here/program.c"
fi

diff <(declared "${headers[@]}") <(for library in "$INSTALLED_LIBDIR"/libplait*.so; do
    exported "$library"
done | LC_ALL=C sort) || fail "the headers (<) and the libraries (>) differ"

build_templates "$INSTALLED_INCLUDEDIR" "$here/newer.c"
try_templates
DEPENDS_ON_LATER=1 expect 1 'needs a newer Plait' plait check team/plait-example.so
