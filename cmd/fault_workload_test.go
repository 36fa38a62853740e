package cmd_test

// This file generates and sends the messages of a fault test.

import (
	"bytes"
	"fmt"
	"slices"

	"convoy/lib/record"
)

// faultAgentScript takes a thread, a step and a behavior as arguments. It first looks for a running process from
// the thread's earlier runs, and compares arguments to rule out a reused pid. Every process that it starts
// inherits the named pipe "liveness".
const faultAgentScript = `
exec 9>>"$HOME/liveness"
log_event() { echo "$1 $thread $step $CONVOY_RUN" >>"$HOME/journal"; }
thread=$1 step=$2 pids=$HOME/pids/$1
echo $$ >>"$pids"
while read -r pid; do
	if [ "$pid" != $$ ] && kill -0 "$pid" 2>/dev/null; then
		case $(ps -ww -o args= -p "$pid") in *"$0 $thread "*) kill -0 "$pid" && log_event overlap ;; esac
	fi
done <"$pids"
log_event start
case $3 in
slow) sleep 0.3 ;;
verbose) seq 20000 ;;
orphan)
	(trap '' TERM HUP; sleep 600; :) &
	echo $! >>"$pids"
	sleep 0.1 ;;
fail) exit 3 ;;
esac
log_event end
`

// A plannedMessage is one message of a fault test, in the input format of convoy-send --jsonl.
type plannedMessage struct {
	Thread  string   `json:"thread"`
	Key     string   `json:"key"`
	Prompt  string   `json:"prompt"`
	Runtime string   `json:"runtime"`
	Grace   string   `json:"grace"`
	Check   string   `json:"check,omitempty"`
	Needs   []string `json:"needs,omitempty"`

	Cwd      string `json:"cwd,omitempty"`
	Worktree string `json:"worktree,omitempty"`

	steps    []string // the names of its turn and its checks in the journal
	mustFail bool     // its last step fails
}

// planThreads returns threads of one to three messages. A message that must fail is the last of its thread, and no
// other thread depends on that thread.
func (injector *faultInjector) planThreads() (plan [][]*plannedMessage) {
	var succeedingThreads []string
	for n := 0; n < injector.messageCount; {
		name := fmt.Sprint("t", len(plan))
		var thread []*plannedMessage
		mustFail := injector.rand.IntN(25) == 0
		checked := injector.rand.IntN(5) == 0 // a thread keeps a check for its later messages
		changesTests := checked && !mustFail && injector.rand.IntN(4) == 0
		for remaining := min(1+injector.rand.IntN(3), injector.messageCount-n); remaining > 0; remaining-- {
			m := &plannedMessage{
				Thread:   name,
				Key:      fmt.Sprint("m", n),
				Runtime:  record.ShellRuntime,
				Grace:    "50ms",
				mustFail: mustFail && remaining == 1,
			}
			n++
			addStep := func(step string, last bool) string {
				behavior := []string{"quick", "quick", "quick", "slow", "slow", "verbose", "orphan"}[injector.rand.IntN(7)]
				m.steps = append(m.steps, step)
				if last && m.mustFail {
					behavior = "fail"
				}
				return fmt.Sprintf(`exec sh "$HOME/agent" %s %s %s`, name, step, behavior)
			}
			m.Prompt = addStep(m.Key, !checked)
			if checked {
				m.Check = addStep(m.Key+"-check", true)
			}
			if changesTests { // the same command runs one step in the check, and another in the base-check
				m.Runtime, m.Cwd, m.Worktree = "scripted", injector.getPath("repo"), "main" // not the branch of a prerequisite, which has the change already
				m.Prompt = "echo changed | tee -a tests/data; " + m.Prompt
				m.Check = fmt.Sprintf("if grep -q changed tests/data; then %s; else %s; fi", m.Check, addStep(m.Key+"-base-check", true))
			}
			for len(thread) == 0 && len(succeedingThreads) > 0 && injector.rand.IntN(5) == 0 {
				m.Needs = append(m.Needs, succeedingThreads[max(0, len(succeedingThreads)-1-injector.rand.IntN(8))])
			}
			thread = append(thread, m)
		}
		plan = append(plan, thread)
		if !mustFail {
			succeedingThreads = append(succeedingThreads, name)
		}
	}
	return plan
}

// sendMessages retries convoy-send until it acknowledges every message, because the database may be unavailable.
// The messages' keys make the retries idempotent.
func (injector *faultInjector) sendMessages(threads [][]*plannedMessage) {
	messages := slices.Concat(threads...)
	var lines []byte
	for _, m := range messages {
		lines = append(append(lines, record.Marshal(m)...), '\n')
	}
	injector.waitUntil("convoy-send", func() bool {
		if len(messages) == 0 {
			return true
		}
		out, err := injector.tryCommand(string(lines), append([]string{"convoy-send", "--jsonl"}, injector.sendFlags...)...)
		if err != nil {
			injector.t.Log(err)
		}
		return err == nil && bytes.Count(out, []byte("\n")) == len(messages)
	})
	injector.sent = append(injector.sent, messages...)
}
