# shellcheck shell=bash
# Completion for bash. Where flatctl offers nothing, the shell offers file names.
_flatctl() {
    local word words=()
    # bash makes three words of --name=value, and of a URL.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
        if [[ $word == : || ${words[*]: -1} == *: ]]; then
            words[-1]+=$word
        elif [[ $word != = ]]; then
            words+=("$word")
        fi
    done
    [[ ${COMP_WORDS[COMP_CWORD]} != = ]] || words+=('')
    mapfile -t COMPREPLY < <("$1" complete -- "${words[@]}" 2>/dev/null)
}
complete -o default -F _flatctl flatctl
