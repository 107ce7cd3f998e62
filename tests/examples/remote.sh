# shellcheck shell=bash
# The examples run on a cluster. Its server listens on a Unix socket only.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
# shellcheck source=tests/examples/elsewhere.sh
. "$TOP_SRCDIR/tests/examples/elsewhere.sh"
command -v redis-server >/dev/null || skip "no redis-server"
cluster=("$TOP_BUILDDIR/cli/plait" cluster -j 2 --)

check_examples "${cluster[@]}"

# Workers that see another file at the same path give an error, not a wrong count.
mkdir other
echo 'another text' >other/long
# shellcheck disable=SC2016 # the inner shell expands these
expect_failure 1 'do not share its file system' "${cluster[@]}" sh -c \
    'if [ -n "$PLAIT_WORKER" ]; then cd other; else cd tree; fi; exec "$0" /proc/self/cwd/long' \
    "$TOP_BUILDDIR/examples/wc/wc"
