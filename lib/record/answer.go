package record

import (
	"cmp"
	"slices"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/textutil"
)

// ParseAnswer parses a user's answer to request. words is either a decision (allow, always
// or deny) followed by a reason, or the answers to the request's questions. It returns a
// usage error if words is not valid for the type of request.
func (request *Event) ParseAnswer(words []string) (verdict Verdict, reason string, err error) {
	text := strings.TrimSpace(strings.Join(words, " "))
	if text == "" {
		return Verdict{}, "", exitcode.Usage.Errorf("the answer is empty")
	}
	verdict = Verdict{Decision: strings.ToLower(strings.TrimSpace(words[0])), By: ByUser}
	reason = strings.Join(words[1:], " ")
	if request.Type != RequestQuestion {
		if err := request.validateDecision(verdict.Decision, words[0]); err != nil {
			return verdict, "", err
		}
		return verdict, reason, nil
	}
	// One of the question's options is an answer even if it looks like a decision.
	isOption := slices.ContainsFunc(request.Options, func(option string) bool { return strings.EqualFold(option, text) })
	switch questionCount := len(request.Questions); {
	case verdict.Decision == DecisionDeny && !isOption:
		return verdict, reason, nil
	case verdict.IsAllowed() && len(words) == 1 && !isOption:
		return verdict, "", exitcode.Usage.Errorf("%s does not answer a question", verdict.Decision).
			Hintf("give the text of the answer, or deny")
	case questionCount > 1 && len(words) != questionCount:
		return verdict, "", exitcode.Usage.Errorf("the request has %d questions", questionCount).
			Hintf("give one argument for each question")
	case questionCount > 1:
		return Verdict{Decision: DecisionAllow, By: ByUser, Answers: words}, "", nil
	}
	return Verdict{Decision: DecisionAllow, By: ByUser, Answers: []string{text}}, "", nil
}

// validateDecision checks the decision on a tool or plan request. input is the decision as the user entered it.
func (request *Event) validateDecision(decision, input string) error {
	switch {
	case decision == DecisionAllow, decision == DecisionDeny:
		return nil
	case request.Type == RequestPlan:
		return exitcode.Usage.Errorf("%q does not answer a plan", textutil.TruncateUTF8(input, 80)).
			Hintf("answer allow, or deny followed by what to change")
	case request.Type == RequestChanges:
		return exitcode.Usage.Errorf("%q does not answer a request to accept changes", textutil.TruncateUTF8(input, 80)).
			Hintf("answer allow, or deny followed by the reason")
	case decision == DecisionAlways:
		return nil
	}
	return exitcode.Usage.Errorf("%q does not answer a request for approval", textutil.TruncateUTF8(input, 80)).
		Hintf("answer allow, always or deny")
}

// DescribeRequest returns a short description of what request asks for.
func (request *Event) DescribeRequest() string {
	switch {
	case request.Type == RequestQuestion && len(request.Options) > 0:
		return request.Question + " (" + strings.Join(request.Options, ", ") + ")"
	case request.Type == RequestQuestion:
		return request.Question
	case request.Type == RequestChanges:
		return "accept the changes to " + strings.Join(request.Targets, ", ")
	case len(request.Targets) > 1:
		return request.Action + " " + strings.Join(request.Targets, ", ")
	case request.Target != "" && request.Action != ActionOther:
		return request.Action + " " + request.Target
	}
	return cmp.Or(request.Text, request.Question, strings.TrimSpace(request.ToolName+" "+request.InputJSON), request.Type)
}
