#!/bin/sh
# build.sh BIN LDFLAGS: builds the multi-call executables of cmd/multicall, and hard-links each
# command's name to its executable in BIN. Built separately, every command would have its own copy
# of the Go runtime and most a copy of SQLite, which takes several times the space, memory and time.
set -eu
umask 022
bin=$1 ldflags=$2
executables=.cache/multicall/$(echo "$bin" | cksum | cut -d' ' -f1)
mkdir -p "$bin" "$executables"
go build -ldflags="$ldflags" -o "$executables/" ./cmd/multicall/...

for source in cmd/multicall/*/; do
	executable=$executables/$(basename "$source")
	sed -n 's/^[[:space:]]*"\(convoy[a-z-]*\)":.*/\1/p' "$source/main.go" | while read -r name; do
		# A link that is up to date is left alone, because a test may be running it.
		# shellcheck disable=SC3013 # every sh has -ef
		[ "$executable" -ef "$bin/$name" ] || ln -f "$executable" "$bin/$name" 2>/dev/null || cp -f "$executable" "$bin/$name"
	done
done
