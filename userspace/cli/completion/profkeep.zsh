#compdef profkeep
# Completion for zsh. It learns the commands and options from --help, so it never falls behind.

local program=${~words[1]} line usage text name
local -a help specs match mbegin mend
local -A actions=(DIR _directories FILE _files PATH _files USER _users PID _pids
	VAR '_parameters -g "*export*"')

if ((CURRENT == 2)); then
	for line in ${(f)"$($program --help 2>/dev/null)"}; do
		[[ $line == (#b)'  '([a-z]##)'  '' '#(*) ]] && specs+=("$match[1]:$match[2]")
	done
	_describe command specs || compadd -- --help --version
	return
fi

help=(${(f)"$($program $words[2] --help 2>/dev/null)"})
usage=$help[1]
shift words
((CURRENT--))

local -i separator=$words[(i)--]
if [[ $usage == *COMMAND* ]] && ((separator < CURRENT)); then
	shift $separator words
	((CURRENT -= separator))
	_normal
	return
fi

for line in $help; do
	[[ $line == (#b)' '##(-?', '|)(--[a-z-]##)(' '[A-Z=]##|)'  '' '#(*) ]] || continue
	local short=${match[1]%, } long=$match[2] value=${match[3]# } repeats=
	text=${${match[4]//\[/\\[}//\]/\\]}
	[[ $text == *repeated* ]] && repeats='*'
	for name in ${short:+$short${value:++}} $long${value:+=}; do
		specs+=("$repeats${name}[$text]${value:+:${(L)value}:${actions[$value]:- }}")
	done
done
[[ $help == *' --help  '* ]] || specs+=('--help[show the help]')

[[ $usage == (#b)'Usage: profkeep '[a-z]##' '([a-z]##)* ]] && specs+=(":action:($match[1])")
case $usage in
*' NAME -- '*) specs+=(':name:' ':separator:(--)') ;;
*' -- '*) specs+=(':separator:(--)') ;;
*DIR*) specs+=('*:directory:_directories') ;;
*FILE*) specs+=('*:file:_files') ;;
esac
[[ $PREFIX == -?* ]] && specs=(${specs:#:*})
_arguments : $specs
