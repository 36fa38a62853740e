package supervise

import (
	"crypto/rand"
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"convoy/lib/record"
)

const eventTimeout = time.Minute

// newTestPool returns a pool whose supervisors are the test binary.
func newTestPool(t *testing.T) *Pool {
	t.Helper()
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	pool := &Pool{}
	t.Cleanup(pool.Close)
	return pool
}

func newShellCommand(script string) Command {
	marker := "TEST_MARKER=" + rand.Text()
	return Command{
		Path:           "/bin/sh",
		Args:           []string{"sh", "-c", script},
		Env:            []string{marker, "PATH=" + os.Getenv("PATH")},
		MarkerVariable: marker,
	}
}

func requireStart(t *testing.T, pool *Pool, command Command) *Process {
	t.Helper()
	process, err := pool.Start(command)
	if err != nil {
		t.Fatalf("Start(%q): expected no error, actual %v", command.Args, err)
	}
	return process
}

func waitForEvent(t *testing.T, process *Process) Event {
	t.Helper()
	select {
	case event := <-process.Events:
		return event
	case <-time.After(eventTimeout):
		t.Fatalf("timed out after %v waiting for an event", eventTimeout)
		return Event{}
	}
}

// requireExit reads the remaining events, checks the cause of the exit, and also returns the output.
func requireExit(t *testing.T, process *Process, expected TerminationCause) (*Exit, string) {
	t.Helper()
	var output []byte
	for {
		event := waitForEvent(t, process)
		output = append(output, event.Data...)
		if event.Exit == nil {
			continue
		}
		if actual := event.Exit.TerminationCause; actual != expected {
			t.Fatalf("expected cause %+v, actual %+v with error %v", expected, actual, event.Exit.Err)
		}
		return event.Exit, string(output)
	}
}

func TestProcessCopiesStdinAndReportsExitStatus(t *testing.T) {
	command := newShellCommand("cat; exit 3")
	command.OpenStdin = true
	process := requireStart(t, newTestPool(t), command)
	process.Write([]byte("hello"))
	process.CloseStdin()
	exit, output := requireExit(t, process, TerminationCause{Reason: record.ReasonExit})
	if output != "hello" || exit.Status.ExitStatus() != 3 {
		t.Errorf(`expected output "hello" and status 3, actual %q and %d`, output, exit.Status.ExitStatus())
	}
}

func TestBackgroundProcessDoesNotOutliveCommand(t *testing.T) {
	process := requireStart(t, newTestPool(t), newShellCommand("sleep 600 & echo $!"))
	_, output := requireExit(t, process, TerminationCause{Reason: record.ReasonExit})
	pid, err := strconv.Atoi(strings.TrimSpace(output))
	if err != nil {
		t.Fatalf("expected a PID as output, actual %q", output)
	}
	if info, exists := lookupProcess(pid); exists && !info.zombie {
		t.Errorf("expected process %d to have exited, actual %+v", pid, info)
	}
}

func TestDeadlineTerminatesCommand(t *testing.T) {
	process := requireStart(t, newTestPool(t), newShellCommand("sleep 600"))
	process.SetDeadline(time.Now().Add(10 * time.Millisecond))
	requireExit(t, process, TerminationCause{Reason: record.ReasonLeaseLost})
}

func TestBusyScope(t *testing.T) {
	pool := newTestPool(t)
	startInScope := func(script string, ifBusy IfBusy) *Process {
		command := newShellCommand(script)
		command.Scope = "s"
		command.IfBusy = ifBusy
		return requireStart(t, pool, command)
	}
	holder := startInScope("sleep 600", IfBusyWait)
	if event := waitForEvent(t, holder); event.PID == 0 {
		t.Fatalf("expected a PID as the first event, actual %+v", event)
	}
	exit, _ := requireExit(t, startInScope("true", IfBusyRefuse), TerminationCause{Reason: record.ReasonSpawnError})
	if !errors.Is(exit.Err, ErrLockHeld) {
		t.Errorf("IfBusyRefuse: expected ErrLockHeld, actual %v", exit.Err)
	}
	replacement := startInScope("true", IfBusyReplace)
	requireExit(t, holder, TerminationCause{Reason: record.ReasonManualCancel, Why: record.WhyReplaced})
	requireExit(t, replacement, TerminationCause{Reason: record.ReasonExit})
}

func TestStartErrors(t *testing.T) {
	pool := newTestPool(t)
	if _, err := pool.Start(newShellCommand("\x00")); !errors.Is(err, ErrNUL) {
		t.Errorf("NUL in an argument: expected ErrNUL, actual %v", err)
	}
	command := newShellCommand("true")
	command.Path = t.TempDir() + "/missing"
	exit, _ := requireExit(t, requireStart(t, pool, command), TerminationCause{Reason: record.ReasonSpawnError})
	if !errors.Is(exit.Err, syscall.ENOENT) {
		t.Errorf("missing executable: expected ENOENT, actual %v", exit.Err)
	}
}
