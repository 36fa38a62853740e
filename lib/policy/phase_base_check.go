package policy

// This file defines the base-check phase, which repeats the check without the branch's changes to
// protected files, and the approval that a failed base-check needs.

import (
	"fmt"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

func needsBaseCheck(input Input) bool {
	return hasCheckCommand(input) && !input.IsScript && len(input.End.UnacceptedFiles) > 0
}

func evaluateBaseCheckEnd(input Input) evaluation {
	switch {
	case !isCheckFailure(input.End):
		return evaluation{passed: input.End.Outcome == record.Succeeded}
	case len(input.End.UnacceptedFiles) == 0: // the branch has changed since its check, so this was an ordinary check
		return evaluateCheckEnd(input)
	case hasReviewer(input): // the reviewer decides instead of a user
		return evaluation{passed: true}
	}
	return evaluation{request: &record.Event{
		Type:    record.RequestChanges,
		Targets: input.End.UnacceptedFiles,
		Text: fmt.Sprintf("The check `%s` passes on %s, but fails without the branch's changes to these protected files.",
			textutil.FormatOneLine(input.Settings.Check, 200), input.End.Branch),
	}}
}

// decideApprovalWait makes the run's messages wait until a user has answered request.
func decideApprovalWait(input Input, request *record.Event) Decision {
	return Decision{
		MessageState: record.StatePending,
		Request:      request,
		Counters:     Counters{Rounds: input.Counters.Rounds},
		ReleaseLease: true,
	}
}

// DecideAnswer returns what follows the answer to a Decision's Request. input describes the run
// that led to the request, and reason is the user's.
func DecideAnswer(input Input, verdict record.Verdict, reason string) Decision {
	if !verdict.IsAllowed() {
		return decideFix(input, describeDeniedChanges(input, reason))
	}
	decision := Decision{MessageState: record.StateCompleted, AcceptedCommit: input.End.Commit}
	if decision.NextPhase = findNextPhase(input); decision.NextPhase != "" {
		decision.MessageState = record.StatePending
		decision.Counters = input.Counters
	}
	return decision
}

func describeDeniedChanges(input Input, reason string) *rejection {
	files := strings.Join(input.End.UnacceptedFiles, ", ")
	summary := fmt.Sprintf("The check `%s` passes only with your changes to these protected files, and the user rejected those changes: %s. "+
		"Restore what they verified, and make the check pass without weakening it.", input.Settings.Check, textutil.TruncateUTF8(files, maxFeedbackBytes))
	if reason != "" {
		summary += "\n\nThe user's reason: " + reason
	}
	message := fmt.Sprintf("the changes to %s were denied in round %d", textutil.FormatOneLine(files, 200), input.Counters.Rounds+1)
	return &rejection{
		code:     CodeCheck,
		message:  textutil.JoinNonEmpty(": ", message, textutil.FormatOneLine(reason, 200)),
		feedback: summary,
	}
}
