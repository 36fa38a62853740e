#!/bin/sh
# stage.sh BIN DIR: makes DIR the tree that gets installed, from the commands in BIN.
set -eu
umask 022
bin=$1 final=$2 dir=$2.new
rm -rf "$dir" "$final"
mkdir -p "$dir/bin" "$dir/share/doc/convoy" \
	"$dir/share/bash-completion/completions" "$dir/share/zsh/site-functions" "$dir/share/fish/vendor_completions.d"

for main in cmd/convoy*/; do
	name=$(basename "$main")
	ln "$bin/$name" "$dir/bin/$name" 2>/dev/null || cp "$bin/$name" "$dir/bin/$name" # preserves hard links
	sed "s/@COMMAND@/$name/" scripts/completion/bash.sh >"$dir/share/bash-completion/completions/$name"
	sed "s/@COMMAND@/$name/" scripts/completion/zsh.zsh >"$dir/share/zsh/site-functions/_$name"
	sed "s/@COMMAND@/$name/" scripts/completion/fish.fish >"$dir/share/fish/vendor_completions.d/$name.fish"
done
go run ./scripts/man "$dir/share/man"

# The commands contain code from other modules, whose licences must be distributed with them.
{
	cat LICENSE
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/... | sort -u |
		while read -r module source; do
			printf '\n---- %s\n\n' "$module"
			find "$source" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
		done
	printf '\n---- Go\n\n'
	cat "$(go env GOROOT)/LICENSE" 2>/dev/null || echo 'BSD-3-Clause, copyright The Go Authors.' # packagers move the file
} >"$dir/share/doc/convoy/copyright"

# Rename last, so that make never treats an incomplete tree as up to date.
mv "$dir" "$final"
