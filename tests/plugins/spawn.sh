#!/bin/bash
# The manual's transport, which does not fork, builds as the manual says and keeps its promises.
# broken.sh runs it through the checks that are left out here. CHECKS='*' runs them all.
# shellcheck source=tests/support/plugins.sh
. "$TOP_SRCDIR/tests/support/plugins.sh"
ulimit -c 0

plait new spawn
manual_block transports.md >spawn/spawn.c
make -C spawn CFLAGS="${CFLAGS-} -Wall -Wextra -Werror"
plait check --timeout 120 spawn/plait-spawn.so \
    --filter "${CHECKS:-map/bytes,errors/trace,stream/bytes,reduce/identical,cancel/stuck,fork/after}"
