# shellcheck shell=bash
# systemd has nothing to say against the unit that is installed.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
command -v systemd-analyze >/dev/null || skip "systemd-analyze is not in PATH"

sed "s|^ExecStart=|&$INSTALLED_ROOT|" "$INSTALLED_DATADIR/plait/conf/plait-worker@.service" \
    >plait-worker@.service
verify() {
    XDG_RUNTIME_DIR=$scratch systemd-analyze verify --man=no "$scratch/plait-worker@render.service" 2>&1
}
# It only warns of most faults, and may also speak of this machine's own units.
verify >said || fail "$(<said)"
! grep plait-worker said || fail "systemd found fault with the unit"

sed -i 's/^KillMode=.*/KillMode=gently/' plait-worker@.service
verify >said || true
grep -q gently said || fail "systemd did not read the unit"
