# shellcheck shell=bash
# Two sshfs mounts of one directory. They talk to the file server through a pipe.
server=/usr/lib/openssh/sftp-server
if [[ ${1-} != --confined ]]; then
    if ! command -v sshfs >/dev/null || [[ ! -x $server || ! -w /dev/fuse ]] ||
        ! unshare --mount true; then
        echo "skipped: this needs sshfs, sftp-server, FUSE and the right to mount"
        exit 77
    fi
    exec unshare --mount --pid --fork --mount-proc --kill-child bash "$0" --confined
fi
# shellcheck source=tests/support/locks.sh
. "$TOP_SRCDIR/tests/support/locks.sh"

printf '#!/bin/sh\nexec %s\n' "$server" >connect
chmod +x connect
mkdir served one two
trap 'umount -l one two; clean_up' EXIT
for mount in one two; do
    sshfs -o ssh_command="$scratch/connect" ":$scratch/served" "$mount" || skip "cannot mount"
done

expect_failure 0 'fuse.sshfs, where flock may exclude only' plait lock one/x -- true
expect_failure 0 'lock.host=dir' plait lock --shared two/x -- true
[[ -z $(plait lock served/x -- true 2>&1) ]] || fail "a warning for a local directory"

# What the warning points to does exclude.
export PLAIT_LOCK_HOST=dir
hold plait lock one/y --
expect_failure 75 'held by' plait lock --timeout 0 two/y -- true
expect_failure 75 'held by' plait lock --timeout 0 served/y -- true
let_go
plait lock --timeout 60 two/y -- true
