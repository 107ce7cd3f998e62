# shellcheck shell=bash
# Runs the conformance suite of the build tree on its own plugins.
set -euo pipefail
# It would otherwise sleep for a second at the end of every check.
export TSAN_OPTIONS="atexit_sleep_ms=0 ${TSAN_OPTIONS:-}"

# conform NAME [OPTION]...: does nothing for an optional plugin that was left out of the build.
conform() {
    if [ -e "$TOP_BUILDDIR/modules/plait-$1.la" ] || [[ $1 != @(openmp|tbb) ]]; then
        "$TOP_BUILDDIR/cli/plait" check --timeout 120 --fail-fast "$@"
    fi
}
