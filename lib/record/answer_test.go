package record

import (
	"fmt"
	"testing"
)

func TestParseAnswer(t *testing.T) {
	tool := Event{Type: RequestTool}
	plan := Event{Type: RequestPlan}
	question := Event{Type: RequestQuestion}
	for _, test := range []struct {
		request  Event
		words    []string
		expected string // the decision, the answers and the reason, or the error
	}{
		{tool, []string{"Always"}, `always [] ""`},
		{tool, []string{"deny", "too", "risky"}, `deny [] "too risky"`},
		{tool, []string{"yes"}, `"yes" does not answer a request for approval`},
		{tool, []string{" "}, "the answer is empty"},
		{plan, []string{"allow"}, `allow [] ""`},
		{plan, []string{"always"}, `"always" does not answer a plan`},
		{question, []string{"use", "Go"}, `allow ["use Go"] ""`},
		{question, []string{"deny"}, `deny [] ""`},
		{question, []string{"allow"}, "allow does not answer a question"},
		{Event{Type: RequestQuestion, Options: []string{"Deny"}}, []string{"deny"}, `allow ["deny"] ""`},
		{Event{Type: RequestQuestion, Questions: make([]Question, 2)}, []string{"a", "b"}, `allow ["a" "b"] ""`},
		{Event{Type: RequestQuestion, Questions: make([]Question, 2)}, []string{"a"}, "the request has 2 questions"},
	} {
		verdict, reason, err := test.request.ParseAnswer(test.words)
		actual := fmt.Sprintf("%s %q %q", verdict.Decision, verdict.Answers, reason)
		if err != nil {
			actual = err.Error()
		}
		if actual != test.expected {
			t.Errorf("%s request, answer %q: expected %s, actual %s", test.request.Type, test.words, test.expected, actual)
		}
	}
}
