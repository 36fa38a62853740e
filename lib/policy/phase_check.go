package policy

// This file defines the check phase, which runs the message's --check command.

import (
	"fmt"
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// CodeCheck is the code of a failed check's Failure, and of the message that reports it to the agent.
const CodeCheck = "check"

// maxFeedbackBytes limits the stdout and the stderr that a fix prompt quotes, each separately.
const maxFeedbackBytes = 8 << 10

// crashSignals are the signals that a program causes itself. Any other signal comes from
// outside, and says nothing about the work.
var crashSignals = []string{"SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGSEGV", "SIGTRAP"}

// IsCrashSignal reports whether signal, such as SIGSEGV, is one that a program causes itself.
func IsCrashSignal(signal string) bool { return slices.Contains(crashSignals, signal) }

func hasCheckCommand(input Input) bool { return input.Settings.Check != "" }

func selectShellRuntime(record.Settings) string { return record.ShellRuntime }

func buildCheckOrder(order *record.Order, task Task) {
	order.Prompt = task.Settings.Check
	if order.Worktree != "" && task.Settings.Runtime == record.ShellRuntime {
		order.NoProtect = true // the user wrote the script, and so its changes
	}
}

func evaluateCheckEnd(input Input) evaluation {
	if isCheckFailure(input.End) {
		return evaluation{rejection: describeCheckFailure(input)}
	}
	return evaluation{passed: input.End.Outcome == record.Succeeded}
}

// isCheckFailure reports whether the check ran and did not pass, as opposed to being
// interrupted or failing to start.
func isCheckFailure(end *record.RunEnd) bool {
	if end.Outcome != record.Failed || end.Reason == record.ReasonSpawnError {
		return false
	}
	crashed := end.Reason == record.ReasonSignal && IsCrashSignal(end.Signal)
	return crashed || end.Error.Class == record.ClassPermanent
}

// describeCheckFailure writes the fix prompt and the thread's failure message for a failed check.
func describeCheckFailure(input Input) *rejection {
	end := input.End
	command := input.Settings.Check
	cause := end.Error.Message
	if end.ExitCode != nil {
		cause = fmt.Sprintf("exit status %d", *end.ExitCode)
	}
	feedback := fmt.Sprintf("The check `%s` failed (%s). Find the cause and fix it.", command, cause)

	stdout := textutil.TailUTF8(end.Text, maxFeedbackBytes)
	stderr := textutil.TailUTF8(end.Stderr, maxFeedbackBytes)
	if output := strings.TrimSpace(stdout + "\n" + stderr); output != "" {
		feedback += " The end of its output:\n\n" + textutil.StripControlCharacters(output)
		lastLine := output[strings.LastIndexByte(output, '\n')+1:]
		cause += ": " + textutil.FormatOneLine(lastLine, 200)
	}
	cause = textutil.JoinNonEmpty("; ", cause, end.SandboxHint)
	feedback = textutil.JoinNonEmpty("\n\n", feedback, end.SandboxHint)
	if isDenial(input.LastFailure) {
		cause += "; before that, " + input.LastFailure.Message
	}
	round := input.Counters.Rounds + 1
	return &rejection{
		code:     CodeCheck,
		message:  fmt.Sprintf("the check `%s` failed in round %d: %s", textutil.FormatOneLine(command, 80), round, cause),
		feedback: feedback,
	}
}

// SelectRetryPhase returns the phase of a pending message whose settings convoy-retry has
// changed from previous to current. A fix for a check that has been replaced would get the
// wrong feedback, so the new check runs first. A base-check is valid only directly after a check.
func SelectRetryPhase(phase record.Phase, previous, current record.Settings) record.Phase {
	if phase == record.PhaseBaseCheck || (phase == record.PhaseFix || phase == record.PhaseReview) && current.Check != previous.Check {
		return record.PhaseCheck
	}
	return phase
}
