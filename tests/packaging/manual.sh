# shellcheck shell=bash
# Every block of the README and the manual that is tagged `c` or `cpp` compiles without a warning, and runs.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
export PKG_CONFIG_PATH=$INSTALLED_LIBDIR/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
export PLAIT_LOCK_DIR=$scratch/locks PLAIT_LOCK_CLUSTER_DIR=$scratch/locks
mkdir -m 700 locks

# PAGE.LINE.c, in which the compiler's messages point into the page.
awk '/^```/ { file = "" }
     file { print >file }
     /^```c(pp)?$/ { file = FILENAME; sub(".*/", "", file); file = file "." FNR "." substr($0, 4)
                printf "#line %d \"%s\"\n", FNR + 1, FILENAME >file }' \
    "$TOP_SRCDIR/README.md" "$TOP_SRCDIR"/docs/*.md
compgen -G 'README.md.*.c' >/dev/null || fail "the README shows no program"

for source in *.cpp; do
    compile_cxx -o program "$source" || fail "$source does not compile"
    timeout 100 ./program </dev/null || fail "$source ended with status $?"
done

for source in *.c; do
    echo "== $source"
    if grep -q '^const plait_plugin \*plait_plugin_init' "$source"; then
        # The tests of plugins put these through the conformance suite.
        LDFLAGS='' compile -D_GNU_SOURCE -Wall -Wextra -Werror -I"$INSTALLED_INCLUDEDIR" \
            -fsyntax-only "$source"
        continue
    fi
    module=plait
    if grep -q '^#include <plait/loop.h>' "$source"; then
        module=plait-loop
        pkg-config --exists "$module" || { echo "not tried: no libplait-loop" && continue; }
    fi
    compile_with program "$source" "$module" || fail "$source does not compile"
    timeout 100 ./program </dev/null || fail "$source ended with status $?"
done
