#!/bin/sh
# unprivileged.sh COMMAND...: runs COMMAND without root's privileges. For root, a user namespace gives it the
# user ID 1000 and no capabilities, so that it can still use the files of this checkout.
set -eu
if [ "$(id -u)" = 0 ]; then
	exec unshare --map-user=1000 --map-group=1000 "$@"
fi
exec "$@"
