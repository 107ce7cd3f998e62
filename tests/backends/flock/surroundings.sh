# shellcheck shell=bash
# Locks in files: what flock(1) takes, users who share a directory, and cleaners.
# shellcheck disable=SC2016 # the quoted variables are the inner shell's
# shellcheck source=tests/support/locks.sh
. "$TOP_SRCDIR/tests/support/locks.sh"

# A script can lock itself, and a file with contents keeps its mode.
printf '#!/bin/sh\nflock -n "$0" true || echo held\n' >job
chmod 755 job
expect_output held plait lock ./job -- ./job
expect_output held plait lock --shared ./job -- ./job
expect_output 755 stat -c %a job

# systemd-tmpfiles ages out neither a held lock, whoever made its file, nor what names the holder.
if command -v systemd-tmpfiles >/dev/null; then
    mkdir -p aging/deep
    echo "d $scratch/aging - - - 0" >aging.conf
    for backend in flock dir; do
        export PLAIT_LOCK_HOST=$backend
        [[ $backend = dir ]] || touch aging/theirs
        for name in aging/theirs aging/deep/ours; do
            hold plait lock "$name" --
            touch aging/litter
            systemd-tmpfiles --clean "$scratch/aging.conf"
            [[ ! -e aging/litter ]] || fail "the cleaner did not clean"
            expect_failure 75 "pid $holder (plait)" plait lock --timeout 0.01 "$name" -- true
            let_go
        done
        rm -r aging/*
    done
    unset PLAIT_LOCK_HOST
fi

[[ $(id -u) = 0 ]] || exit 0

# The build tree may lie where other users cannot go.
chmod 755 .
cp -a "$INSTALLED_ROOT" installed
PATH=$scratch/installed${INSTALLED_BINDIR#"$INSTALLED_ROOT"}:$PATH
as() {
    setpriv --reuid "$1" --regid "$1" --groups 5000 "${@:2}"
}

# Where no record can be kept, the lock excludes, and its tokens rise.
mkdir -m 755 system system/data
install -m 666 /dev/null system/open.lock
install -m 444 /dev/null system/sealed.lock
mknod -m 666 system/device c 1 3
for name in system/{data,open.lock,sealed.lock,device}; do
    first=$(as 4001 plait lock "$name" -- printenv PLAIT_LOCK_TOKEN)
    second=$(as 4002 plait lock --shared "$name" -- printenv PLAIT_LOCK_TOKEN)
    third=$(plait lock "$name" -- printenv PLAIT_LOCK_TOKEN)
    fourth=$(as 4001 plait lock "$name" -- printenv PLAIT_LOCK_TOKEN)
    ((0 < first && first < second && second < third && third < fourth)) ||
        fail "$name: the tokens were $first, $second, $third and $fourth"
    expect_failure 75 'held by' as 4001 plait lock "$name" -- plait lock --timeout 0 "$name" -- true
    expect_failure 9 '' as 4001 plait lock --shared "$name" -- flock -nE 9 "$name" true
done
[[ ! -e system/device.plait-token ]] || fail "a device got a record"

# Each of a directory's users takes over from the last: its owner, and those whom its list names.
umask 077
count=0
for list in u:4002:rwx,u:4003:rwx u:4002:rwx,u:4003:rwx,d:u:4002:rwx g:5000:rwx,d:g:5000:rwx; do
    shared=shared$((++count))
    install -d -m 700 -o 4001 -g 4001 "$shared"
    setfacl -m "$list" "$shared" || skip "no access control lists here"
    for backend in flock dir; do
        export PLAIT_LOCK_HOST=$backend
        for name in "$shared/$backend" "$shared/new-$backend/x"; do
            expect_failure 137 '' as 4002 sh -c 'exec plait lock "$0" -- kill -9 $$' "$name"
            for user in 4003 4001; do
                expect_failure 137 'took over' \
                    as "$user" sh -c 'exec plait lock --timeout 30 "$0" -- kill -9 $$' "$name"
            done
        done
    done
done
