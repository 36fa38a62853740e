package spawn

// This file is the process runner. Every child process of a run (the agent, the setup, git and
// the holder of the worktree's lock) is started by startProcess, so each has a supervisor and
// is terminated at the lease's deadline.

import (
	"cmp"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"convoy/lib/execution/sandbox"
	"convoy/lib/execution/supervise"
	"convoy/lib/record"
)

// A childProcess is a supervised process whose events the run's event loop reads.
type childProcess struct {
	*supervise.Process
	onEvent   func(supervise.Event) // receives every event except the exit; may be nil
	timeoutAt time.Time             // when the event loop terminates the process; zero for never
	started   bool
	exit      *supervise.Exit // nil until the whole process tree is gone
}

func (p *childProcess) handleEvent(event supervise.Event) {
	if event.Exit != nil {
		p.exit = event.Exit
		return
	}
	if event.PID != 0 {
		p.started = true
	}
	if p.onEvent != nil {
		p.onEvent(event)
	}
}

// startProcess starts command with the run's grace periods and lease deadline. The caller
// stores the result in r.foreground or r.lockHolder, where the event loop finds it.
func (r *run) startProcess(command supervise.Command, onEvent func(supervise.Event)) (*childProcess, error) {
	command.GracePeriod = getGracePeriod(r.Settings)
	command.ForcedGracePeriod = r.lease.forcedGracePeriod
	command.Deadline = r.lease.deadline
	command.ResumeGracePeriod = 2 * r.lease.heartbeatInterval
	process, err := r.stage.pool.Start(command)
	if err != nil {
		return nil, err
	}
	return &childProcess{Process: process, onEvent: onEvent}, nil
}

// A subprocess describes a process other than the agent, which a step runs to completion.
type subprocess struct {
	command  supervise.Command
	stdin    []byte
	timeout  time.Duration // zero disables it
	onOutput func(stream string, data []byte)
}

// buildSubprocessCommand returns a command that runs args in the root directory, with only
// the variables in env, while it holds the lock of scope.
func buildSubprocessCommand(args, env []string, scope string) supervise.Command {
	marker := treeVariable + "=" + record.NewID()
	return supervise.Command{
		Path:           args[0],
		Dir:            "/",
		Args:           args,
		Env:            append([]string{marker}, env...),
		MarkerVariable: marker,
		Scope:          scope,
		OpenStdin:      true,
	}
}

// runSubprocess runs spec in the foreground until its process tree is gone. It starts nothing
// and returns errRunEnded if the worktree's lock is lost, or if the run has ended and is not
// finalizing yet.
func (r *run) runSubprocess(spec subprocess) (*supervise.Exit, error) {
	if r.isWorktreeLockLost() {
		r.setEnd(record.RunEnd{Reason: record.ReasonLeaseLost})
		return nil, errRunEnded
	}
	if r.hasEnded() && !r.finalizing {
		return nil, errRunEnded
	}
	process, err := r.startProcess(spec.command, func(event supervise.Event) {
		if len(event.Data) > 0 {
			spec.onOutput(event.Stream, event.Data)
		}
	})
	if err != nil {
		return nil, err
	}
	process.Write(spec.stdin)
	process.CloseStdin()
	if spec.timeout > 0 {
		process.timeoutAt = time.Now().Add(spec.timeout)
	}
	r.foreground = process
	exit := r.waitForExit(process)
	r.foreground = nil
	return exit, nil
}

// handleAbnormalExit returns the error for the subprocess called name, which did not exit by
// itself. If its supervisor terminated it because of a cancellation or the lease, or was itself
// killed, the run ends for the same reason. The caller handles the subprocess's own timeout.
func (r *run) handleAbnormalExit(name string, exit *supervise.Exit) error {
	switch exit.Reason {
	case record.ReasonSpawnError:
		return fmt.Errorf("starting %s: %w", name, sandbox.TranslateError(exit.Err))
	case record.ReasonSignal:
		return fmt.Errorf("%s was killed by %s", name, formatSignal(exit.Status.Signal()))
	}
	r.setEnd(record.RunEnd{Reason: exit.Reason, Why: exit.Why})
	return errRunEnded
}

// terminateRun decides the run's end, unless it is already decided, and terminates the
// foreground process, if any: SIGTERM after delay, and SIGKILL after a further gracePeriod.
func (r *run) terminateRun(end record.RunEnd, delay, gracePeriod time.Duration) {
	r.setEnd(end)
	if r.foreground != nil {
		r.foreground.Terminate(supervise.TerminationCause{Reason: r.end.Reason, Why: r.end.Why}, delay, gracePeriod)
	}
}

func formatSignal(signal syscall.Signal) string {
	return cmp.Or(unix.SignalName(signal), fmt.Sprintf("SIG%d", int(signal)))
}
