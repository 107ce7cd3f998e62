# shellcheck shell=bash
# script.sh, and the means to build plugins and programs against the installed copy.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"

export PATH="$INSTALLED_BINDIR:$PATH"
export PKG_CONFIG_PATH="$INSTALLED_LIBDIR/pkgconfig"
export LD_LIBRARY_PATH="$INSTALLED_LIBDIR"
unset MAKEFLAGS MAKELEVEL MFLAGS
# shellcheck disable=SC2034
here="$TOP_SRCDIR/tests/plugins"

# expect STATUS TEXT COMMAND...: it exits so, and prints the text. Leaves its output in `out`.
expect() {
    local want=$1 text=$2 got=0
    shift 2
    "$@" >out 2>&1 || got=$?
    if [ "$got" != "$want" ] || ! grep -qF -- "$text" out; then
        cat out
        fail "\`$*\` gave $got; expected $want and: $text"
    fi
}

# build_plugin OUTPUT SOURCE...
build_plugin() {
    compile -D_GNU_SOURCE -O0 -fPIC -shared -fvisibility=hidden -I"$INSTALLED_INCLUDEDIR" -o "$@"
}

# manual_block PAGE: the last block of C on that page of the manual.
manual_block() {
    awk '/^```/ { inside = $0 == "```c"; if (inside) text = ""; next }
         inside { text = text $0 "\n" } END { printf "%s", text }' "$TOP_SRCDIR/docs/$1"
}

# build_templates INCLUDEDIR [WRAPPER]: makes KIND/plait-example.so for each kind. A wrapper has the
# entry point, and calls the template's as sound_init.
build_templates() {
    local kind wrapper=()
    if [ $# -gt 1 ]; then
        compile -D_GNU_SOURCE -fPIC -I"$1" -c "$2" -o wrapper.o
        wrapper=(-Dplait_plugin_init=sound_init wrapper.o)
    fi
    for kind in team transport lock; do
        mkdir "$kind"
        compile -D_GNU_SOURCE -fPIC -I"$1" -shared -o "$kind/plait-example.so" \
            "$TOP_SRCDIR/plugins/templates/$kind.c" "${wrapper[@]}"
    done
}

# try_templates: a few checks that reach every callback of what build_templates made.
try_templates() {
    local kind
    for kind in team transport lock; do
        plait check --timeout 120 --filter map/bytes,isolation/crash,locks/busy "$kind/plait-example.so"
    done
}

# build_program NAME INCLUDEDIR: from NAME.c here, against the installed library.
build_program() {
    compile -D_GNU_SOURCE -I"$2" -o "$1" "$here/$1.c" -L"$INSTALLED_LIBDIR" -lplait
}
