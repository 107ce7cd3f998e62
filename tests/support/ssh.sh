# shellcheck shell=bash
# Sourced first by the tests that use ssh. The test starts again in namespaces of its own, where a
# real OpenSSH server listens on loopback as the hosts ash and birch. All that it starts ends with it.
PATH=$PATH:/usr/sbin:/sbin:$TOP_BUILDDIR/tools
if [[ ${1-} != --confined ]]; then
    if ! command -v sshd ssh ssh-keygen ip | wc -l | grep -qx 4; then
        echo "skipped: these tests need OpenSSH's server and client, and ip" >&2
        exit 77
    fi
    confine=(unshare --map-root-user --net --mount --pid --fork --mount-proc --kill-child)
    if ! "${confine[@]}" ip link set lo up; then
        echo "skipped: this user cannot make namespaces" >&2
        exit 77
    fi
    exec "${confine[@]}" bash "$0" --confined "$@"
fi

# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
shift
ulimit -c 0
ip link set lo up

# ssh finds the user's keys and config by the password file. The server runs as a user who is not
# root, and so needs no account or directory of its own.
export HOME=$scratch/home TMPDIR=$scratch PLAIT_BACKEND=ssh PLAIT_SSH_HOSTS=ash:2,birch:2
unset SSH_AUTH_SOCK
mkdir -m 700 "$HOME" "$HOME/.ssh" etc
printf '%s\n' "root:x:0:0::$HOME:/bin/sh" "worker:x:1000:1000::$HOME:/bin/sh" >passwd
mount --bind passwd /etc/passwd
[[ ! -d /etc/ssh ]] || mount --bind etc /etc/ssh
ssh-keygen -q -t ed25519 -N '' -f host_key
ssh-keygen -q -t ed25519 -N '' -f "$HOME/.ssh/id_ed25519"
cp "$HOME/.ssh/id_ed25519.pub" "$HOME/.ssh/authorized_keys"
echo "127.0.0.* $(<host_key.pub)" >"$HOME/.ssh/known_hosts"
# Both ends of a connection have the host's address, so that one route can cut it.
cat >"$HOME/.ssh/config" <<END
User worker
KexAlgorithms curve25519-sha256
Host ash
    HostName 127.0.0.2
    BindAddress 127.0.0.2
Host birch
    HostName 127.0.0.3
    BindAddress 127.0.0.3
Host down
    HostName 127.0.0.4
END
cat >sshd_config <<END
ListenAddress 127.0.0.2
ListenAddress 127.0.0.3
HostKey $scratch/host_key
PidFile none
StrictModes no
PasswordAuthentication yes
MaxStartups 100
AcceptEnv *SAN_OPTIONS
END
sed -i '1i SendEnv *SAN_OPTIONS' "$HOME/.ssh/config"
echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start
start unshare --map-user=1000 --map-group=1000 "$(command -v sshd)" -D -E "$scratch/sshd.log" \
    -f "$scratch/sshd_config"
await grep -qs 'listening on 127.0.0.2' sshd.log
await grep -qs 'listening on 127.0.0.3' sshd.log
