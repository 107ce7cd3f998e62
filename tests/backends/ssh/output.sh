# shellcheck shell=bash
# The setting `output` and `plait map`, over ssh.
# shellcheck source=tests/support/ssh.sh
. "$TOP_SRCDIR/tests/support/ssh.sh"
# shellcheck source=tests/api/deal/output.bash
. "$TOP_SRCDIR/tests/api/deal/output.bash"
unset PLAIT_PLUGIN_PATH
build_printer -Wl,-rpath,"$INSTALLED_LIBDIR"
export PLAIT_SSH_HOSTS=ash:3
check_output
PLAIT_SSH_HOSTS=ash:1,birch:1 check_map "$INSTALLED_BINDIR/plait"
