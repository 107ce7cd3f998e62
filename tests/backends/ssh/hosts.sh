# shellcheck shell=bash
# Hosts, logins and programs: those that work, and the errors for those that do not.
# shellcheck source=tests/backends/ssh/sample.bash
. "$TOP_SRCDIR/tests/backends/ssh/sample.bash"

logins() {
    grep -c 'Accepted publickey' sshd.log
}

# One connection serves a host, with its own count of workers, and opens no port.
echo 'LocalForward 127.0.0.1:7000 127.0.0.1:7001' | cat - home/.ssh/config >forwarding
PLAIT_SSH_OPTIONS="-F $scratch/forwarding" PLAIT_SSH_HOSTS='ash:3, ssh://birch:22' \
    PLAIT_SSH_WORKERS=2 begin long 2
await has_workers $ash 3
expect_output 2 grep -c ' 00000000:0000 0A ' /proc/net/tcp
finish "two hosts"
expect_output '3 2 2' echo "$(workers $ash | wc -l) $(workers $birch | wc -l) $(logins)"
await nothing_is_left

# It serves later jobs too.
export PLAIT_SSH_HOSTS=ash:2
./sample jobs
expect_output 3 logins

# What login scripts and items print does no harm, and the items' lines come out here.
printf '%s\n' "printf 'Welcome\\n\\0\\1\\377 no end of line'" 'echo a warning >&2' >home/.ssh/rc
./sample print >out 2>errors || fail "$(<errors)"
expect_output 100 grep -ac 'plait out [0-9]*$' out
expect_output 100 grep -c '^error [0-9]*$' errors
rm home/.ssh/rc

# Paths stay text.
odd="$scratch/it's \$(touch ran) \`touch ran\`; \"a\\b\" !*"
mkdir -p "$odd/seen"
cp sample "$odd/a b"
(cd "$odd" && "./a b")
compgen -G "$scratch/it*/seen/$ash.*" >/dev/null || fail "workers are not in the caller's directory"
PLAIT_SSH_PROGRAM="$odd/a b" ./sample
# So do the names of hosts.
# shellcheck disable=SC2016
for name in '-oProxyCommand=touch${IFS}ran' 'ash;touch' '$(touch)' 'ash:0' 'ash:2222' 'ash:x' ':2'; do
    PLAIT_SSH_HOSTS=$name expect_failure 1 "bad host \"$name\" in ssh.hosts" ./sample
done
expect_output '' find . -name ran
PLAIT_SSH_HOSTS=' ,' expect_failure 1 'has no hosts; set ssh.hosts' ./sample

# refused HOST CAUSE: an error that names both, long before any timeout.
refused() {
    PLAIT_LOG=off PLAIT_START_TIMEOUT=1h PLAIT_HOST_TIMEOUT=1h PLAIT_SSH_HOSTS=$1 \
        expect_failure 1 "$2" timeout 60 ./sample
    grep -qF "$1" stderr || fail "$1 is not named in: $(<stderr)"
}
refused down 'Connection refused'
refused nobody@ash 'Permission denied'
PLAIT_SSH_OPTIONS=-oPubkeyAuthentication=no refused ash 'Permission denied (publickey,password'
PLAIT_SSH_OPTIONS=-oUserKnownHostsFile=/dev/null refused ash 'Host key verification failed'
PLAIT_SSH_PROGRAM=/absent/sample refused ash /absent/sample
build_sample other -DFACTOR=4
PLAIT_SSH_PROGRAM=$scratch/other refused ash build
PLAIT_SSH_HOSTS=ash expect_failure 1 'cannot run "ssh"' env PATH=/absent ./sample

# A host that is down costs nothing while another is up.
rm -rf seen go
mkdir seen
PLAIT_SSH_HOSTS=down:2,ash:2 ./sample long 2>said &
caller=$!
await grep -q 'warning.*down.*Connection refused' said
finish "a host is down"
await nothing_is_left

# A task in a library needs no call to plait_serve.
compile -g -fPIC -shared -I"$INSTALLED_INCLUDEDIR" -o "$odd/tasks.so" -Wl,-z,lazy \
    "$TOP_SRCDIR/tests/api/worker/library_tasks.c" -L"$INSTALLED_LIBDIR" -lplait \
    -Wl,-rpath,"$INSTALLED_LIBDIR"
compile -o caller "$TOP_SRCDIR/tests/api/worker/library_caller.c" -ldl
expect_output 6 ./caller "$odd/tasks.so" map
expect_failure 1 'multiply (' ./caller "$odd/tasks.so" fail
PLAIT_SSH_PROGRAM=/absent/tasks.so expect_failure 1 'cannot load /absent/tasks.so' \
    ./caller "$odd/tasks.so" map
