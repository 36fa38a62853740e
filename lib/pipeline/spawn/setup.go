package spawn

// This file is the step that runs the --setup script in a worktree.

import (
	"fmt"
	"strings"
	"time"

	"convoy/lib/execution/supervise"
	"convoy/lib/execution/worktree"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/textutil"
)

// setupTailBytes is how much of a setup's last output is kept for its error message.
const setupTailBytes = 1024

// runSetup runs the setup script, unless the same script has already succeeded in this
// worktree. The files that it changes are not committed as the agent's work.
func (r *run) runSetup() error {
	if r.Setup == "" || r.Setup == r.tree.CompletedSetup {
		return nil
	}
	command, err := r.buildSetupCommand()
	if err != nil {
		return err
	}
	if err := r.tree.BeginJob(worktree.JobSetup); err != nil {
		return err
	}
	timeout := resolveDuration(r.TimeoutMs, defaultTimeout)
	exit, outputTail, err := r.runSetupCommand(command, timeout, setupTailBytes)
	if err != nil {
		return err
	}
	var failureCause string
	switch {
	case exit.Reason == record.ReasonOverallTimeout:
		failureCause = fmt.Sprintf("still running at the time limit of %v (--timeout)", timeout)
	case exit.Reason != record.ReasonExit:
		return r.handleAbnormalExit("--setup", exit)
	case exit.Status.ExitStatus() != 0:
		failureCause = fmt.Sprintf("exit status %d", exit.Status.ExitStatus())
	}
	succeeded := failureCause == ""
	if err := r.tree.FinishSetup(r.Setup, succeeded); err != nil || succeeded {
		return err
	}
	outputTail = strings.TrimSpace(strings.ToValidUTF8(outputTail, ""))
	return exitcode.Usage.Errorf("%s", adapter.AppendStderr(setupFailurePrefix+failureCause, outputTail))
}

func (r *run) buildSetupCommand() (command supervise.Command, err error) {
	// stderr is redirected to stdout, so that the output keeps the order in which it was written.
	args := []string{"/bin/sh", "-c", `exec /bin/sh -c -- "$0" sh 2>&1`, textutil.NormalizeTextFile(r.Setup)}
	command = buildSubprocessCommand(args, nil, r.Scope)
	command.Dir = r.Cwd
	command.OpenStdin = false
	launch := adapter.Launch{Env: []string{"CONVOY_CHECKOUT=" + r.tree.SourceDir}}
	command.Env, command.MarkerVariable, err = r.buildEnvironment(launch)
	return command, err
}

// runSetupCommand runs command, emits its output, and also returns the end of that output.
func (r *run) runSetupCommand(command supervise.Command, timeout time.Duration, tailBytes int) (exit *supervise.Exit, outputTail string, err error) {
	if command, err = r.confineCommand(command); err != nil {
		return nil, "", err
	}
	var partialCharacter []byte
	onOutput := func(_ string, data []byte) {
		r.confinement.observeOutput(data)
		data = append(partialCharacter, data...)
		size := textutil.CompleteUTF8Length(data)
		partialCharacter = data[size:]
		// The tail is redacted before it is shortened, which could cut a secret in two.
		outputTail = textutil.TailUTF8(r.redaction.secrets.RedactText(outputTail+string(data[:size])), tailBytes)
		r.emitSetupOutput(data[:size])
	}
	exit, err = r.runSubprocess(subprocess{command: command, timeout: timeout, onOutput: onOutput})
	r.emitSetupOutput(partialCharacter)
	r.flushRedactedOutput()
	return exit, textutil.JoinNonEmpty("\n", outputTail, r.confinement.findHint(exit)), err
}
