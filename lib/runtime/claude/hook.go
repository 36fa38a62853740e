package claude

// Claude reports a turn as a success even if a hook kept the model from receiving the prompt.

import (
	"cmp"
	"strings"
)

// recordHookNotice saves the reason in a notice that a hook has ended the turn.
func (r *reader) recordHookNotice(line *outputLine) {
	if line.PreventContinuation {
		text, _, _ := strings.Cut(string(line.Content), "\n\nOriginal prompt:")
		r.hookReason = cmp.Or(line.PromptOutcome.Reason, text)
	}
}

// isBlockedByHook reports whether a hook prevented the turn that the result line ends.
func (r *reader) isBlockedByHook(line *outputLine) bool {
	return line.TurnCount == 0 && (r.hookReason != "" || strings.HasSuffix(line.PromptEnding.Kind, "_by_hook"))
}

// describeHookFailure returns the failure message for a result line that isBlockedByHook accepts.
func (r *reader) describeHookFailure(line *outputLine) string {
	return "a hook blocked the prompt: " + strings.TrimSpace(cmp.Or(r.hookReason, string(line.Result), "it gave no reason"))
}
