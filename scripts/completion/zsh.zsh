#compdef @COMMAND@
# The command computes the candidates itself.

local line
local -a reply choices
reply=("${(@f)$(${(Q)words[1]/#\~/$HOME} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
case $reply[1] in
files) compset -P '--[^=]#='; _files ;;
dirs) compset -P '--[^=]#='; _files -/ ;;
words)
	for line in "${(@)reply[2,-1]}"; do
		choices+=("${${${line%%$'\t'*}//\\/\\\\}//:/\\:}${${line#*$'\t'}:+:${line#*$'\t'}}")
	done
	_describe @COMMAND@ choices
	;;
esac
