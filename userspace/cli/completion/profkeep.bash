# shellcheck shell=bash
# Completion for bash. It learns the commands and options from --help, so it never falls behind.

# Completes the word $2 as what the help calls $1.
_profkeep_value() {
	local action
	case $1 in
	DIR) action=directory ;;
	FILE | PATH) action='file' ;;
	USER) action=user ;;
	VAR) action='export' ;;
	PID)
		local processes=(/proc/[0-9]*)
		mapfile -t COMPREPLY < <(compgen -W "${processes[*]#/proc/}" -- "$2")
		return
		;;
	*) return ;;
	esac
	[[ $action != @(directory|file) ]] || compopt -o filenames
	mapfile -t COMPREPLY < <(compgen -A "$action" -- "$2")
}

# Completes the command that starts at word $1.
_profkeep_command() {
	if declare -F _comp_command_offset >/dev/null; then
		_comp_command_offset "$1"
	elif declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif ((COMP_CWORD == $1)); then
		mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[$1]}")
	else
		compopt -o default
	fi
}

_profkeep() {
	local program=${1/#\~\//$HOME/} word=$2 help usage line i option='' operands=0
	local -A values=([--help]='')
	COMPREPLY=()

	if ((COMP_CWORD == 1)); then
		help=$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z]*\)   *[^ ].*/\1/p')
		mapfile -t COMPREPLY < <(compgen -W "$help --help --version" -- "$word")
		return
	fi

	help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null) || return
	usage=${help%%$'\n'*}
	while IFS= read -r line; do
		[[ $line =~ ^\ +((-.),\ )?(--[a-z-]+)(\ ([A-Z=]+))? ]] || continue
		values[${BASH_REMATCH[3]}]=${BASH_REMATCH[5]}
		[[ -z ${BASH_REMATCH[2]} ]] || values[${BASH_REMATCH[2]}]=${BASH_REMATCH[5]}
	done <<<"$help"

	# `option` is the one whose value comes next. Bash makes three words of --option=value.
	for ((i = 2; i < COMP_CWORD; i++)); do
		line=${COMP_WORDS[i]}
		if [[ $option ]]; then
			[[ $line == = ]] || option=
		elif [[ $line == -- && $usage == *COMMAND* ]]; then
			_profkeep_command $((i + 1))
			return
		elif [[ $line == -* ]]; then
			option=${values[$line]:+$line}
		else
			operands=$((operands + 1))
		fi
	done

	if [[ $option ]]; then
		_profkeep_value "${values[$option]}" "$word"
	elif [[ $word == -* ]]; then
		mapfile -t COMPREPLY < <(compgen -W "${!values[*]}" -- "$word")
	elif ((operands == 0)) && [[ $usage =~ ^Usage:\ profkeep\ [a-z]+\ ([a-z]+) ]]; then
		mapfile -t COMPREPLY < <(compgen -W "${BASH_REMATCH[1]}" -- "$word")
	elif [[ $usage == *' -- '* ]]; then
		[[ $word || ($usage == *' NAME '* && $operands == 0) ]] || COMPREPLY=(--)
	elif [[ $usage == *DIR* ]]; then
		_profkeep_value DIR "$word"
	elif [[ $usage == *FILE* ]]; then
		_profkeep_value FILE "$word"
	fi
}

complete -F _profkeep profkeep
