#!/bin/bash
# The product keeps to its layers, and the check notices each way of breaking them.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
/usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' || skip "no Python 3.10"

check() {
    /usr/bin/python3 "$TOP_SRCDIR/scripts/check-layers.py" "$@"
}

# add FILE CODE
add() {
    mkdir -p "$(dirname "tree/$1")"
    echo "$2" >"tree/$1"
    read -ra compiler <<<"${CC:-cc}"
    [[ $1 != *.c ]] || "${compiler[@]}" -Itree/api -c -o "tree/${1%.c}.o" "tree/$1"
}

# refused TEXT FILE CODE: the tree with that one file more.
refused() {
    add "$2" "$3"
    expect_failure 1 "$1" check tree tree
    rm -f "tree/$2" "tree/${2%.c}.o"
}

add docs/architecture.md $'\n## The core\n| `base` | |\n| `loader` | |\n| `host` | |'
add common/fd.c 'void pl_close(void) {}'
add api/base/error.c 'void pl_close(void); void pl_fail(void) { pl_close(); }'
add api/loader/admit.c 'extern int pl_host; void pl_fail(void); int pl_admit(void) { pl_fail(); return pl_host; }'
add api/host/host.h 'struct pl_table { int size; };'
add api/host/host.c 'int pl_host = 1; void pl_later(void); void plait_run(void) { pl_later(); }'
add backends/one/plugin.c 'void one_stop(void); void one_start(void) { one_stop(); }'
check tree tree

refused 'api/base/up.c uses pl_admit of api/loader/admit.c' \
    api/base/up.c 'int pl_admit(void); int up(void) { return pl_admit(); }'
refused 'api/base/up.c uses pl_host' api/base/up.c 'extern int pl_host; int up(void) { return pl_host; }'
refused 'common/up.c uses plait_run' common/up.c 'void plait_run(void); void up(void) { plait_run(); }'
refused 'api/base/up.h includes api/host/host.h' api/base/up.h '#include "host/host.h"'
refused 'api/base/up.def includes api/host/host.h' api/base/up.def '#include "../host/host.h"'
refused 'api/base/up.h names struct pl_table' api/base/up.h 'struct pl_table *table;'
refused 'backends/one/in.h includes api/host/host.h' backends/one/in.h '#include "api/host/host.h"'
refused 'backends/one/in.c uses pl_fail' backends/one/in.c 'void pl_fail(void); void in(void) { pl_fail(); }'
refused 'api/host/host.c and api/host/later.c call each other' \
    api/host/later.c 'void plait_run(void); void pl_later(void) { plait_run(); }'
refused 'backends/one/plugin.c and backends/one/stop.c call each other' \
    backends/one/stop.c 'void one_start(void); void one_stop(void) { one_start(); }'
refused 'api/new is not in the table' api/new/new.c 'int new;'
expect_failure 1 'api/base has no objects' check tree unbuilt

check "$TOP_SRCDIR" "$TOP_BUILDDIR"
