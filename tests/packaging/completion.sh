# shellcheck shell=bash
# The installed completion offers the installed command's words.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
# shellcheck source=cli/completion/plait.bash
. "$INSTALLED_DATADIR/bash-completion/completions/plait.bash"
complete -p plait | grep -qF -- '-F _plait' || fail "nothing completes plait"

# offers WORD...: what a tab gives after `plait WORD...`.
offers() {
    set +e +o pipefail
    COMP_WORDS=(plait "$@")
    COMP_CWORD=$#
    _plait "$INSTALLED_BINDIR/plait"
    echo "${COMPREPLY[*]}"
}

expect_output backends offers ba
expect_output config offers help con
expect_output --version offers --v
expect_output '--help --json' offers backends -
expect_output serial offers backends se
expect_output get offers config ''
expect_output workers offers config get work
expect_output fork.warm offers config get fork.wa
expect_output 'team transport' offers new mine --kind t
expect_output '' offers lock name -- cat --he
expect_output '' offers nonsense ''
[[ " $(offers lock name -- mkfif) " = *' mkfifo '* ]] || fail "no commands are offered after --"
