#compdef calltap
# Completion for zsh. `calltap --complete` knows the commands and options.

local -a answer
answer=(${(f)"$(${~words[1]} --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
case $answer[1] in
:files) compset -P '-*='; _files ;;
:directories) compset -P '-*='; _directories ;;
:program*)
    local place=${answer[1]#* }
    shift $place words
    (( CURRENT -= place ))
    _normal
    ;;
*) compadd -a answer ;;
esac
