#!/bin/sh
# demo.sh BIN: shows Convoy at work in a temporary database. It needs no account and runs no agent.
set -eu
bin=$(cd "${1:?usage: demo.sh BIN}" && pwd)
recordings=$(cd "$(dirname "$0")/../testdata/recordings/claude-code" && pwd)
dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
cd "$dir"
for variable in $(env | sed -n 's/^\(CONVOY_[A-Z_]*\)=.*/\1/p'); do unset "$variable"; done
export PATH="$bin:$PATH" XDG_STATE_HOME="$dir/state" CONVOY_CONFIG="$dir/config.toml" RECORDING="$recordings/tool-write-edit.out.jsonl"

cat >config.toml <<'TOML'
[runtimes.replay]
extends = "claude-code"
command = "sh"
args = ["-c", 'read -r _; sed "s/\"user_message_uuids\"/\"recorded_uuids\"/" "$RECORDING"', "replay"]
TOML

print_heading() { printf '\n# %s\n' "$*"; }
run_example() {
	printf '$ %s\n' "$1"
	eval "$1"
}

print_heading 'Queue some work. The runtime "replay" plays back a recording of Claude Code: no model is called.'
run_example "convoy-send -t replay -r replay 'change the greeting'"
run_example "convoy-send -t count -r shell --check 'test -s sum' 'seq 1000 | awk \"{ s += \\\$1 } END { print s }\" >sum'" 2>/dev/null
run_example "convoy-send -t report -r shell --needs count 'echo \"the sum is \$(cat sum)\"'" 2>/dev/null
run_example "convoy-send -t broken -r shell 'echo no such target >&2; exit 2'" 2>/dev/null

print_heading 'Process the queue. One task fails, so the status is 1.'
run_example 'convoy-claim -j 2 | convoy-spawn | convoy-normalize | convoy-append' || true

print_heading 'Read what was done.'
run_example 'convoy-tail replay | convoy-render'
run_example 'convoy-tail report | convoy-render --final'

print_heading 'Kill a worker during a run. Its task is terminated too, and another worker starts it again.'
convoy-send -t sturdy -r shell 'if [ -e begun ]; then echo recovered; else : >begun; sleep 600; fi' >/dev/null 2>&1
convoy-work >/dev/null 2>&1 &
worker=$!
until [ -e begun ]; do sleep 0.05; done
run_example "kill -KILL $worker"
wait "$worker" 2>/dev/null || true
run_example 'convoy-work'
run_example 'convoy-tail sturdy | convoy-render'

print_heading 'List the state of every thread.'
run_example 'convoy-ls'

print_heading 'Give three tasks a branch each. Two of them pass the check alone, but not together.'
export GIT_CONFIG_GLOBAL="$dir/gitconfig" GIT_CONFIG_NOSYSTEM=1 GIT_PAGER=cat
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
git config --global user.name Demo
git config --global user.email demo@localhost
git init -q -b main project
cd project
echo 'port 80' >web.conf
cat >check.sh <<'SCRIPT'
! sort ./*.conf | uniq -d | sed 's/$/ is used twice/' | grep .
SCRIPT
git add .
git commit -qm 'Add the web service'
for task in '1 mail 25' '2 api 8080' '3 admin 8080'; do
	# shellcheck disable=SC2086 # the task is split into its fields
	set -- $task
	run_example "convoy-send -t issue-$1 -r shell --worktree --check 'sh check.sh' 'echo port $3 >$2.conf; echo Added the $2 service.'" 2>/dev/null
done
run_example 'convoy-work -j 3'
run_example 'convoy-diff issue-1'

print_heading 'Read the report, and merge what passes. One branch is left out, so the status is 1.'
run_example 'convoy-report'
run_example "convoy-merge 'issue-*'" || true
run_example 'git log --oneline --graph'
