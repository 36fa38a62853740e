package web

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"convoy/lib/testutil"
)

func TestThreadLifecycle(t *testing.T) {
	f := newServerFixture(t)
	f.startWorker()
	f.requireOK("POST /api/threads/a%2Fb/messages", `{"prompt":"[[ask make; fail 400]]","files":[{"name":"../notes.txt","base64":"aGk="}]}`)
	id := f.waitForMatch("GET /api/approvals?thread=a*", `"approvalId":"(.+?)"`)
	f.requireMatch(f.requireOK("GET /api/threads/a%2Fb/events?kind=user-message", ""), `"files":\[\{"name":"notes.txt","mediaType":"text/plain"`)
	f.requireStatus(http.StatusBadRequest, RoleAdmin, "POST /api/approvals/"+id+"/answer", `{"answer":"sure"}`)
	f.requireMatch(f.requireOK("POST /api/approvals/"+id+"/answer", `{"answer":["deny","not now"]}`), `"text":"not now".*"decision":"deny"`)
	f.requireStatus(http.StatusConflict, RoleAdmin, "POST /api/approvals/"+id+"/answer", `{"answer":"allow"}`)
	f.waitForMatch("GET /api/threads?state=DEAD&search=make&since=1h", `"thread":"a/b"`)
	f.requireMatch(f.requireOK("GET /api/health", ""), `"ok":false.*"dead":1`)
	f.requireMatch(f.requireOK("GET /metrics", ""), `\nconvoy_threads\{state="dead"\} 1\n.*\nconvoy_approvals 0\n.*\nconvoy_runs_total\{runtime="claude-code"\} 1\n`)
	f.requireMatch(f.requireOK("POST /api/threads/a%2Fb/purge", ""), `"state":"idle"`)
	f.requireOK("POST /api/threads/a%2Fb/retry", `{"model":"other"}`)
	f.waitForMatch("GET /api/threads/a%2Fb/events?kind=run-start,approval-request&last=2", `"model":"other".*approval-request`)
	f.requireStatus(http.StatusConflict, RoleAdmin, "DELETE /api/threads/a%2Fb", "")
	f.requireOK("POST /api/threads/a%2Fb/cancel", "")
	f.waitForMatch("GET /api/threads/a%2Fb/messages?state=cancelled", `"kind":"message"`)
	f.waitForMatch("GET /api/threads/a%2Fb", `"state":"idle"`)
	f.requireMatch(f.requireOK("DELETE /api/threads/a%2Fb", ""), `"why":"deleted"`)
	f.requireStatus(http.StatusNotFound, RoleAdmin, "GET /api/threads/a%2Fb/events", "")

	f.requireOK("POST /api/threads", `{"thread":"ci","runtime":"shell","prompt":"convoy-await --hook built"}`)
	f.waitForMatch("GET /api/steps?state=waiting", `"token":"built"`)
	f.requireStatus(http.StatusNotFound, RoleAdmin, "POST /api/hooks/other", "")
	f.requireOK("POST /api/hooks/built", "green=1&x")
	f.waitForMatch("GET /api/threads/ci/events?kind=run-end", `"outcome":"succeeded","text":"green=1&x`)
	f.requireMatch(f.runCommand("convoy-schedule", "add", "nightly", "--cron", "0 3 * * *", "hi"), "nightly")
	for _, listing := range []string{"threads", "messages", "runs", "workers", "schedules"} {
		items := f.splitJSONArray(f.requireOK("GET /api/"+listing, ""))
		testutil.AssertValidRecords(t, []byte(strings.Join(items, "\n")))
		if len(items) == 0 {
			t.Errorf("GET /api/%s: expected at least one record, actual none", listing)
		}
	}
}

func TestInvalidRequestsAreRejected(t *testing.T) {
	f := newServerFixture(t)
	f.requireNoError(os.WriteFile(f.homeDir+"/secret", nil, 0o600))
	chat := `{"messages":[{"role":"user","parts":[{"type":"text","text":"hi"}%s]}]%s}`
	for _, test := range []struct{ path, body, expectedError string }{
		{"/api/threads", `{"prompt":"hi","file":"` + f.homeDir + `/secret"}`, "upload it"},
		{"/api/threads", `{"prompt":"hi","FILE":["` + f.homeDir + `/secret"]}`, "upload it"},
		{"/api/threads", `{"prompt":"hi","env":["A=1","PATH"]}`, "NAME=VALUE"},
		{"/api/threads/a/retry", `{"env":"PATH"}`, "NAME=VALUE"},
		{"/api/chat", fmt.Sprintf(chat, "", `,"env":"PATH"`), "NAME=VALUE"},
		{"/api/chat", fmt.Sprintf(chat, `,{"type":"file","url":"file://`+f.homeDir+`/secret"}`, ""), "data: URL"},
		{"/api/threads", `{"prompt":"hi","files":[{"name":".."}]}`, "invalid file name"},
		{"/api/threads", `{"promt":"hi"}`, "unknown key.*prompt"},
		{"/api/threads", `["hi"]`, "not a JSON object"},
		{"/api/threads", ``, "JSON"},
		{"/api/threads", `{"prompt":"hi"} {}`, "text follows the object"},
		{"/api/threads", `{"prompt":"hi","files":"a"}`, "invalid value for key.*files"},
		{"/api/threads/a/messages", `{"prompt":"hi","thread":"b"}`, "different threads"},
	} {
		f.requireMatch(f.requireStatus(http.StatusBadRequest, RoleAdmin, "POST "+test.path, test.body), test.expectedError)
	}
	for _, query := range []string{"threads?state=asleep", "threads?stat=dead", "runs?last=-1", "events?after=1", "events?cursor=x", "events?all=perhaps"} {
		f.requireStatus(http.StatusBadRequest, RoleAdmin, "GET /api/"+query, "")
	}
	f.requireMatch(f.requireOK("GET /api/threads", ""), `^\[\]`)
}

// Readers connect at different times, and most of them reconnect repeatedly, while events are being appended.
func TestStreamsDeliverEveryEventOnce(t *testing.T) {
	f := newServerFixture(t)
	const (
		eventCount      = 6000
		readerCount     = 8
		eventsPerReader = eventCount / readerCount
	)
	f.requireOK("POST /api/threads/a/messages", `{"prompt":"hi"}`)
	f.requireOK("POST /api/threads/a/cancel", "")
	writer := f.newCommand("convoy-append", "-t", "a")
	stdin, err := writer.StdinPipe()
	f.requireNoError(err)
	f.requireNoError(writer.Start())
	received := make([][]string, readerCount)
	var readers sync.WaitGroup
	startReader := func(index int) {
		path := []string{"/api/events", "/api/threads/a/events"}[index%2]
		source := f.openEventSource(RoleAdmin, path)
		readers.Go(func() {
			for {
				event, err := source.readEvent()
				if err != nil {
					t.Errorf("reader %d: expected an event, actual error %v", index, err)
					return
				}
				received[index] = append(received[index], event)
				if strings.Contains(event, "run-end") {
					return
				}
				if index > 1 && len(received[index])%(211*index) == 0 {
					source = f.openEventSource(RoleAdmin, path+"?last=1", "Last-Event-ID", source.lastID)
				}
			}
		})
	}
	for n := range eventCount {
		if n%eventsPerReader == 0 {
			startReader(n / eventsPerReader)
		}
		fmt.Fprintf(stdin, `{"kind":"text","run":"R","n":%d,"text":"%0200d"}`+"\n", n+1, n)
	}
	f.requireNoError(stdin.Close())
	_ = writer.Wait() // it fails, because the run has no run-end and counts as lost
	readers.Wait()
	expected := strings.Split(strings.TrimSpace(f.runCommand("convoy-tail")), "\n")
	for index, actual := range received {
		if !slices.Equal(actual, expected) {
			t.Errorf("reader %d: expected the %d events of convoy-tail, actual %d that differ", index, len(expected), len(actual))
		}
	}
	actual := f.splitJSONArray(f.requireOK("GET /api/threads/a/events?before=100&last=3", ""))
	if !slices.Equal(actual, expected[96:99]) {
		t.Errorf("before=100&last=3: expected %v, actual %v", expected[96:99], actual)
	}
}

// removeTransientEvents returns a chat stream without the keep-alives and transient events, which depend on timing.
func removeTransientEvents(stream string) string {
	return regexp.MustCompile(`(?m)^(:|data: .*"transient":true.*)\n\n`).ReplaceAllString(stream, "")
}

func TestChatReportsWaitReasonAndFailure(t *testing.T) {
	f := newServerFixture(t)
	const chat = `{"id":"c","runtime":"shell","check":"false","messages":[{"role":"user","parts":[{"type":"text","text":"true"}]}]}`
	f.requireOK("POST /api/threads/c/messages", `{"runtime":"shell","prompt":"exit 7"}`)
	reply := &eventSource{reader: bufio.NewReader(f.sendRequest(RoleAdmin, "POST /api/chat", chat).Body)}
	waiting, err := reply.readEvent()
	f.requireNoError(err)
	f.requireMatch(waiting, `"type":"data-waiting","data":\{"why":"no worker.*"transient":true`)
	f.startWorker()
	rest, err := io.ReadAll(reply.reader)
	f.requireNoError(err)
	f.requireMatch(string(rest), `"errorText":"exit status 7".*"finishReason":"error"`)
	f.requireMatch(f.requireOK("POST /api/chat", strings.Replace(chat, `"c"`, `"d"`, 1)), `"errorText":"the check `)
}

func TestChatStreamsOnlyItsOwnReply(t *testing.T) {
	f := newServerFixture(t)
	f.startWorker()
	f.requireOK("POST /api/threads/c/messages", `{"runtime":"shell","prompt":"until [ -e go ]; do sleep 0.02; done; echo unrelated"}`)
	f.requireOK("POST /api/threads/c/messages", `{"prompt":"echo unrelated too"}`)
	request := `{"id":"c","trigger":"submit-message","runtime":"claude","check":"echo checked","messages":[{"id":"0","role":"assistant","parts":[]},
		{"id":"1","role":"user","parts":[{"type":"text","text":"[[say mine]]"},{"type":"file","mediaType":"image/png","url":"data:image/png;base64,aGk="}]}]}`
	response := f.sendRequest(RoleAdmin, "POST /api/chat", request)
	f.requireNoError(os.WriteFile(f.homeDir+"/go", nil, 0o600))
	first, err := io.ReadAll(response.Body)
	f.requireNoError(err)
	f.requireMatch(response.Header.Get("X-Vercel-Ai-Ui-Message-Stream"), "^v1$")
	f.requireMatch(removeTransientEvents(string(first)), `^data: \{"type":"start".*"delta":"mine".*checked.*"finishReason":"stop".*data: \[DONE\]\n\n$`)
	if strings.Contains(string(first), "unrelated") {
		t.Errorf("expected no output of other messages in the reply, actual:\n%s", first)
	}
	if repeated := f.requireOK("POST /api/chat", request); removeTransientEvents(string(first)) != removeTransientEvents(repeated) {
		t.Errorf("reply to the repeated request: expected\n%s\nactual\n%s", first, repeated)
	}
	f.requireMatch(f.requireOK("GET /api/threads/c/events?kind=user-message&last=1", ""), `"name":"file-2.png","mediaType":"image/png"`)
	f.requireMatch(f.requireOK("POST /api/chat", `{"messages":[{"role":"user","parts":[{"type":"text","text":"[[fail 400]]"}]}]}`), `"type":"error".*"finishReason":"error"`)
}

func TestUnknownParametersAndRoutesAreRejected(t *testing.T) {
	f := newServerFixture(t)
	for _, route := range listNamedRoutes() {
		if isAPIRoute(route.pattern) {
			f.requireMatch(f.requireStatus(http.StatusBadRequest, RoleAdmin, expandPattern(route.pattern, "x")+"?force=true", ""), "unknown parameter")
		}
	}
	f.requireStatus(http.StatusBadRequest, RoleAdmin, "GET /api/threads/a/messages?thread=b", "")
	f.requireStatus(http.StatusBadRequest, RoleAdmin, "POST /api/threads/a/purge", `{"delete":true}`)
	f.requireMatch(f.requireStatus(http.StatusBadRequest, RoleAdmin, "POST /api/threads", `{"thread":"..","prompt":"hi"}`), "cannot name a thread")
	f.requireMatch(f.requireStatus(http.StatusNotFound, RoleAdmin, "GET /api/threads/a/b/events", ""), `"kind":"error".*%2F`)
	f.requireMatch(f.requireStatus(http.StatusMethodNotAllowed, RoleAdmin, "GET /api/threads/a/cancel", ""), `"kind":"error".*accepts only POST"`)
	f.requireMatch(f.requireStatus(http.StatusNotFound, RoleAnonymous, "GET /nowhere", "", "Accept", "text/html"), `<h1>Not Found.*no page at /nowhere`)
	f.requireMatch(f.requireStatus(http.StatusForbidden, RoleViewer, "GET /agents", "", "Accept", "text/html"), `<h1>Forbidden.*needs the role admin`)
}
