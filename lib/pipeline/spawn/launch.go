package spawn

// This file starts a new agent process, and classifies a failure to start one.
//
// Only this machine's config and spawn's own command line choose the executable. It is looked
// up on spawn's PATH, whatever variables the order sets.

import (
	"cmp"
	"errors"
	"slices"
	"syscall"

	"convoy/lib/execution/sandbox"
	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

func (r *run) buildJob(a *agent) adapter.Job {
	job := adapter.Job{Order: r.Order, Config: r.Runtime.Config, WriteTempFile: a.writeTempFile}
	if policy.CanReportBlocked(&r.start) {
		job.Instructions = policy.BlockedInstructions
	}
	job.Expand = r.Expand && r.GetPhase() == record.PhaseTurn // Feedback quotes the output of programs.
	if r.start.Handover {
		job.Prompt = r.Summary + "\n\n" + r.Prompt
	}
	return job
}

// launchAgent starts a new agent as the foreground process. Its turn begins when its PID arrives.
func (r *run) launchAgent() (err error) {
	a := newAgent(r.Order)
	defer func() {
		if err != nil {
			a.releaseResources()
		}
	}()
	path, err := r.Runtime.FindExecutable(r.Cwd)
	if err != nil {
		return err
	}
	job := r.buildJob(a)
	r.startSourceGuard(job)
	a.launch, err = r.Runtime.Launch(job)
	if err != nil {
		if _, classified := errors.AsType[*record.Failure](err); !classified {
			err = exitcode.Usage.Errorf("%w", err)
		}
		return err
	}
	env, marker, err := r.buildEnvironment(a.launch)
	if err != nil {
		return err
	}
	command := supervise.Command{
		Path:           path,
		Dir:            r.Cwd,
		Args:           slices.Concat([]string{r.Runtime.Config.Command}, r.Runtime.Config.Args, a.launch.Args),
		Env:            env,
		MarkerVariable: marker,
		Scope:          r.Scope,
		IfBusy:         r.IfBusy,
		TempDirectory:  a.tempDirectory,
		Stdin:          r.Stdin,
		OpenStdin:      r.OpenStdin || a.launch.Driver != nil || len(a.launch.Stdin) > 0,
		PTY:            r.PTY,
		Cols:           r.Cols,
		Rows:           r.Rows,
	}
	if r.Sandbox { // confineCommand creates the directory
		a.hasTempFiles.Store(true)
	}
	if command, err = r.confineCommand(command); err != nil {
		return err
	}
	r.foreground, err = r.startProcess(command, r.handleAgentEvent)
	if err != nil {
		return err
	}
	a.process = r.foreground.Process
	r.agent = a
	return nil
}

// failWithSpawnError ends a run whose agent cannot start, replacing any end decided earlier.
func (r *run) failWithSpawnError(err error) {
	r.spawnErr = r.translateStartError(sandbox.TranslateError(err))
	r.end = record.RunEnd{Reason: record.ReasonSpawnError, Error: classifySpawnError(r.spawnErr)}
}

// translateStartError adds an exit status and a hint to the errors of the supervisor and of exec.
func (r *run) translateStartError(err error) error {
	errno, _ := err.(syscall.Errno) //nolint:errorlint // only the errno of exec is unwrapped
	switch {
	case errors.Is(err, supervise.ErrLockHeld):
		return exitcode.Conflict.Errorf("scope %s is in use", r.Scope).Hintf("--replace ends what runs there")
	case errors.Is(err, supervise.ErrNUL):
		return exitcode.Usage.Errorf("%w", err)
	case errno == syscall.E2BIG:
		return exitcode.Usage.Errorf("%s: its arguments or variables are too long", r.Runtime.Config.Command).
			Hintf("each must be under 128 KiB")
	case errno == syscall.ENOENT:
		return cmp.Or(checkDirectory(r.Cwd), error(r.Runtime.NewCannotRunError(exitcode.NotFound, "its interpreter was not found")))
	case errno == syscall.ENOEXEC:
		return r.Runtime.NewCannotRunError(exitcode.CannotRun, "it is not a program for this machine").
			Hintf("a script needs a first line such as #!/bin/sh")
	case errno != 0 && !errno.Temporary() && errno != syscall.ENOMEM && errno != syscall.ETXTBSY:
		return r.Runtime.NewCannotRunError(exitcode.CannotRun, errno.Error())
	}
	return err
}

// classifySpawnError derives the failure class from the exit status that err has on the
// command line. An error without an exit status is transient.
func classifySpawnError(err error) *record.Failure {
	if failure := findResourceFailure(err); failure != nil {
		return failure
	}
	if failure, ok := errors.AsType[*record.Failure](err); ok {
		return failure
	}
	failure := &record.Failure{Class: record.ClassTransient, Message: err.Error()}
	commandErr, ok := errors.AsType[*exitcode.CommandError](err)
	if !ok {
		return failure
	}
	failure.Class = record.ClassPermanent
	if commandErr.Status >= exitcode.CannotRun {
		failure.Class = record.ClassRuntime
	}
	if commandErr.Hint != "" {
		failure.Message += "; " + commandErr.Hint
	}
	return failure
}
