# shellcheck shell=bash
# Usage: freeze.bash STEP SOURCE INCLUDEDIR LIBDIR, where the last two are of an installed copy.
#
# The step `record` is `make abi-record`: it records today's interface under its latest version
# node, and leaves earlier records alone. The steps `symbols` and `baseline` are `make abi-freeze`,
# which starts a new ABI.
set -euo pipefail
export LC_ALL=C
step=$1 source=$2 includedir=$3 libdir=$4
# shellcheck source=tests/plugins/abi.bash
. "$source/tests/plugins/abi.bash"
cd "$source"
frozen=tests/plugins/frozen

if [ "$step" = record ]; then
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    for library in "$libdir"/libplait*.so; do
        describe "$library" >"$(basename "$library" .so).abi"
    done
    values "$includedir" >constants
    record=$source/tests/plugins/recorded/$(versions libplait.abi | tail -n 1)
    mkdir -p "$record"
    cp ./*.abi constants "$record"
    exit
fi

if [ "$step" = symbols ]; then
    # From the headers, since the old list hides whatever is new from the library.
    symbols=$(comm -23 <(shopt -s globstar && declared "$includedir"/**/*.h) \
        <(for other in "$libdir"/libplait-*.so; do
            [ ! -e "$other" ] || exported "$other"
        done))
    # shellcheck disable=SC2086
    printf 'PLAIT_1 {\nglobal:\n%s\nlocal:\n    *;\n};\n' "$(printf '    %s;\n' $symbols)" \
        >api/libplait.sym
    exit
fi

rm -rf $frozen tests/plugins/recorded
mkdir $frozen
cp -R "$includedir" $frozen/include
for library in "$libdir"/libplait*.so; do
    describe "$library" >"$frozen/$(basename "$library" .so).abi"
done
{
    echo '# Written by "make abi-freeze".'
    echo 'TESTS += tests/plugins/abidiff.sh tests/plugins/released.sh'
    find $frozen -type f | sort | sed 's/^/EXTRA_DIST += /'
} >$frozen.mk
