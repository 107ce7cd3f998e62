# shellcheck shell=bash
# The examples run on a cluster. Its server listens on a Unix socket only.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
command -v redis-server >/dev/null || skip "no redis-server"
cluster=("$TOP_BUILDDIR/cli/plait" cluster -j 2 --)
wc=$TOP_BUILDDIR/examples/wc/wc
pgzip=$TOP_BUILDDIR/examples/pgzip/pgzip

cp -R "$TOP_SRCDIR/api/include" tree
chmod -R u+w tree
seq 400000 >tree/long
expect_output "$(PLAIT_BACKEND=serial "$wc" tree)" "${cluster[@]}" "$wc" tree
if [[ -x $pgzip ]]; then
    "${cluster[@]}" "$pgzip" tree/long >long.gz
    PLAIT_BACKEND=serial "$pgzip" tree/long | cmp - long.gz || fail "pgzip differs from serial"
fi

# Workers that see another file at the same path give an error, not a wrong count.
mkdir other
echo 'another text' >other/long
# shellcheck disable=SC2016 # the inner shell expands these
expect_failure 1 'do not share its file system' "${cluster[@]}" sh -c \
    'if [ -n "$PLAIT_SERVE" ]; then cd other; else cd tree; fi; exec "$0" /proc/self/cwd/long' "$wc"
