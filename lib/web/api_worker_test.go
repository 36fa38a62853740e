package web

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// readLine returns the next line of an order stream that is not blank. It reads one byte at a time, so it consumes nothing more.
func (f *serverFixture) readLine(body io.Reader) string {
	f.Helper()
	var line []byte
	buffer := make([]byte, 1)
	for {
		_, err := io.ReadFull(body, buffer)
		f.requireNoError(err)
		if buffer[0] != '\n' {
			line = append(line, buffer[0])
		} else if len(line) > 0 {
			return string(line)
		}
	}
}

func TestUndeliveredOrdersAndControlsAreResent(t *testing.T) {
	f := newServerFixture(t)
	sessionID := f.requireMatch(f.requireStatus(http.StatusOK, RoleWorker, "POST /api/agent/register", ""), `"session":"(.+?)"`)
	buildSession := func(fields string) string { return `{"session":"` + sessionID + `",` + fields + `}` }
	openOrderStream := func(fields string) io.Reader {
		return f.sendRequest(RoleWorker, "POST /api/agent/orders", buildSession(fields)).Body
	}
	f.requireOK("POST /api/threads/a/messages", `{"prompt":"hi"}`)

	// An order that the worker did not receive is revoked, and its run is deleted.
	f.readLine(openOrderStream(`"attempt":1`))
	secondStream := openOrderStream(`"attempt":3`)
	order := f.readLine(secondStream)
	run := f.requireMatch(order, `"run":"(.+?)".*"prompt":"hi"`)
	f.requireStatus(http.StatusServiceUnavailable, RoleWorker, "POST /api/agent/orders", buildSession(`"attempt":2`))
	runs := f.splitJSONArray(f.requireOK("GET /api/runs", ""))
	events := f.splitJSONArray(f.requireOK("GET /api/events?all", ""))
	if len(runs) != 1 || len(events) != 1 || !strings.Contains(runs[0], run) {
		t.Fatalf("expected only run %s and one event, actual runs %v and events %v", run, runs, events)
	}

	// A control record is sent on every connection until the worker acknowledges it.
	held := fmt.Sprintf(`"held":[{"thread":"a","run":%q,"scope":%q}]`, run, f.requireMatch(order, `"scope":"(.+?)"`))
	f.requireOK("POST /api/threads/a/messages", `{"prompt":"left","steer":true}`)
	seq := f.requireMatch(f.readLine(secondStream), `"kind":"steer".*"seq":(\d+)`)
	f.requireMatch(f.readLine(openOrderStream(`"attempt":4,`+held)), `"kind":"steer".*"seq":`+seq)
	f.requireStatus(http.StatusOK, RoleWorker, "POST /api/agent/heartbeat", buildSession(`"taken":[`+seq+`]`))
	f.requireOK("POST /api/threads/a/cancel", "")
	f.requireMatch(f.readLine(openOrderStream(`"attempt":5,`+held)), `"kind":"cancel"`)

	// An order that was cancelled before the worker received it stays cancelled.
	openOrderStream(`"attempt":6`)
	f.requireMatch(f.requireOK("GET /api/threads/a", ""), `"state":"idle".*"outcome":"cancelled"`)
}

func TestWorkerWritesOnlyToItsOwnRuns(t *testing.T) {
	f := newServerFixture(t)
	f.secrets["other"] = f.requireMatch(f.runCommand("convoy-serve", "key", "add", "other", "--role", "worker"), `"key":"(.+?)"`)
	session := f.requireStatus(http.StatusOK, RoleWorker, "POST /api/agent/register", `{"worker":"box"}`)
	sessionID := f.requireMatch(session, `"session":"(.+?)"`)
	f.requireStatus(http.StatusOK, RoleWorker, "POST /api/agent/register", session)
	f.requireStatus(http.StatusConflict, "other", "POST /api/agent/register", `{"worker":"box"}`)
	f.requireStatus(http.StatusNotFound, "other", "POST /api/agent/heartbeat", session)
	f.requireStatus(http.StatusOK, RoleWorker, "POST /api/agent/heartbeat", session)

	f.requireOK("POST /api/threads/a/messages", `{"runtime":"shell","prompt":"true"}`)
	order := f.readLine(f.sendRequest(RoleWorker, "POST /api/agent/orders", session).Body)
	if strings.Contains(order, `"db"`) {
		t.Errorf("expected an order without the key db, actual %s", order)
	}
	runEndFormat := `{"kind":"run-end","run":"%s","n":1,"reason":"exit","durationMs":1,"outcome":"succeeded"}`
	ownRunEnd := fmt.Sprintf(runEndFormat, f.requireMatch(order, `"run":"(.+?)"`))
	f.requireStatus(http.StatusForbidden, "other", "POST /api/agent/records?session="+sessionID, ownRunEnd)
	f.requireStatus(http.StatusForbidden, RoleWorker, "POST /api/agent/records?session="+sessionID, fmt.Sprintf(runEndFormat, "mine"))
	f.requireMatch(f.requireOK("GET /api/threads/a", ""), `"state":"claimed"`)
	for range 2 {
		f.requireMatch(f.requireStatus(http.StatusOK, RoleWorker, "POST /api/agent/records?session="+sessionID, ownRunEnd), `"thread":"a".*succeeded`)
	}
	threads := f.splitJSONArray(f.requireOK("GET /api/threads", ""))
	runEnds := f.splitJSONArray(f.requireOK("GET /api/events?kind=run-end", ""))
	if len(threads) != 1 || len(runEnds) != 1 {
		t.Errorf("expected one thread and one run-end, actual %v and %v", threads, runEnds)
	}
	f.requireStatus(http.StatusOK, RoleWorker, "POST /api/agent/disconnect", session)
	f.requireMatch(f.requireOK("GET /api/workers", ""), `^\[\]`)
}
