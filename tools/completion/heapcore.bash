# Completion of heapcore for bash. It reads the program's own help, so it is never out of date.
# shellcheck shell=bash

# The first word of each indented line of a help page.
_heapcore_help() {
	local program=$1
	shift
	"${program/#\~/$HOME}" "$@" 2>/dev/null | sed -n 's/^  \([^ ]\{1,\}\).*/\1/p'
}

_heapcore() {
	local program=$1 current=$2 option=$3 value words i
	COMPREPLY=()

	# What follows "--" is the program to run.
	for ((i = 1; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] || continue
		if declare -F _command_offset >/dev/null; then
			_command_offset $((i + 1))
		fi
		return
	done

	[[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
	value=$("${program/#\~/$HOME}" --help 2>/dev/null |
		awk -v option="$option" '$1 == option && $1 ~ /^-/ && $2 ~ /^[A-Z]+$/ { print $2 }')
	case $value in
	SET) words=$(_heapcore_help "$program" -c 'help sets') ;;
	COMMAND) words=$(_heapcore_help "$program" -c help) ;;
	WHEN) words='auto always never' ;;
	PID) words=$(cd /proc && echo [0-9]*) ;;
	DIR) compopt +o default -o dirnames 2>/dev/null ;;
	N | SIZE | TIME) compopt +o default 2>/dev/null ;;
	'') [[ $current == -* ]] && words=$(_heapcore_help "$program" --help) ;;
	esac
	# With no words, bash offers files.
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _heapcore heapcore
