#!/bin/sh
# offline.sh COMMAND...: runs COMMAND with no network but loopback, where the system allows that.
set -eu
for flags in --net '--net --map-root-user'; do
	# shellcheck disable=SC2086 # the flags are separate words
	if unshare $flags ip link set lo up 2>/dev/null; then
		exec unshare $flags sh -c 'ip link set lo up && exec "$@"' offline "$@"
	fi
done
echo 'offline.sh: cannot make a network namespace (it takes Linux, unshare and ip); the network stays reachable' >&2
exec "$@"
