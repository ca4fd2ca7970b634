# Completion for bash, with bash-completion. `calltap --complete` knows the commands and options.
# shellcheck shell=bash

_calltap() {
    # shellcheck disable=SC2034
    local cur prev words cword reply place
    _init_completion -n = || return
    mapfile -t reply < <("$1" --complete "${words[@]:1:cword}" 2>/dev/null)
    case ${reply[0]-} in
    :files) cur=${cur#-*=} _filedir ;;
    :directories) cur=${cur#-*=} _filedir -d ;;
    :program*)
        # bash itself has split the words before the program at each `=`.
        place=${reply[0]#* }
        for cur in "${words[@]:1:place-1}"; do
            [[ $cur == *=* ]] && ((place += 2))
        done
        _command_offset "$place"
        ;;
    *) COMPREPLY=("${reply[@]#-*=}") ;;
    esac
}

complete -F _calltap calltap
