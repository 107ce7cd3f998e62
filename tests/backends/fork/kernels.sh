# shellcheck shell=bash
# Children on a kernel that lacks the recent calls, and under a container's filter that denies them.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
refuse=$TOP_BUILDDIR/tests/support/refuse
plait=$TOP_BUILDDIR/cli/plait
suite=$TOP_BUILDDIR/tests/backends/fork/fork.test
"$refuse" EPERM kill true || skip "seccomp filters cannot be set here"
expect_failure 1 'not permitted' "$refuse" EPERM kill bash -c 'kill -0 $$'

for refusal in "ENOSYS recent" "EPERM recent" "EPERM pidfd_send_signal"; do
    read -ra words <<<"$refusal"
    under=("$refuse" "${words[@]}")
    [[ ! -x $suite ]] || "${under[@]}" "$suite" --filter 'child/*' || fail "$refusal: child.c"
    "${under[@]}" "$plait" check --filter isolation fork || fail "$refusal: plait check"
    expect_failure 3 said "${under[@]}" "$plait" lock "$scratch/lock" -- sh -c 'echo said >&2; exit 3'
done
