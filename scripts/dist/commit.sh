#!/bin/sh
# commit.sh: prints the commit that this source tree was made from.
set -eu
cd "$(dirname "$0")/../.."
# shellcheck disable=SC2016 # git archive fills this in
archived='$Format:%h$'
case $archived in
*:*) { [ -e .git ] && git describe --always --dirty --exclude='*' 2>/dev/null; } || echo unknown ;;
*) echo "$archived" ;;
esac
