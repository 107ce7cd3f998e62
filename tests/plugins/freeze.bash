# shellcheck shell=bash
# `make abi-freeze`: records today's interface as the released one. Usage: freeze.bash STEP SOURCE
# INCLUDEDIR LIBDIR, where the last two are of an installed copy.
set -euo pipefail
export LC_ALL=C
step=$1 source=$2 includedir=$3 libdir=$4
# shellcheck source=tests/plugins/abi.bash
. "$source/tests/plugins/abi.bash"
cd "$source"
frozen=tests/plugins/frozen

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

rm -rf $frozen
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
