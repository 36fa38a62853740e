#!/bin/sh
# install.sh PREFIX [TREE]: copies TREE into PREFIX. With no TREE, removes those files again.
# Another project has a command named convoy. If PREFIX has that one, it is left alone,
# and so are its manual page and completions.
set -eu
umask 022
prefix=$1 tree=${2-}

# list_command_files NAME prints the installed paths of the command NAME.
list_command_files() {
	echo "bin/$1 share/man/man1/$1.1 share/bash-completion/completions/$1"
	echo "share/zsh/site-functions/_$1 share/fish/vendor_completions.d/$1.fish"
}

list=share/doc/convoy/copyright
for page in man/*.[2-8].md; do
	page=$(basename "$page" .md)
	list="$list share/man/man${page##*.}/$page"
done
for main in cmd/convoy-*/; do
	list="$list $(list_command_files "$(basename "$main")")"
done
# Go writes the names of a program's packages into it.
if [ ! -e "$prefix/bin/convoy" ] || LC_ALL=C grep -q 'convoy/lib/record' "$prefix/bin/convoy"; then
	list="$list $(list_command_files convoy)"
else
	echo "$prefix/bin/convoy is another program, and stays. Every convoy-VERB works without ours." >&2
fi

programs=
for file in $list; do
	if [ -z "$tree" ]; then
		rm -f "$prefix/$file"
	elif [ -e "$tree/$file" ]; then
		mkdir -p "$(dirname "$prefix/$file")"
		# Install by rename, so that a running worker never executes a partially written file.
		case $file in bin/*) mode=755 ;; *) mode=644 ;; esac
		# Preserve the hard links between the commands in TREE.
		link_target=
		for other in $programs; do
			# shellcheck disable=SC3013 # every sh has -ef
			if [ "$tree/$file" -ef "$tree/$other" ]; then link_target=$other; fi
		done
		if [ -z "$link_target" ] || ! ln -f "$prefix/$link_target" "$prefix/$file.new"; then
			install -m "$mode" "$tree/$file" "$prefix/$file.new"
			[ "$mode" = 644 ] || programs="$programs $file"
		fi
		mv -f "$prefix/$file.new" "$prefix/$file"
	fi
done
[ -n "$tree" ] || rmdir "$prefix/share/doc/convoy" 2>/dev/null || true
