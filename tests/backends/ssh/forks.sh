# shellcheck shell=bash
# A child that a callback forks leaves the hosts to its parent.
# shellcheck source=tests/support/ssh.sh
. "$TOP_SRCDIR/tests/support/ssh.sh"
# shellcheck source=tests/api/job/forking.bash
. "$TOP_SRCDIR/tests/api/job/forking.bash"
build_forking
check_forking
# The parent logs in to each host once, and so does each of its five children.
expect_output 12 grep -c 'Accepted publickey' sshd.log
