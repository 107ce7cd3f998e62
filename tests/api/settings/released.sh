#!/bin/bash
# Each file in released/ reads as it did in release 1, whose answers are in released/expected.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
export LC_ALL=C
cd "$TOP_SRCDIR/tests/api/settings/released"

for file in *.conf; do
    echo "== $file"
    status=0
    PLAIT_CONFIG=$file "$INSTALLED_BINDIR/plait" config >"$scratch/out" 2>"$scratch/err" || status=$?
    grep -hF "$file" "$scratch/out" "$scratch/err"
    echo "status $status"
done >"$scratch/read"
diff -u expected "$scratch/read"
