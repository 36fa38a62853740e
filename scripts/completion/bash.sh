# shellcheck shell=bash
# Completion for @COMMAND@, which computes the candidates itself.

_convoy_words() {
	# COMP_WORDS is also split at = and :, and keeps its quotes, so the line is split here.
	local line=${COMP_LINE:0:COMP_POINT} words=() word='' quote='' in_word='' char i
	for ((i = 0; i < ${#line}; i++)); do
		char=${line:i:1}
		if [[ $char == \\ && $quote != \' ]]; then
			i=$((i + 1))
			word+=${line:i:1}
		elif [[ $char == "$quote" ]]; then
			quote=''
		elif [[ -z $quote && $char == [\'\"] ]]; then
			quote=$char
		elif [[ -z $quote && $char == [[:space:]] ]]; then
			[[ $in_word ]] && words+=("$word")
			word='' in_word=''
			continue
		else
			word+=$char
		fi
		in_word=yes
	done

	# Bash replaces only $2, the end of the word, so a choice loses what comes before that.
	local kind choice end=${2//\\/}
	COMPREPLY=()
	{
		read -r kind
		while IFS=$'\t' read -r choice _; do
			choice=${choice:${#word}-${#end}}
			[[ $quote ]] || printf -v choice %q "$choice"
			COMPREPLY+=("$choice")
		done
	} < <("${words[0]/#\~/$HOME}" --complete "${words[@]:1}" "$word" 2>/dev/null)
	case $kind in
	files) compopt -o default 2>/dev/null ;;
	dirs) compopt -o dirnames 2>/dev/null ;;
	esac
	return 0
}

complete -F _convoy_words @COMMAND@
