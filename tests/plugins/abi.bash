# shellcheck shell=bash
# Reads the interface from libraries and headers: for the tests, and for freeze.bash.

# exported LIBRARY: its symbols, without their versions.
exported() {
    nm -D --defined-only "$1" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | LC_ALL=C sort -u
}

# declared HEADER...: the functions that they promise. Plugins define the entry point.
declared() {
    cat "$@" | tr '\n' ' ' | grep -oE 'PLAIT_API [^;(#]*\(' | grep -oE 'plait_[a-z0-9_]*\($' |
        tr -d '(' | grep -vx plait_plugin_init | LC_ALL=C sort -u
}

# constants INCLUDEDIR: the names of the integer macros and enumerators, which abidiff cannot see.
constants() {
    {
        $CC -I"$1" -dM -E -include plait/plugin.h -xc /dev/null |
            sed -nE 's/^#define (PLAIT_[A-Z0-9_]+) \(?([0-9]|SIZE_MAX|U?INT).*/\1/p'
        $CC -I"$1" -P -E -include plait/plugin.h -xc /dev/null | grep -owE 'PLAIT_[A-Z0-9_]+'
    } | grep -vx PLAIT_PLUGIN_LEVEL | LC_ALL=C sort -u
}

# values INCLUDEDIR: each of those constants with its value, a line each. Leaves files named values*.
values() {
    {
        printf '#include <plait/plugin.h>\n#include <stdio.h>\nint main(void) {\n'
        constants "$1" | sed 's/.*/printf("& %lld\\n", (long long)&);/'
        echo '}'
    } >values.c
    $CC -I"$1" -o values values.c && ./values
}

# versions XML: the version nodes in a description. versioned XML: its symbols, as NAME@NODE.
versions() {
    versioned "$1" | cut -d@ -f2 | sort -uV
}
versioned() {
    sed -nE "s/.*<elf-symbol name='([^']*)' version='([^']*)'.*/\1@\2/p" "$1" | LC_ALL=C sort
}

# describe LIBRARY [BASELINE]: its public ABI as XML, with no trace of where it was built.
describe() {
    abidw --no-corpus-path --no-elf-needed --exported-interfaces-only --no-parameter-names \
        --type-id-style hash "$1" | /usr/bin/python3 "${BASH_SOURCE[0]%/*}/public_abi.py" "${@:2}"
}
