package chat

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"convoy/lib/record"
)

func TestSelectEndpoint(t *testing.T) {
	const remoteURL, loopbackURL = "https://models.example/v1", "http://127.0.0.1:1/v1"
	// The expected value is "URL KEY", or the failure class.
	for _, test := range []struct{ workerEnv, threadEnv, expected string }{
		{"", "", "runtime"},
		{"AI_GATEWAY_API_KEY=a VERCEL_OIDC_TOKEN=b OPENROUTER_API_KEY=c", "", vercelGatewayURL + " a"},
		{"VERCEL_OIDC_TOKEN=b OPENROUTER_API_KEY=c", "", vercelGatewayURL + " b"},
		{"OPENROUTER_API_KEY=c", "OTHER=x", openRouterURL + " c"},
		{"AI_GATEWAY_API_KEY=a CONVOY_AGENT_URL=" + remoteURL, "", remoteURL + " "},
		{"CONVOY_AGENT_KEY=k CONVOY_AGENT_URL=" + remoteURL, "", remoteURL + " k"},
		{"CONVOY_AGENT_URL=localhost:80", "", "runtime"},
		{"AI_GATEWAY_API_KEY=a", "OPENROUTER_API_KEY=mine", openRouterURL + " mine"},
		{"AI_GATEWAY_API_KEY=a", "OPENROUTER_API_KEY=", "permanent"},
		{"AI_GATEWAY_API_KEY=a CONVOY_AGENT_KEY=k", "CONVOY_AGENT_URL=" + remoteURL, remoteURL + " "},
		{"CONVOY_AGENT_KEY=k CONVOY_AGENT_URL=" + remoteURL, "CONVOY_AGENT_KEY=mine", remoteURL + " mine"},
		{"CONVOY_AGENT_KEY=k CONVOY_AGENT_URL=" + remoteURL, "OPENROUTER_API_KEY=mine", openRouterURL + " mine"},
		{"CONVOY_AGENT_KEY=k CONVOY_AGENT_URL=" + loopbackURL, "OPENROUTER_API_KEY=mine", loopbackURL + " mine"},
	} {
		env := map[string]string{}
		for pair := range strings.FieldsSeq(test.workerEnv) {
			name, value, _ := strings.Cut(pair, "=")
			env[name] = value
		}
		var threadVariables []string
		for pair := range strings.FieldsSeq(test.threadEnv) {
			name, value, _ := strings.Cut(pair, "=")
			env[name] = value
			threadVariables = append(threadVariables, name)
		}
		endpoint, err := SelectEndpoint(func(name string) string { return env[name] }, threadVariables)
		actual := endpoint.URL + " " + endpoint.Key
		if failure, ok := errors.AsType[*record.Failure](err); ok {
			actual = failure.Class
		}
		if actual != test.expected {
			t.Errorf("worker %s, thread %s: expected %q, actual %q", test.workerEnv, test.threadEnv, test.expected, actual)
		}
	}
}

const testKey = "sk-not-a-real-key"

// completeWithResponse calls Complete on a server that always responds with status and body.
func completeWithResponse(t *testing.T, threadOwned bool, status int, body string) (Message, *record.Usage, error) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/chat/completions" || r.Header.Get("Authorization") != "Bearer "+testKey {
			t.Errorf("expected an authorized request to /v1/chat/completions, actual %s with headers %v", r.URL, r.Header)
		}
		w.Header().Set("X-Should-Retry", "false")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	defer server.Close()
	endpoint := Endpoint{URL: server.URL + "/v1", Key: testKey, KeyVariable: KeyVariable, ThreadOwned: threadOwned}
	return endpoint.Complete(t.Context(), Request{}, func(string, string) {})
}

// formatChunks returns an event stream with one chunk for each choice.
func formatChunks(choices ...string) string {
	var body strings.Builder
	for _, choice := range choices {
		fmt.Fprintf(&body, "data: {\"choices\":[%s]}\n\n", choice)
	}
	return body.String()
}

func TestCompleteClassifiesFailures(t *testing.T) {
	for _, test := range []struct {
		status                                             int
		body, expectedWithWorkerKey, expectedWithThreadKey string
	}{
		{401, `{"error":{"message":"bad key ` + testKey + `"}}`, "runtime", "permanent"},
		{402, `{"error":{"code":402,"message":"no credit"}}`, "quota", "permanent"},
		{429, `{"error":{"code":"insufficient_quota"}}`, "quota", "permanent"},
		{429, `{"error":{"message":"slow down"}}`, "transient", "transient"},
		{400, `{"error":"no such model"}`, "permanent", "permanent"},
		{404, `<html>not here</html>`, "permanent", "permanent"},
		{400, `{"error":{"code":"context_length_exceeded"}}`, "too long", "too long"},
		{502, ``, "transient", "transient"},
		{200, formatChunks(`{"delta":{"content":"Half"}}`), "transient", "transient"},
		{200, formatChunks(`{"delta":{"content":"Half"},"finish_reason":"length"}`), "permanent", "permanent"},
		{200, `data: {"error":{"code":"server_error","message":"` + testKey + `"}}` + "\n\n", "transient", "transient"},
	} {
		for threadOwned, expected := range map[bool]string{false: test.expectedWithWorkerKey, true: test.expectedWithThreadKey} {
			_, _, err := completeWithResponse(t, threadOwned, test.status, test.body)
			actual := fmt.Sprint(err)
			if failure, ok := errors.AsType[*record.Failure](err); ok && !strings.Contains(actual, testKey) {
				actual = failure.Class
			} else if errors.Is(err, ErrTooLong) {
				actual = "too long"
			}
			if actual != expected {
				t.Errorf("%d %s, threadOwned %v: expected %s, actual %s (%v)", test.status, test.body, threadOwned, expected, actual, err)
			}
		}
	}
}

func TestCompleteSeparatesCallsWithSameIndex(t *testing.T) {
	message, usage, err := completeWithResponse(t, false, 200, ": a comment\n\n"+formatChunks(
		`{"delta":{"reasoning_details":[{"type":"reasoning.encrypted","data":"x"}]}}`,
		`{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"one","arguments":"{\"n\""}}]}}`,
		`{"delta":{"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]}}`,
		`{"delta":{"tool_calls":[{"index":0,"id":"b","function":{"name":"two"}}]},"finish_reason":"tool_calls"}`)+
		`data: {"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":2,"cost":0.5}}`+"\n\n")
	expected := `{"role":"assistant","content":"","tool_calls":[{"id":"a","type":"function","function":{"name":"one","arguments":"{\"n\":1}"}},` +
		`{"id":"b","type":"function","function":{"name":"two","arguments":"{}"}}],"reasoning_details":[{"type":"reasoning.encrypted","data":"x"}]}`
	if actual := string(record.Marshal(message)); err != nil || actual != expected {
		t.Fatalf("expected %s, actual %s (error %v)", expected, actual, err)
	}
	expectedUsage := record.Usage{InputTokens: 9, OutputTokens: 2, CostUSD: 0.5}
	if *usage != expectedUsage {
		t.Errorf("expected usage %+v, actual %+v", expectedUsage, *usage)
	}
}

func TestEncodeBodyReplacesMalformedArguments(t *testing.T) {
	for input, expected := range map[string]string{
		`{"n":1}`:        `"{\"n\":1}"`,
		`{"n":`:          `"{}"`,
		`{"n":1}}`:       `"{}"`,
		`{"n":1}{}`:      `"{}"`,
		"{\"n\":\"\n\"}": `"{}"`,
		`[1]`:            `"{}"`,
	} {
		calls := make([]Call, 1)
		calls[0].Function.Arguments = input
		body := string(Request{Messages: []Message{{Role: Assistant, Calls: calls}}}.encodeBody())
		if !strings.Contains(body, `"arguments":`+expected) {
			t.Errorf("%s: expected arguments %s, actual body %s", input, expected, body)
		}
		if actual := calls[0].Function.Arguments; actual != input {
			t.Errorf("expected the original call to keep %s, actual %s", input, actual)
		}
	}
}
