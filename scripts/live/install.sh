#!/bin/sh
# install.sh DIR [PINS]: installs the pinned agent CLIs, or what PINS lists, into DIR, unless they are there.
set -eu
pins=${2:-$(dirname "$0")/package.json}
dir=${1:?usage: install.sh DIR}
if cmp -s "$pins" "$dir/installed.json"; then
	exit
fi
mkdir -p "$dir"
cp "$pins" "$dir/package.json"
(cd "$dir" && npm install --no-audit --no-fund --no-package-lock)
# Written last, so that an interrupted installation is repeated.
cp "$pins" "$dir/installed.json"
