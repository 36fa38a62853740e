#!/bin/sh
# Creates the fixtures of TestUpgradeFinishesReleasedThreads with the commands of commit
# e500ea4, the release of format 1. Never run it with a later build.
#
#	testdata/format/v1-worktrees/make.sh RELEASE_BIN_DIRECTORY POSTGRES_BIN_DIRECTORY
#
# Each ENGINE.tar.gz is a home directory with:
#
#	repo/          a git repository
#	.local/state/  its worktrees, their state files, and the ID of the host's lock directory
#	convoy.db      the database (sqlite), or
#	convoy.sql     the output of pg_dump (postgres)
#	dump.jsonl     the output of convoy-dump --env
#
# Stored paths begin with $fixture_home, which the test replaces with a path of equal length.
#
# shellcheck disable=SC2016 # the prompts and checks are scripts
set -eu
fixture_home=/tmp/convoy-format-fixture-home-0000000000
postgres_directory=$fixture_home.postgres
output_directory=$(cd "$(dirname "$0")" && pwd)
testdata=${output_directory%/format/*}

exit_with_error() { echo "make.sh: $*" >&2 && exit 1; }

if [ "${1:-}" != --clean-environment ]; then
	[ $# -eq 2 ] || exit_with_error 'usage: make.sh RELEASE_BIN_DIRECTORY POSTGRES_BIN_DIRECTORY'
	exec env -i PATH="$testdata/fake-agent:$(cd "$1" && pwd):$(cd "$2" && pwd):/usr/bin:/bin" HOME="$fixture_home" \
		CONVOY_HOST=old-host GIT_CONFIG_NOSYSTEM=1 TZ=UTC LANG=C.UTF-8 "$output_directory/make.sh" --clean-environment
fi

# PostgreSQL refuses to run as root.
run_unprivileged() {
	if [ "$(id -u)" -eq 0 ]; then setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"; else "$@"; fi
}

kill_worker() {
	# shellcheck disable=SC2086 # a list of process IDs
	[ -z "$worker_pids" ] || { kill -STOP $worker_pids && kill -KILL $worker_pids; } # STOP first, so that no stage handles another's exit
	worker_pids=
}

remove_temporary_files() {
	cd /
	kill_worker || true
	run_unprivileged pg_ctl stop --silent --mode=immediate --pgdata="$postgres_directory" || true
	rm -rf "$fixture_home" "$postgres_directory"
}

wait_until() {
	attempt_count=0
	until "$@"; do
		[ $((attempt_count += 1)) -lt 600 ] || exit_with_error "timed out waiting for: $*"
		sleep 0.1
	done
}

has_state() { convoy-ls -t "$1" --state "$2" | grep -q .; }
has_no_run_locks() { for lock in "$HOME"/.local/state/convoy/locks/@old-host/*; do flock --nonblock "$lock" true || return 1; done; }
send_message() { convoy-send --worktree -t "$@" >/dev/null 2>"$HOME/stderr" || exit_with_error "$(cat "$HOME/stderr")"; }

# execute_one_run executes one run of the thread with the highest priority.
execute_one_run() { convoy-claim --once | convoy-spawn | convoy-normalize | convoy-append >/dev/null || [ $? -eq 1 ]; }

create_threads() {
	git init --quiet --template= --initial-branch=main "$HOME/repo"
	cd "$HOME/repo"
	git config user.name Fixture
	git config user.email fixture@example.invalid
	printf 'args\nprompts\n' >.gitignore # the stand-in's logs
	git add .gitignore
	git commit --quiet --message 'Initial commit'

	# The stand-in evaluates the last [[...]] of its prompt. This check prints one that its
	# own text does not contain, so only a turn that receives its output creates fix.txt.
	fixable_check='test -e fix.txt || { printf "[%s]\n" "[touch fix.txt]"; exit 1; }'

	send_message completed --check "$fixable_check" '[[touch turn.txt]]'
	send_message dead --rounds 2 --check 'test -e fix.txt || { printf "[%s]\n" "[test -e ~/upgraded && touch fix.txt]"; exit 1; }' '[[touch turn.txt]]'
	send_message suspended -r shell 'convoy-step once -- sh -c "echo executed >>step.txt"; signal=$(convoy-await --hook resume); touch "$signal.txt"'
	send_message uncommitted --setup 'echo executed >>setup.txt' '[[touch turn.txt]]'
	convoy-work >/dev/null || [ $? -eq 1 ]
	touch "$(convoy-ls -t uncommitted | jq -r .worktreeDir)/manual.txt"

	send_message before-check --priority 1 --check 'test -e turn.txt' '[[touch turn.txt]]'
	execute_one_run
	send_message before-fix --priority 2 --check "$fixable_check" '[[touch turn.txt]]'
	execute_one_run
	execute_one_run

	send_message killed-in-check --priority 3 --check 'test -e ~/upgraded || { touch artifact.txt ~/check-started; sleep 600; }' '[[touch turn.txt]]'
	send_message killed-in-turn --priority 3 --check 'test -e turn.txt' \
		'[[test -e ~/upgraded || { touch partial.txt ~/turn-started; sleep 600; }; touch turn.txt]]'
	mkfifo "$HOME/orders" "$HOME/raw" "$HOME/events"
	convoy-claim -f -j 2 --worker killed >"$HOME/orders" &
	worker_pids=$!
	convoy-spawn <"$HOME/orders" >"$HOME/raw" &
	worker_pids="$worker_pids $!"
	convoy-normalize <"$HOME/raw" >"$HOME/events" &
	worker_pids="$worker_pids $!"
	convoy-append <"$HOME/events" >/dev/null &
	worker_pids="$worker_pids $!"
	wait_until test -e "$HOME/check-started"
	wait_until test -e "$HOME/turn-started"
	wait_until has_state killed-in-check streaming
	wait_until has_state killed-in-turn streaming
	kill_worker
	wait
	wait_until has_no_run_locks

	send_message uncommitted '[[touch second.txt]]'
	send_message pending --check 'test -e turn.txt' '[[touch turn.txt]]'
	send_message dependent --needs before-fix --worktree=convoy/before-fix '[[touch dependent.txt]]'
}

assert_row_count() {
	actual_count=$(jq -s "map(select(.table == \"$2\") | .row | select($3)) | length" "$HOME/dump.jsonl")
	[ "$actual_count" -eq "$1" ] || exit_with_error "rows of $2 where $3: expected $1, actual $actual_count"
}

# write_archive ENGINE DATABASE_FILE
write_archive() {
	cd "$HOME"
	convoy-dump --env >dump.jsonl
	assert_row_count 1 messages '.state == "pending" and .stage == "check"'
	assert_row_count 1 messages '.state == "pending" and .stage == "fix" and .feedback != ""'
	assert_row_count 1 runs '.ending == "null" and .checking'
	assert_row_count 1 runs '.ending == "null" and (.checking | not)'
	assert_row_count 1 threads '.state == "dead"'
	assert_row_count 1 threads '.reason == "dependency"'
	assert_row_count 1 threads '.reason == "hook"'
	[ ! -e convoy.db-wal ] || exit_with_error 'convoy.db is still open'
	set -- "$1" "$2" dump.jsonl repo .local/state/convoy/worktrees .local/state/convoy/locks/@old-host.id
	archive=$output_directory/$1.tar.gz
	shift
	! grep -rlsF -e "${testdata%/*}" -e "$postgres_directory" "$@" | grep . || exit_with_error 'these files contain a path of this machine'
	! grep -rlswF "$(uname -n)" "$@" | grep . || exit_with_error 'these files contain the host name of this machine'
	# The pax format keeps nanoseconds, by which a state file identifies the output of --setup.
	tar --create --format=pax --pax-option=delete=atime,delete=ctime --sort=name --owner=0 --group=0 --numeric-owner --file=home.tar "$@"
	gzip -9n <home.tar >"$archive"
	cd /
	rm -rf "$HOME"
}

cd /
worker_pids=
mkdir "$fixture_home"
run_unprivileged mkdir "$postgres_directory"
trap remove_temporary_files EXIT

export CONVOY_DB="$HOME/convoy.db"
create_threads
write_archive sqlite convoy.db

run_unprivileged initdb --no-sync --username=convoy --encoding=UTF8 --locale=C --auth=trust "$postgres_directory" >/dev/null
run_unprivileged pg_ctl start --silent --pgdata="$postgres_directory" --log="$postgres_directory/server.log" \
	--options="-c listen_addresses= -k $postgres_directory"
mkdir "$fixture_home"
CONVOY_DB="postgres://convoy@/postgres?host=$postgres_directory"
create_threads
# Lines that begin with a backslash are commands of psql, which the test does not use.
pg_dump --no-owner --no-privileges --inserts "$CONVOY_DB" >"$HOME/pg_dump.sql"
grep -v -e '^[\]' -e '^--' -e '^$' "$HOME/pg_dump.sql" >"$HOME/convoy.sql"
write_archive postgres convoy.sql
