package claude

// This file decides when a run is over. A run has succeeded when its last turn has succeeded,
// Claude has processed the run's own prompt, and no sub-agent is running. It is over when
// nothing remains that could start another turn.

import (
	"cmp"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// parseInput tracks the user messages and interrupts that were written to Claude's stdin.
func (r *reader) parseInput(data []byte) {
	var input struct {
		Type    string         `json:"type"`
		UUID    string         `json:"uuid"`
		Request controlRequest `json:"request"`
	}
	if record.Unmarshal(data, &input) != nil {
		return
	}
	switch {
	case input.Type == "user" && input.UUID != "":
		if !r.promptSent {
			r.promptSent = true
			r.pendingPromptUUID = input.UUID
		}
		r.pendingInputs[input.UUID] = true
	case input.Request.Subtype == "interrupt":
		r.interrupted = true
		r.updateBackgroundState()
	}
}

// handleInputState handles a change in the state of an input. Only the state "started"
// means that the model will receive the input.
func (r *reader) handleInputState(inputUUID, state string) {
	switch state {
	case "queued":
	case "started":
		r.markInputStarted(inputUUID)
		r.resetResult()
	default:
		if r.pendingInputs[inputUUID] {
			delete(r.pendingInputs, inputUUID)
			r.updateBackgroundState()
		}
	}
}

func (r *reader) markInputStarted(inputUUID string) {
	delete(r.pendingInputs, inputUUID)
	if inputUUID == r.pendingPromptUUID {
		r.pendingPromptUUID = ""
	}
	if r.driver != nil {
		r.driver.confirmDelivery(inputUUID)
	}
}

// resetResult discards the previous turn's result, because another turn has begun.
func (r *reader) resetResult() {
	r.turn.Result = nil
	r.apiErrorKind = ""
}

// updateBackgroundState keeps a successful run open while another turn may follow. It is not
// called when a background task ends, because the turn that this triggers has yet to start.
func (r *reader) updateBackgroundState() {
	succeeded := r.turn.Result != nil && r.turn.Result.Outcome == record.Succeeded
	hasPendingWork := r.sessionBusy || r.backgroundCommandCount > 0 || len(r.pendingInputs) > 0
	r.turn.Background = succeeded && !r.interrupted && hasPendingWork
}

// handleResult handles the result line, which ends each turn.
func (r *reader) handleResult(line *outputLine) {
	r.turn.Compacting = false
	r.turn.EndBlocks(true)
	if line.StartupFailure == "" && r.turn.SessionID == "" && !line.IsError {
		r.turn.SetSessionID(line.SessionID) // --output-format json prints no init line.
	}
	r.usage.applyResult(line)
	for _, denial := range line.Denials {
		r.recordDenial(toolCall{ToolName: denial.ToolName, ToolUseID: denial.ToolUseID, Input: denial.Input})
	}
	for _, inputUUID := range line.InputUUIDs {
		r.markInputStarted(inputUUID)
	}
	if line.Origin.Kind == "" && len(line.InputUUIDs) == 0 { // This version does not list its inputs.
		r.markInputStarted(r.pendingPromptUUID)
	}
	switch {
	case strings.HasPrefix(line.TerminalReason, "aborted"):
		r.turn.Result = &adapter.Result{Outcome: record.Cancelled}
	case r.isBlockedByHook(line):
		r.turn.Fail(record.ClassPermanent, r.describeHookFailure(line))
	case line.IsError || line.Subtype != "success" || cmp.Or(line.TerminalReason, "completed") != "completed":
		r.failTurn(line)
	case r.backgroundAgentCount > 0 || r.pendingPromptUUID != "":
		r.turn.Result = nil
	default:
		r.turn.Succeed(string(line.Result))
	}
	r.hookReason = ""
	if r.backgroundAgentCount == 0 {
		r.turn.Close()
		clear(r.openRequests)
		clear(r.deniedBy)
	}
	r.updateBackgroundState()
}
