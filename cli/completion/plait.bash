# shellcheck shell=bash
# Completion of `plait` for bash. Its words come from the command itself, so they match the build.

# _plait_lines PROGRAM SED_SCRIPT ARGUMENT...: what the script picks from the program's output.
_plait_lines() {
    "$1" "${@:3}" 2>/dev/null </dev/null | sed -nE "$2"
}

# _plait_words PROGRAM WORD_SO_FAR WORD_BEFORE COMMAND
_plait_words() {
    local program=$1 current=$2 previous=$3 command=$4
    if [[ $COMP_CWORD = 1 && $current = -* ]]; then
        printf "%s\n" --help --version
    elif [[ $COMP_CWORD = 1 || $command = help ]]; then
        _plait_lines "$program" 's/^  ([a-z][a-z-]*) .*/\1/p' --help
    elif [[ $current = -* ]]; then
        echo --help
        "$program" help "$command" 2>/dev/null | grep -oE '[[ ]--[a-z][a-z-]*' | cut -c2-
    elif [[ $previous =~ ^--[a-z-]+$ ]] &&
        _plait_lines "$program" "s/^ +(-., )?$previous ([a-z]+)  .*/\\2/p" help "$command" | grep .; then
        : # the option has a fixed set of values
    elif [[ $command = config && $previous = get ]]; then
        _plait_lines "$program" 's/^([a-z0-9_.]+) = .*/\1/p' config
    elif [[ $command = backends || $command = check ]]; then
        _plait_lines "$program" 's/^([a-z0-9_-]+) \(.*/\1/p' backends
    elif [[ $COMP_CWORD = 2 ]]; then
        _plait_lines "$program" "s/^([Uu]sage:)? +plait ${command//[^a-z]/} ([a-z]+)( .*)?$/\\2/p" \
            help "$command"
    fi
}

_plait() {
    local current=${COMP_WORDS[COMP_CWORD]} at word
    COMPREPLY=()
    # What follows -- is another program's command line.
    for ((at = 2; at < COMP_CWORD; at++)); do
        if [[ ${COMP_WORDS[at]} = -- ]]; then
            ((at + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$current")
            return 0
        fi
    done
    for word in $(_plait_words "${1/#\~\//$HOME/}" "$current" "${COMP_WORDS[COMP_CWORD - 1]}" \
        "${COMP_WORDS[1]}" | sort -u); do
        [[ $word != "$current"* ]] || COMPREPLY+=("$word")
    done
}

complete -o default -F _plait plait
