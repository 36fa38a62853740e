#!/bin/sh
# Vets for macOS the packages that cross-compile: those that need no C.
set -eu
export GOOS=darwin CGO_ENABLED=0
go list -test -f '{{or .ForTest .ImportPath}} {{.Deps}}' ./... |
	awk '{ sub(/\.test$/, "", $1); all[$1] } /go-sqlite3/ { c[$1] } END { for (p in all) if (!(p in c)) print p }' |
	xargs go vet
