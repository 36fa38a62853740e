#!/bin/sh
# Makes vN.db.gz, a database of today's format N with a row in every table, and
# vN.shown, what the commands print for it. TestFormats holds every later Convoy to
# both, and to vN.txtar, which finishes the work. Never remake a released format.
#
#	make build && testdata/format/make.sh
#
# shellcheck disable=SC2016 # the prompts are scripts
set -eu
here=$(cd "$(dirname "$0")" && pwd)
root=${here%/testdata/format}
if [ "${1:-}" != inside ]; then # with a scripted model, a throw-away home and no other variables
	cd "$root"
	exec go run ./scripts/model "$here/make.sh" inside
fi
export PATH="$root/bin:$PATH" TESTDATA="$root/testdata" CONVOY_CONFIG="$here/config.toml" CONVOY_DB="$HOME/convoy.db" \
	CONVOY_HOST=old-host CONVOY_AGENT_URL="$MODEL_URL/v1" CONVOY_AGENT_KEY=dummy TZ=UTC
cd /
exec >/dev/null

die() { echo "make.sh: $*" >&2 && exit 1; }
send() { convoy-send -t "$@" 2>"$HOME/stderr" || die "$(cat "$HOME/stderr")"; }
work() { convoy-work --worker early "$@" || case $? in 1 | 75) ;; *) die "convoy-work failed" ;; esac }
await() {
	pattern=$1 tries=0
	shift
	until "$@" | grep -q "$pattern"; do
		[ $((tries += 1)) -lt 200 ] || die "no $pattern in $*"
		sleep 0.1
	done
}
request() { convoy-ls approvals -t "$1" | jq -r .approvalId; }

# Agents, notes and keys.
convoy-agent init "$HOME/scribe"
rm -r "$HOME/scribe/schedules"
convoy-agent deploy "$HOME/scribe"
echo 'Be brief.' >>"$HOME/scribe/instructions.md"
convoy-agent deploy "$HOME/scribe"
convoy-note add 'café ☕'
convoy-serve key add watcher --role viewer

# History, and work that has stopped halfway.
send talk -r standin '[[say hello; used 0.5 3000000000]]'
send bytes -r shell --key once 'printf "caf\351 \0 <b>\n"'
send retried -r standin --attempts 2 '[[if first retried; then say halfway; fail 500; fi]]'
send dead -r shell 'cd && cat mended'
send cancelled -r shell true
convoy-cancel cancelled
send hook -r shell 'token=$(convoy-step once -- sh -c "echo ran >>~/steps; echo recorded"); echo "$token $(convoy-await --hook door)"'
send approve -r shell 'convoy-await --approve "Ship it?" && echo shipped'
send tidy --agent scribe --ask-timeout 876000h '[[call: save_note {"text":"saved"}]] [[call: clear_notes]] [[say: Got {result}]]'
work
convoy-tail --checkpoint reader
send limited -r spent '[[if [ ! -e mended ]; then limit 3000000000; fi]]'
work --stop-at +1s

# A worker that dies with a run streaming, and an answer that it has not passed on.
send streaming -r standin '[[if [ ! -e mended ]; then ask make; ask reboot; fi]]'
mkfifo "$HOME/orders" "$HOME/events"
convoy-claim -f --worker killed --lease 6s >"$HOME/orders" &
claim=$!
(convoy-spawn | convoy-normalize) <"$HOME/orders" >"$HOME/events" &
convoy-append <"$HOME/events" &
append=$!
trap 'kill -KILL $claim $append' EXIT
await '"target":"make"' convoy-ls approvals
convoy-answer "$(request streaming)" always
await '"target":"reboot"' convoy-ls approvals
kill -STOP $claim $append # so that neither tidies up after the other
kill -KILL $claim $append
trap - EXIT
wait
convoy-answer "$(request streaming)" deny 'not today'

# Work that has not begun.
send claimed -r shell --queue side 'echo claimed again'
CONVOY_HOST=other-host convoy-claim --once --queue side --lease 3s # from there, the death above does not show
send pending -r shell --priority 5 --env TOKEN=hunter2 --check 'test -s ~/token' 'echo "$TOKEN" >~/token'
send needy -r shell --needs pending 'cat ~/token'
send delayed -r shell --at 2200-01-01 true
printf 'attached\n' >"$HOME/note.txt"
send talk --file "$HOME/note.txt" 'and again'
convoy-schedule add tick --cron '@every 1s' --timezone UTC -r shell --queue timed --env TICK=tock 'echo "$TICK"'

convoy-dump --env >"$HOME/dump"
for table in $(cat "$root"/schema/*.sql | sed -n 's/^CREATE TABLE \([a-z_]*\).*/\1/p' | xargs); do
	grep -q "\"table\":\"$table\"" "$HOME/dump" || die "table $table has no row"
done
for state in pending claimed streaming waiting idle dead; do
	convoy-ls --state $state | grep -q . || die "no thread is $state"
done
[ ! -e "$CONVOY_DB-wal" ] || die 'the database is still open'
! grep -aoE ".{0,60}($root|$HOME|/tmp/).{0,40}" "$CONVOY_DB" >&2 || die 'the database has a path of this machine'
! grep -qwF "$(uname -n)" "$HOME/dump" || die 'the database has the name of this machine'

# Each command, and then its records without the fields that depend on the time of asking.
show() {
	echo "\$ $1"
	sh -c "$1" >"$HOME/shown"
	jq -c "${2:-.}" "$HOME/shown"
}
name=$here/v$(head -n 1 "$HOME/dump" | jq .version)
gzip -9n <"$CONVOY_DB" >"$name.db.gz"
{
	show 'convoy-ls threads' 'del(.why)'
	show 'convoy-ls messages'
	show 'convoy-ls runs' 'if .outcome then . else del(.durationMs) end'
	show 'convoy-ls workers' 'del(.state)'
	show 'convoy-ls approvals'
	show 'convoy-ls steps'
	show 'convoy-ls schedules'
	show 'convoy-agent ls scribe'
	show 'convoy-note'
	show 'convoy-serve key ls'
	show 'convoy-tail --all'
	show 'convoy-tail --all --raw'
	show 'convoy-tail | convoy-render --format messages'
	show 'convoy-dump --env' 'del(.version)'
} >"$name.shown"
