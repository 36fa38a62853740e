package cmd_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"convoy/lib/store"
)

// interactiveScript prints the terminal size when it changes, and executes the commands that it reads.
const interactiveScript = `
trap : INT
(
	trap 'echo "size $(stty size </dev/tty)"' WINCH
	sleep 600 &
	printf 'ready\033[6n\033]52;c;aGk=\007\n'
	while :; do wait; done
) &
while :; do
	read -r line || continue
	case $line in
	login) stty -echo; echo Password:; read -r word; stty echo; echo "${#word} letters" ;;
	nap) sh -c 'echo napping; exec sleep 600'; echo interrupted ;;
	flood) seq 200000 ;;
	exit*) $line ;;
	*) echo "got <$line>" ;;
	esac
done`

func TestAttach(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	env.writeFile("program", interactiveScript)
	env.runCommand("convoy-send", "-t", "repl", "--pty", "exec bash --posix program")
	firstClient := env.openTerminal(100, 40, "convoy-attach", "repl")
	firstClient.waitForText("waiting for repl to start: no worker is running")
	worker := env.startPipeline(buildPipelineCommands()...)
	firstClient.waitForText("ready")
	firstClient.sendKeys("one\r")
	firstClient.waitForText("got <one>")
	firstClient.setSize(91, 21)
	firstClient.waitForText("size 21 91")
	firstClient.sendKeys("nap\r")
	firstClient.waitForText("napping")
	firstClient.sendKeys("\x03")
	firstClient.waitForText("interrupted")

	secondClient := env.openTerminal(70, 20, "convoy-attach", "repl")
	secondClient.waitForText("(?s)ready.*got <one>.*size 20 70")
	if shown := secondClient.getOutput(); strings.Contains(shown, "[6n") || strings.Contains(shown, "]52") {
		t.Errorf("expected a replay without terminal queries or clipboard sequences, actual %q", shown)
	}
	secondClient.sendKeys("login\r")
	secondClient.waitForText("Password:")
	secondClient.sendKeys("swordfish\r")
	firstClient.waitForText("9 letters")
	secondClient.sendKeys("two\r\x1dnot this\r")
	secondClient.requireExit(0)
	secondClient.waitForText("detached; repl is still running")
	firstClient.waitForText("got <two>")

	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT} {
		w := env.openTerminal(70, 20, "convoy-attach", "repl")
		w.waitForText("got <two>")
		env.requireNoError(w.cmd.Process.Signal(signal))
		w.requireExit(128 + int(signal))
	}

	_, err := env.tryCommand("flood\r\x1d", "convoy-attach", "repl")
	env.requireNoError(err)
	firstClient.waitForText(`200000\r`)
	lateClient := env.openTerminal(70, 20, "convoy-attach", "repl")
	lateClient.waitForText(`(?s)200000\r.*size 2\d 70`)
	if size := len(lateClient.getOutput()); size > 512<<10 || strings.Contains(firstClient.getOutput(), "not this") {
		t.Errorf("expected a replay of at most 512 KiB (actual %d bytes), and no input forwarded after the detach", size)
	}
	lateClient.sendKeys("exit 3\r")
	lateClient.requireExit(1)
	firstClient.requireExit(1)
	firstClient.waitForText("repl: failed.*exit status 3")

	env.waitUntil("the worker's end", worker.hasExited)
	env.requireFailure(3, "thread repl is dead", "convoy-attach", "repl")
	stored := env.readFile("convoy.db") + env.runCommand("convoy-tail", "--raw", "--all")
	if regexp.MustCompile("swordfish|c3dvcmRmaXNo").MatchString(stored) {
		t.Error("expected no stored copy of input typed without echo, but found the password")
	}
	env.runCommand("convoy-send", "-t", "plain", "-r", "shell", "true")
	env.requireFailure(2, "has no terminal", "convoy-attach", "plain")
	env.requireFailure(2, "no interface of its own", "convoy-attach", "--native", "plain")
	env.requireFailure(3, "no thread", "convoy-attach", "nowhere")
}

func TestAttachShowsAQuickRunThatItWaitedFor(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	env.runCommand("convoy-send", "-t", "quick", "--pty", "echo $((6*7))")
	w := env.openTerminal(100, 40, "convoy-attach", "quick")
	w.waitForText("waiting for quick to start")
	env.requireNoError(w.cmd.Process.Signal(syscall.SIGSTOP))
	env.runCommand("convoy-work")
	env.requireNoError(w.cmd.Process.Signal(syscall.SIGCONT))
	w.requireExit(0)
	w.waitForText("(?s)42.*quick: succeeded")
}

// dualModeAgentScript imitates Claude Code: its stream-json mode for a run, and otherwise its interactive
// interface.
const dualModeAgentScript = `#!/bin/sh
case $* in
*stream-json*)
	pwd -P >>"$HOME/runs"
	read -r prompt
	echo '{"type":"system","subtype":"init","session_id":"s1"}'
	case $prompt in *hang*) exec sleep 600 ;; esac
	echo '{"type":"result","subtype":"success","result":"done"}' ;;
*)
	sleep 600 &
	echo $! >"$HOME/child"
	echo "opened $* in $(pwd -P) with $TOKEN at $(stty size)"
	read -r status
	exit "$status" ;;
esac`

func TestAttachNative(t *testing.T) {
	t.Parallel()
	env := newTestEnvironment(t)
	env.writeFile("agent", dualModeAgentScript)
	env.writeFile(".config/convoy/config.toml", "[runtimes.claude-code]\ncommand = '"+env.getPath("agent")+"'\n")
	env.writeFile("repo/sub/file", "")
	git := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first")
	git.Dir, git.Env = env.getPath("repo"), env.variables
	env.requireNoError(git.Run())
	env.runCommand("convoy-send", "-t", "fix", "-C", "repo/sub", "--worktree", "--allow-empty", "--env", "TOKEN=abc", "first")
	env.requireFailure(3, "no session of claude-code yet", "convoy-attach", "--native", "fix")
	env.startPipeline(buildPipelineCommands("-f")...)
	env.runCommand("convoy-wait", "fix")
	dir := strings.TrimSpace(env.readFile("runs"))
	if filepath.Base(dir) != "sub" || !strings.Contains(dir, "worktrees") {
		t.Fatalf("expected the run in the worktree's sub directory, actual %s", dir)
	}
	attachNative := func() *terminalFixture {
		w := env.openTerminal(90, 25, "convoy-attach", "--native", "fix", "--", "--model", "opus")
		w.waitForText(regexp.QuoteMeta("opened --model opus --resume=s1 in " + dir + " with abc at 25 90"))
		env.runCommand("convoy-send", "-t", "fix", "next")
		env.waitForOutput(`"state":"waiting","reason":"native","why":"it is open`, "convoy-ls")
		return w
	}

	w := env.openTerminal(90, 25, "convoy-attach", "--native", "fix")
	w.waitForText("opened")
	env.requireFailure(4, "it is open", "convoy-attach", "--native", "fix")
	env.requireFailure(4, "is in use", "convoy-purge", "--delete", "--force", "fix")
	env.requireFailure(4, "is in use", "convoy-spawn", "--scope", queryRecords[store.Thread](env, "convoy-ls")[0].ID, "--", "true")
	w.sendKeys("0\r")
	w.requireExit(0)
	env.waitForOutput(`"state":"idle","why":"no changes","outcome":"succeeded"`, "convoy-ls")

	w = attachNative()
	w.sendKeys("7\r")
	w.requireExit(7)
	env.runCommand("convoy-wait", "fix")

	env.requireNoError(attachNative().cmd.Process.Kill())
	env.runCommand("convoy-wait", "fix")
	if child, _ := strconv.Atoi(strings.TrimSpace(env.readFile("child"))); syscall.Kill(child, 0) == nil {
		t.Error("expected the child of the native interface to exit, but it is running")
	}
	runs := queryRecords[store.Run](env, "convoy-ls", "runs")
	if len(runs) != 3 || env.readFile("runs") != strings.Repeat(dir+"\n", 3) {
		t.Errorf("expected 3 runs in %s, actual %d in %s", dir, len(runs), env.readFile("runs"))
	}

	env.runCommand("convoy-send", "-t", "fix", "hang")
	env.waitForOutput(`"state":"streaming"`, "convoy-ls")
	env.requireFailure(4, "thread fix is running", "convoy-attach", "--native", "fix")
}
