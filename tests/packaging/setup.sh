# shellcheck shell=bash
# What the README's commands do about missing packages. apt-get, sudo and id are stand-ins.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"

mkdir scripts bin
cp "$TOP_SRCDIR/scripts/setup.sh" scripts
cat >scripts/packages.txt <<'END'
# build comment command absent
build here     command absent sh
build needed   command absent
test  optional module  absent
other unasked  header  absent.h
whole present  file    /bin/s[h]
END
stand_in() {
    printf '#!/bin/sh\n%s\n' "$2" >"bin/$1"
    chmod +x "bin/$1"
}
# shellcheck disable=SC2016 # the stand-ins expand these
{
    stand_in apt-get 'echo "apt-get $*" | sed "s/ -[^ ]*\| DPkg[^ ]*//g" >&2; exit "${APT:-0}"'
    stand_in sudo 'printf "sudo " >&2; exec "$@"'
    stand_in id 'echo "$USER_ID"'
}
printf 'ID=pop\nID_LIKE="ubuntu debian"\n' >like-debian
printf 'ID=fedora\n' >elsewhere

# need SYSTEM USER_ID SET...
need() {
    PATH=$scratch/bin:$PATH OS_RELEASE=$1 USER_ID=$2 \
        bash -c '. scripts/setup.sh && need_packages "$@"' demo "${@:3}"
}
merged() {
    "$@" 2>&1
}

expect_output '' merged need like-debian 0 whole
expect_output 'Installing with apt-get: needed optional
apt-get update
apt-get install needed optional' merged need like-debian 0 build test
expect_output 'Installing with sudo apt-get: needed
sudo apt-get update
sudo apt-get install needed' merged need like-debian 1000 build
APT=100 expect_failure 1 'could not install: needed' need like-debian 0 build

expect_failure 1 'install these' need elsewhere 0 build test >listed
expect_output 2 grep -cE '^  (needed .*command|optional .*module) absent$' listed
! grep -q apt-get stderr || fail "apt-get ran on another system"
need elsewhere 0 test | grep 'Going on without' || fail "an optional package stopped the build"

# Installing the server's package would start a service.
! grep -E '^[a-z]+ +(redis(-server)?|(open)?ssh(-server)?) ' "$TOP_SRCDIR/scripts/packages.txt" || fail "installs a server"

relative=$TOP_SRCDIR/scripts/relative-path
expect_output ../lib/arch sh "$relative" /usr/bin /usr/lib/arch
expect_output ../lib64 sh "$relative" /usr/lib/ //usr/lib64
expect_output ../../usr sh "$relative" /opt/x /usr
expect_output . sh "$relative" /usr /usr/
