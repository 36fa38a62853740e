package model_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"convoy/lib/testutil/model"
)

// newRequest builds a request from history, whose entries have the form "ROLE TEXT". The role
// "call" stands for a reply that called a tool.
func newRequest(ctx context.Context, protocol string, stream bool, history ...string) *http.Request {
	var messages []string
	for _, entry := range history {
		role, text, _ := strings.Cut(entry, " ")
		quoted, _ := json.Marshal(text)
		if role == "call" {
			messages = append(messages, `{"role":"assistant","tool_calls":[{"id":"1"}]}`)
		} else {
			messages = append(messages, `{"role":"`+role+`","content":`+string(quoted)+`}`)
		}
	}
	body := `{"model":"m","messages":[` + strings.Join(messages, ",") + `]}`
	if protocol == "responses" {
		body = strings.Replace(body, "messages", "input", 1)
	}
	if stream {
		body = `{"stream":true,` + body[1:]
	}
	return httptest.NewRequestWithContext(ctx, http.MethodPost, "/v1/"+protocol, strings.NewReader(body))
}

func postHistory(t *testing.T, server *model.Server, protocol string, history ...string) *httptest.ResponseRecorder {
	t.Helper()
	out := httptest.NewRecorder()
	server.ServeHTTP(out, newRequest(t.Context(), protocol, false, history...))
	if !json.Valid(out.Body.Bytes()) {
		t.Fatalf("expected a JSON response, actual %s", out.Body)
	}
	return out
}

func TestHistorySelectsReply(t *testing.T) {
	const turns = "user [[run: a]] [[say: one]] [[next]] [[say: two]]"
	const loop = `user [[call: work {"n":[[1]]}]] [[until: done]] [[say: got {result}]]`
	for _, test := range []struct {
		expectedPattern string
		history         []string
	}{
		{`"Done\."`, []string{"user a [[wiki]] link"}},
		{`"name":"bash".*"tool_calls"`, []string{turns}},
		{`"one"`, []string{turns, "call", "tool ok"}},
		{`"one"`, []string{turns, "call", "tool [[say: a file]]", "user steering"}},
		{`"two"`, []string{turns, "call", "tool ok", "assistant one", "user the check failed", "user twice"}},
		{`"Done\."`, []string{turns, "call", "tool ok", "assistant one", "user a", "assistant two", "user b"}},
		{`"2 m"`, []string{turns, "call", "tool ok", "assistant one", "user [[say: {replies} {model}]]"}},
		{`"name":"work","arguments":"\{\\"n\\":\[\[1\]\]\}"`, []string{loop, "call", "tool more", "call", "tool more"}},
		{`"got done"`, []string{loop, "call", "tool more", "call", "tool done"}},
		{`"name":"a".*"name":"b"`, []string{"user [[call: a]] [[and]] [[call: b]]"}},
		{`"new"`, []string{"user so far: [[error: 500]] [[run: cut sh [[x]] ]] [[start]] [[say: new]]"}},
		{`"Not found\."`, []string{"user [[find: needle]]"}},
		{`"Found needle 2\."`, []string{"system needle 1", "user needle 2 [[find: needle .]]"}},
		{`"mine"`, []string{"user [[say@messages: theirs]] [[say@completions: mine]]"}},
		{`"prompt_tokens":1000,.*"cached_tokens":400.*"completion_tokens":50,`, []string{"user hi"}},
		{`"prompt_tokens":7,`, []string{"user [[tokens: 7]]"}},
		{model.AuxiliaryReply + `.*"total_tokens":0`, []string{"system You write a title.", "user [[error: 500]]"}},
		{`sya.*no such step`, []string{"user [[say: a]] [[sya: b]]"}},
		{`brackets do not close`, []string{"user [[say: a]] [[say: b]"}},
		{`edit f.*needs 3 words`, []string{"user [[edit: f]]"}},
		{`must follow a tool call`, []string{"user [[and]]"}},
		{`no protocol is named`, []string{"user [[say@claude: a]]"}},
	} {
		actual := postHistory(t, &model.Server{}, "completions", test.history...).Body.String()
		if !regexp.MustCompile(test.expectedPattern).MatchString(actual) {
			t.Errorf("%q\nexpected a match for %s\nactual %s", test.history, test.expectedPattern, actual)
		}
	}
}

func TestErrorsAndLimitsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &model.Server{}
		for _, protocol := range []string{"messages", "responses", "completions"} {
			assertStatus := func(expected int, prompt string) {
				t.Helper()
				if actual := postHistory(t, server, protocol, "user "+prompt); actual.Code != expected {
					t.Errorf("%s, %s: expected status %d, actual %d %s", protocol, prompt, expected, actual.Code, actual.Body)
				}
			}
			assertStatus(500, "[[error: 500 2]]")
			assertStatus(500, "again: [[error: 500 2]]")
			assertStatus(200, "[[error: 500 2]]")
			assertStatus(401, "[[error: 401]]")
			assertStatus(401, "[[error: 401]]")
			assertStatus(429, "[[limit: 1m]]")
			time.Sleep(time.Minute - time.Second)
			assertStatus(429, "[[limit: 1m]]")
			time.Sleep(2 * time.Second)
			assertStatus(200, "[[limit: 1m]] ")
		}
	})
}

// A lockedRecorder can be read while it is written to.
type lockedRecorder struct {
	*httptest.ResponseRecorder
	sync.Mutex
}

func (r *lockedRecorder) Write(data []byte) (int, error) {
	r.Lock()
	defer r.Unlock()
	return r.ResponseRecorder.Write(data)
}

func TestHoldEndsOnFileOrDisconnect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, clientDisconnects := range []bool{false, true} {
			server := &model.Server{Dir: t.TempDir()}
			out := &lockedRecorder{ResponseRecorder: httptest.NewRecorder()}
			ctx, disconnect := context.WithCancel(t.Context())
			defer disconnect()
			panicValues := make(chan any)
			go func() {
				defer func() { panicValues <- recover() }()
				server.ServeHTTP(out, newRequest(ctx, "messages", true, "user [[say: before]] [[hold: go]] [[say: after]]"))
			}()
			time.Sleep(time.Second)
			synctest.Wait()
			out.Lock()
			sent, _ := io.ReadAll(out.Body)
			out.Unlock()
			if _, err := os.Stat(filepath.Join(server.Dir, "go.held")); err != nil || !strings.HasSuffix(string(sent), "\"before\"}}\n\n") {
				t.Fatalf(`expected go.held to exist and the stream to stop after "before", actual %s (error %v)`, sent, err)
			}
			if clientDisconnects {
				disconnect()
			} else if err := os.WriteFile(filepath.Join(server.Dir, "go"), nil, 0o644); err != nil {
				t.Fatal(err)
			}
			aborted := <-panicValues != nil
			completed := strings.Contains(out.Body.String(), "after")
			if aborted != clientDisconnects || completed == clientDisconnects {
				t.Errorf("expected aborted=%v and completed=%v, actual %v and %v with body %s", clientDisconnects, !clientDisconnects, aborted, completed, out.Body)
			}
		}
	})
}
