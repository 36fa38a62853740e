package normalize

// This file corrects the cause of a failure with facts that apply to every runtime.

import (
	"fmt"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// failureEvidence is what a run's output says about the cause of a later failure.
type failureEvidence struct {
	isAgent    bool // the process is an agent, and not a user's script or command
	hasOutput  bool // it has written to stdout or to its terminal
	isRetrying bool // it has announced the retry of a request, and the model has not responded since

	hasModelOutput bool // the model has produced text, reasoning or a tool call
	hasToolCall    bool // so the provider accepted the session before it grew
}

func (e *failureEvidence) observeStream(stream string) {
	e.hasOutput = e.hasOutput || stream == record.Stdout || stream == record.PTY
}

func (e *failureEvidence) observeEvent(event *record.Event) {
	switch event.Kind {
	case record.KindRuntimeNotice:
		e.isRetrying = e.isRetrying || event.Code == adapter.CodeRetry
	case record.KindTextDelta, record.KindReasoningDelta, record.KindToolInput:
		e.isRetrying = false
		e.hasModelOutput = true
		e.hasToolCall = e.hasToolCall || event.Kind == record.KindToolInput
	}
}

// correctFailure updates end.Error, if it is set. start is the run-start of the same run.
func (e *failureEvidence) correctFailure(end *record.RunEnd, start *record.RunStart) {
	switch {
	case end.Error == nil:
	case e.isAgent && !e.hasOutput && isExecFailure(end.ExitCode):
		message := fmt.Sprintf("exit status %d before any output", *end.ExitCode)
		hint := "; check that the agent and its interpreter are on the worker's PATH"
		end.Error = newFailure(record.ClassRuntime, adapter.AppendStderr(message, end.Stderr)+hint)
	case end.Error.Code == record.CodeSessionRejected && !start.Resumed && !e.hasToolCall:
		end.Error.Code = "" // The request itself is invalid.
	case end.Reason == record.ReasonNoOutputTimeout && end.Error.Class == record.ClassTransient && e.isWaitingForProvider():
		end.Error.Code = record.CodeProviderUnavailable
	}
}

// isWaitingForProvider reports whether the agent is retrying a request, or has started and never had a response.
func (e *failureEvidence) isWaitingForProvider() bool {
	return e.isRetrying || e.isAgent && e.hasOutput && !e.hasModelOutput
}

// isExecFailure reports whether exitCode is how env(1) or a shell reports that it cannot run a program.
func isExecFailure(exitCode *int) bool {
	return exitCode != nil && (*exitCode == int(exitcode.CannotRun) || *exitCode == int(exitcode.NotFound))
}
