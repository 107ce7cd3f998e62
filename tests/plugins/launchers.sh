#!/bin/bash
# The template of a launcher is short and works, and so does the manual's, with a stand-in for
# docker. CHECKS='*' runs the whole conformance suite on both.
# shellcheck source=tests/support/plugins.sh
. "$TOP_SRCDIR/tests/support/plugins.sh"
ulimit -c 0
checks=${CHECKS:-launcher,map/bytes,isolation/crash}

plait new --kind launcher prefixed
[ "$(wc -l <prefixed/prefixed.c)" -lt 60 ] || fail "the template has grown"
make -C prefixed CFLAGS="${CFLAGS-} -Wall -Wextra -Werror"
PLAIT_PREFIXED_PREFIX='nice -n 1' plait check --timeout 120 --filter "$checks" prefixed/plait-prefixed.so
PLAIT_PREFIXED_PREFIX=absent expect 1 'absent' plait check --filter map/order prefixed/plait-prefixed.so

mkdir bin
cat >bin/docker <<END
#!/bin/sh
[ "\$1 \$2 \$3" = 'exec -i --' ] || exit 125
echo "\$4" >>'$scratch/entered'
shift 4
env -i PATH="\$PATH" "\$@"
END
chmod +x bin/docker
manual_block plugins.md >docker.c
build_plugin plait-docker.so docker.c -Wall -Wextra -Werror
PATH=$scratch/bin:$PATH PLAIT_DOCKER_CONTAINERS=one,two \
    plait check --timeout 120 --filter "$checks" ./plait-docker.so
expect_output $'one\ntwo' sort -u entered
