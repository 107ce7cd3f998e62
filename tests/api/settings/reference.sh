#!/bin/bash
# The default config file and the manual's reference agree with the registry.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
command -v python3 >/dev/null || exit 77

check() { python3 "$TOP_SRCDIR/conf/generate.py" --check "$TOP_BUILDDIR/cli/plait" "$1"; }
check "$TOP_SRCDIR"

# And a copy that lacks a setting does not.
copy=$scratch
mkdir "$copy/conf" "$copy/docs"
cat "$TOP_SRCDIR/conf/plait.conf" >"$copy/conf/plait.conf"
grep -v '^| .schedule. |' "$TOP_SRCDIR/docs/settings.md" >"$copy/docs/settings.md"
if check "$copy" 2>"$copy/said"; then
    exit 1
fi
grep -q 'docs/settings.md is stale' "$copy/said"
