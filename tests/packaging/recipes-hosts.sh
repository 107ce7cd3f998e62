# shellcheck shell=bash
# The last recipe's commands give the same answer through ssh and on a cluster.
# shellcheck source=tests/support/ssh.sh
. "$TOP_SRCDIR/tests/support/ssh.sh"
# shellcheck source=tests/packaging/recipes.bash
. "$TOP_SRCDIR/tests/packaging/recipes.bash"
unset PLAIT_BACKEND PLAIT_SSH_HOSTS

build_recipe primes
expect_output "$promised" recipe_command '^PLAIT_BACKEND=ssh '
has_backend remote || skip "no remote backend"
command -v redis-server valkey-server >/dev/null || skip "no Redis server"
expect_output "$promised" recipe_command '^plait cluster '
