package opencode

// This file determines the result of a turn.

import (
	"cmp"
	"strings"

	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/textutil"
)

const contextOverflowError = "ContextOverflowError"

// handleSessionError handles an error event. An error does not end the turn while the session is
// busy: after a context overflow, for example, OpenCode compacts the context and continues.
func (r *reader) handleSessionError(session string, f *serverError) {
	switch {
	case session == "":
		r.turn.Emit(record.KindWarning, record.Event{Code: f.Name, Message: f.formatMessage()})
	case !r.isMainSession(session) || r.turn.Result != nil:
	case r.busy:
		r.replyError = f
	default:
		r.turn.Result = f.toResult() // the prompt was rejected, and no status will follow
	}
}

// setResultIfDone sets the turn's result if the turn has ended.
func (r *reader) setResultIfDone() {
	switch {
	case !r.idle || r.reply != nil && r.reply.Time.Completed == 0:
	case r.reply != nil && r.reply.Error != nil:
		r.turn.Result = r.reply.Error.toResult()
	case r.replyError != nil:
		r.turn.Result = r.replyError.toResult()
	case r.reply == nil:
	case r.hasDriver && r.callDenied && r.reply.Finish == "tool-calls":
		r.needsPrompt = true
		r.reply = nil
	default:
		r.setResultFromReason(r.reply.Finish)
	}
}

// setResultFromReason sets the turn's result from the finish reason of the last model call.
func (r *reader) setResultFromReason(reason string) {
	switch {
	case reason == "stop", reason == "tool-calls" && r.callDenied: // the recorded denial determines the outcome
		r.turn.Succeed("")
	case reason == "length":
		r.turn.Fail(record.ClassPermanent, "the answer was cut off at the model's limit on output tokens")
	case reason == "content-filter":
		r.turn.Fail(record.ClassPermanent, "the provider's content filter stopped the answer")
	default:
		r.turn.Fail(record.ClassTransient, "the turn stopped before its answer: "+cmp.Or(reason, "no reason given"))
	}
}

// handleRunEvent handles a line of `opencode run`, which prints only completed parts and no final
// event. It reports whether the line's type is known.
func (r *reader) handleRunEvent(e *event) bool {
	r.setMainSession(e.SessionID)
	switch {
	case e.Type == "error" && e.Error != nil:
		r.turn.Result = e.Error.toResult()
		r.replyError = e.Error
	case e.Part == nil:
		return false
	case e.Part.Type == "step-start":
		compacting := r.replyError != nil && r.replyError.Name == contextOverflowError
		r.beginTurn()
		r.callDenied = false
		if compacting {
			r.summaries[e.Part.MessageID] = true
			r.handleServerEvent("session.compacted", &properties{SessionID: e.SessionID})
		}
	case !r.handlePart(e.SessionID, e.Part):
		return false
	case e.Part.Synthetic:
		r.turn.Result = nil // what came before was a summary
	case r.isFinalStep(e.Part):
		r.setResultFromReason(e.Part.Reason)
	}
	return true
}

// isFinalStep reports whether p ends a model call that no further call follows.
func (r *reader) isFinalStep(p *part) bool {
	if p.Type != "step-finish" || r.replyError != nil || r.summaries[p.MessageID] {
		return false
	}
	return p.Reason != "tool-calls" || r.callDenied
}

// formatMessage returns the error's text without its stack trace.
func (f *serverError) formatMessage() string {
	message, _, _ := strings.Cut(f.Data.Message, "\n    at ")
	return textutil.FormatOneLine(cmp.Or(message, f.Name, "OpenCode reported an error"), 2000)
}

func (f *serverError) toResult() *adapter.Result {
	if f.Name == "MessageAbortedError" {
		return &adapter.Result{Outcome: record.Cancelled}
	}
	message := f.formatMessage()
	failure := policy.ClassifyProviderError(policy.ProviderError{Status: f.Data.StatusCode, Type: f.Name + " " + f.Data.ResponseBody, Message: message})
	switch {
	case failure == nil:
		failure = &record.Failure{Class: record.ClassPermanent, Message: message}
		if (f.Data.IsRetryable || f.Name == "UnknownError") && !strings.Contains(message, "Agent not found") {
			failure.Class = record.ClassTransient
		}
	case failure.Class == record.ClassRuntime:
		failure.Message += "; run `opencode auth login`, or correct the provider's API key"
	}
	return &adapter.Result{Outcome: record.Failed, Error: failure}
}
