#!/bin/bash
# Runs a contestant with two workers behind one connection, confined as the tests are.
# shellcheck source=tests/support/ssh.sh
. "$TOP_SRCDIR/tests/support/ssh.sh"
PLAIT_SSH_HOSTS=ash:2 "$@"
