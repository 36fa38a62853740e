package opencode_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/opencode"
	"convoy/lib/runtime/runtimetest"
	"convoy/lib/testutil"
)

// A replayServer is a mock OpenCode server that sends a recording's events when the test tells it
// to.
type replayServer struct {
	*runtimetest.DriverHarness
	t                 *testing.T
	session, password string
	events            []string
	played            int
	stream, posts     chan string
}

// agentsResponse is the response to GET /agent for a config that allows every command except rm.
const agentsResponse = `[{"name":"build","mode":"primary","permission":[{"permission":"*","pattern":"*","action":"allow"},
{"permission":"bash","pattern":"*","action":"allow"},{"permission":"bash","pattern":"rm *","action":"deny"},
{"permission":"bash**","pattern":"*","action":"ask"}]},
{"name":"loose","mode":"subagent","permission":[{"permission":"bash**","pattern":"*","action":"ask"},{"permission":"bash","pattern":"*","action":"allow"}]}]`

func startReplay(t *testing.T, name string, order record.Order) *replayServer {
	output := readRecording(t, "serve-"+name)
	r := &replayServer{
		t:       t,
		session: regexp.MustCompile(`ses_\w+`).FindString(string(output)),
		events:  strings.Split(strings.TrimSpace(string(output)), "\n"),
		played:  1,
		stream:  make(chan string, 1000),
		posts:   make(chan string, 100),
	}
	order.Run = "R"
	order.Cwd = "/home/dev/my project"
	if order.SessionID == "recorded" {
		order.SessionID = r.session
	}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.DriverHarness = runtimetest.NewDriverHarness(t, &opencode.Runtime, order)
	r.password = r.getEnv("OPENCODE_SERVER_PASSWORD")
	r.stream <- r.events[0]
	r.RecordOutput([]byte("opencode server listening on " + server.URL))
	return r
}

func (r *replayServer) getEnv(name string) string {
	for _, entry := range slices.Concat(r.Launch.Env, r.Launch.EnvOverrides) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (r *replayServer) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	switch _, password, _ := req.BasicAuth(); {
	case password != r.password || req.URL.Query().Get("directory") != "/home/dev/my project":
		w.WriteHeader(http.StatusUnauthorized)
	case req.Method != http.MethodGet:
		r.posts <- req.URL.Path + " " + string(body)
		fmt.Fprintf(w, `{"id":%q}`, r.session)
	case req.URL.Path == "/agent":
		fmt.Fprint(w, agentsResponse)
	case req.URL.Path == "/session/"+r.session:
		fmt.Fprintf(w, `{"id":%q,"directory":"/home/dev/my project"}`, r.session)
	case req.URL.Path == "/session/ses_elsewhere":
		fmt.Fprint(w, `{"id":"ses_elsewhere","directory":"/"}`)
	case req.URL.Path == "/event":
		for {
			select {
			case line, ok := <-r.stream:
				if !ok {
					return
				}
				fmt.Fprintf(w, "data: %s\n\n", line)
				w.(http.Flusher).Flush()
			case <-req.Context().Done():
				return
			}
		}
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

// expectRequest waits for the next request other than a GET, which must contain all of parts.
func (r *replayServer) expectRequest(parts ...string) {
	r.t.Helper()
	select {
	case actual := <-r.posts:
		for _, part := range parts {
			if !strings.Contains(actual, part) {
				r.t.Fatalf("expected a request with %s, actual %s", part, actual)
			}
		}
	case <-time.After(testutil.WaitTimeout):
		r.t.Fatalf("timed out after %v waiting for a request with %v; driver state: %+v", testutil.WaitTimeout, parts, r.GetState())
	}
}

func (r *replayServer) waitUntil(condition func(runtimetest.DriverState) bool) runtimetest.DriverState {
	r.t.Helper()
	if !testutil.WaitUntil(func() bool { return condition(r.GetState()) }) {
		r.t.Fatalf("timed out after %v waiting for a condition on the driver state: %+v", testutil.WaitTimeout, r.GetState())
	}
	return r.GetState()
}

func (r *replayServer) waitForFailure() *record.Failure {
	r.t.Helper()
	return r.waitUntil(func(s runtimetest.DriverState) bool { return s.Failure != nil }).Failure
}

// playEvents sends the events before index n, and waits until the driver has read them.
func (r *replayServer) playEvents(n int) runtimetest.DriverState {
	for ; r.played < min(n, len(r.events)); r.played++ {
		r.stream <- r.events[r.played]
	}
	marker := record.NewID()
	r.stream <- fmt.Sprintf(`{"type":%q}`, marker)
	return r.waitUntil(func(s runtimetest.DriverState) bool {
		return slices.ContainsFunc(s.Events, func(e record.Event) bool { return e.RawType == marker })
	})
}

func (r *replayServer) playToOutcome(outcome string) runtimetest.DriverState {
	r.t.Helper()
	state := r.playEvents(len(r.events))
	if !state.Done || state.Result.Outcome != outcome || state.Failure != nil {
		r.t.Fatalf("expected the outcome %s, actual result %+v and failure %v", outcome, state.Result, state.Failure)
	}
	return state
}

func (r *replayServer) expectFirstPrompt() *replayServer {
	r.expectRequest("/session {")
	r.expectRequest("/prompt_async")
	return r
}

func TestReplay(t *testing.T) {
	for name, outcome := range map[string]string{
		"text":                    record.Succeeded,
		"overflow":                record.Succeeded,
		"question":                record.Succeeded,
		"permission-allow":        record.Succeeded,
		"permission-deny-message": record.Succeeded,
		"subagent-permission":     record.Succeeded,
		"abort-tool":              record.Cancelled,
		"401":                     record.Failed,
		"unknown-agent":           record.Failed,
	} {
		t.Run(name, func(t *testing.T) {
			r := startReplay(t, name, record.Order{})
			for line := range bytes.Lines(runtimetest.ReadRecording(t, "opencode/serve-"+name+".in.jsonl")) {
				var recorded struct {
					Method, Path string
					After        int `json:"sent_after_event"`
					Body         struct{ Reply string }
				}
				if err := json.Unmarshal(line, &recorded); err != nil {
					t.Fatal(err)
				}
				if recorded.Method != http.MethodPost {
					continue
				}
				r.playEvents(recorded.After)
				expected := recorded.Body.Reply
				switch verb := path.Base(recorded.Path); {
				case verb == "abort":
					r.CallDriver(func(d adapter.Driver) { d.Cancel() })
				case verb == "reply" && expected == "reject":
					r.AnswerRequest("R.1", record.DecisionDeny)
					expected = `"reject","message":"`
				case verb == "reply" && expected == "":
					r.AnswerRequest("R.1", record.DecisionAllow, "Blue")
					expected = `[["Blue"]]`
				case verb == "reply":
					r.AnswerRequest("R.1", record.DecisionAlways)
				}
				r.expectRequest(recorded.Path+" ", expected)
			}
			r.playToOutcome(outcome)
		})
	}
}

// TestConversations replays each recording up to the end of its first turn.
func TestConversations(t *testing.T) {
	for _, file := range runtimetest.ListRecordings(t, "opencode/serve-*.out.jsonl") {
		name := strings.TrimSuffix(strings.TrimPrefix(file, "opencode/serve-"), ".out.jsonl")
		sessionless := []string{"no-password", "other-directory", "port-fallback"}
		promptedAgain := []string{"permission-deny", "permission-parallel-deny", "question-reject"} // see TestDenialsInParallel
		if slices.Contains(sessionless, name) || slices.Contains(promptedAgain, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			r := startReplay(t, name, record.Order{}).expectFirstPrompt()
			played := ""
			for _, line := range r.events {
				if r.GetState().Done {
					break
				}
				for _, e := range (runtimetest.NormalizedRun{Events: r.GetState().Events}).FilterEvents(record.KindApprovalRequest) {
					if strings.Contains(line, `"reply":"reject"`) {
						r.AnswerRequest(e.ApprovalID, record.DecisionDeny)
					} else if strings.Contains(line, `.replied"`) {
						r.AnswerRequest(e.ApprovalID, record.DecisionAllow)
					}
				}
				r.RecordOutput([]byte(line))
				played += line + "\n"
			}
			r.AssertMatchesBareOutput(t, "opencode", []byte(played))
		})
	}
}

func TestSettingsAndWarmResume(t *testing.T) {
	const rules = `[{"permission":"bash","pattern":"*","action":"ask"},{"permission":"bash","pattern":"rm *","action":"deny"},` +
		`{"permission":"task","pattern":"loose","action":"ask"}]`
	r := startReplay(t, "resume", record.Order{
		SessionID: "recorded",
		Prompt:    "hi",
		Settings:  record.Settings{Mode: record.ModePlan, Model: "a/b/c", SystemPrompt: "Be brief.", Args: []string{"--pure"}},
		Files:     []record.File{{Name: "a.md", MediaType: "text/markdown", Data: []byte("abc")}},
	})
	if !strings.Contains(r.getEnv("OPENCODE_PERMISSION"), `"bash**":"deny"`) || !slices.Contains(r.Launch.Args, "--pure") {
		t.Errorf("expected a rule that denies bash and the argument --pure, actual %+v", r.Launch)
	}
	for range 2 {
		r.expectRequest("/session/"+r.session+" ", rules)
		r.expectRequest("/prompt_async", `"text":"hi"`, `{"providerID":"a","modelID":"b/c"}`, `"system":"Be brief.`, "data:text/plain;base64,YWJj")
		r.playToOutcome(record.Succeeded)
		r.BeginTurn(r.Job.Order)
		// The second idle of a turn must not end the next one.
		r.stream <- fmt.Sprintf(`{"type":"session.status","properties":{"sessionID":%q,"status":{"type":"idle"}}}`, r.session)
		r.played = 1
		if r.playEvents(1).Done {
			t.Fatal("expected the new turn to be in progress, but the previous turn's idle status ended it")
		}
	}
}

func TestLostSession(t *testing.T) {
	for _, id := range []string{"ses_gone", "ses_elsewhere", "nonsense"} {
		actual := startReplay(t, "text", record.Order{SessionID: id}).waitForFailure()
		if actual.Code != record.CodeSessionLost || actual.Class != record.ClassTransient {
			t.Errorf("%s: expected a transient failure with code %s, actual %+v", id, record.CodeSessionLost, actual)
		}
	}
}

func TestSteerIsDeliveredOnlyWhenAModelCallHasIt(t *testing.T) {
	r := startReplay(t, "busy-tool", record.Order{}).expectFirstPrompt()
	r.playEvents(64)
	r.CallDriver(func(d adapter.Driver) { d.Steer(record.Control{Message: "M", Text: "RECALL"}) })
	const mark = `"text":"RECALL","metadata":{"convoySteer":"M"}`
	r.expectRequest(mark, `"noReply":true`)
	echo := slices.IndexFunc(r.events, func(e string) bool { return strings.Contains(e, `"text":"RECALL"`) })
	r.events[echo] = strings.Replace(r.events[echo], `"text":"RECALL"`, mark, 1)
	if early := r.playEvents(echo + 1).Delivered; early != nil {
		t.Errorf("expected no delivery at the echo, actual %v", early)
	}
	if actual := r.playToOutcome(record.Succeeded).Delivered; !slices.Equal(actual, []string{"M"}) {
		t.Errorf("expected the delivery of M, actual %v", actual)
	}
}

func TestDenialsInParallel(t *testing.T) {
	r := startReplay(t, "permission-parallel-deny", record.Order{}).expectFirstPrompt()
	r.playEvents(68)
	r.AnswerRequest("R.1", record.DecisionDeny)
	r.AnswerRequest("R.2", record.DecisionAllow)
	r.expectRequest(`"once"`) // an earlier rejection would also have rejected this request
	r.expectRequest(`"reject"`)

	r = startReplay(t, "permission-parallel-deny", record.Order{}).expectFirstPrompt()
	r.playEvents(68)
	r.AnswerRequest("R.1", record.DecisionDeny)
	r.AnswerRequest("R.2", record.DecisionDeny)
	r.expectRequest(`"reject"`)
	if r.playEvents(len(r.events)).Done {
		t.Error("expected the turn to continue after the denials, but it ended")
	}
	r.waitUntil(func(s runtimetest.DriverState) bool {
		return strings.Contains(s.Sent[len(s.Sent)-1], "Go on with the task")
	})
}

func TestExternalReplyFailsRun(t *testing.T) {
	r := startReplay(t, "permission-allow", record.Order{}).expectFirstPrompt()
	state := r.playEvents(len(r.events))
	if state.Failure == nil || state.Result.Error == nil || !strings.Contains(state.Result.Error.Message, "not by Convoy") {
		t.Errorf("expected a failure for the external reply, actual result %+v and failure %v", state.Result, state.Failure)
	}
	r.expectRequest("/abort")
}

func TestLongRetryDelayIsQuotaFailure(t *testing.T) {
	r := startReplay(t, "text", record.Order{}).expectFirstPrompt()
	retry := func(wait time.Duration) *record.Failure {
		const format = `{"type":"session.status","properties":{"sessionID":%q,"status":{"type":"retry","next":%d}}}`
		r.RecordOutput(fmt.Appendf(nil, format, r.session, time.Now().Add(wait).UnixMilli()))
		return r.GetState().Failure
	}
	if failure := retry(time.Minute); failure != nil {
		t.Errorf("retry in one minute: expected no failure, actual %v", failure)
	}
	if failure := retry(time.Hour); failure == nil || failure.Class != record.ClassQuota || int64(failure.RetryAt) < time.Now().UnixMilli() {
		t.Errorf("retry in one hour: expected a quota failure with a future RetryAt, actual %+v", failure)
	}
}

func TestClosedEventStreamFailsRun(t *testing.T) {
	r := startReplay(t, "text", record.Order{}).expectFirstPrompt()
	close(r.stream)
	if actual := r.waitForFailure(); actual.Class != record.ClassTransient {
		t.Errorf("expected a transient failure, actual %+v", actual)
	}
}

func TestPasswordIsNotExposed(t *testing.T) {
	r := startReplay(t, "text", record.Order{}).expectFirstPrompt()
	for i := range r.events {
		r.events[i] = strings.ReplaceAll(r.events[i], "Hello", r.password)
	}
	state := r.playToOutcome(record.Succeeded)
	if all := fmt.Sprint(state.Events, state.Sent, r.Launch.Args); strings.Contains(all, r.password) || !strings.Contains(all, "[redacted] from") {
		t.Errorf("expected the password to be redacted, actual %s", all)
	}
	shell := exec.Command(r.getShellPath(), "-c", "echo ${OPENCODE_SERVER_PASSWORD-unset}")
	shell.Env = r.Launch.Env
	if out, err := shell.Output(); string(out) != "unset\n" {
		t.Errorf("expected the password to be unset for commands, actual %q and error %v", out, err)
	}
}
