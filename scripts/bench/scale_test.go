//go:build bench

package bench

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

// storeFinishedThreads stores threadCount finished threads, each with one run of eventCount events.
func (b *benchEnvironment) storeFinishedThreads(prefix string, threadCount, eventCount int) {
	cmd := b.newCommand("convoy-append")
	if threadCount == 1 {
		cmd = b.newCommand("convoy-append", "-t", prefix)
	}
	in := must(cmd.StdinPipe())
	go func() {
		defer in.Close()
		out := bufio.NewWriter(in)
		defer out.Flush()
		for run := range threadCount {
			head := fmt.Sprintf(`"run":"%s%07d"`, prefix, run)
			fmt.Fprintf(out, `{"kind":"run-start",%s,"n":1,"runtime":"claude-code","cwd":"/","prompt":"task %d"}`+"\n", head, run)
			for n := 2; n < eventCount-1; n++ {
				fmt.Fprintf(out, `{"kind":"text",%s,"n":%d,"i":1,"text":"Paragraph %d of a long answer."}`+"\n", head, n, n)
			}
			fmt.Fprintf(out, `{"kind":"run-end",%s,"n":%d,"reason":"exit","outcome":"succeeded","usage":{"inputTokens":900,"outputTokens":100}}`+"\n", head, eventCount)
		}
	}()
	if err := cmd.Run(); err != nil {
		b.Fatal(err)
	}
}

// createHistory returns a database with threadCount finished threads of 50 events, about as many threads that wait
// for a time, a quota or a dependency, and a thread named t.
func createHistory(t *testing.T, threadCount int) *benchEnvironment {
	b := newBenchEnvironment(t)
	b.storeFinishedThreads("old", threadCount, 50)
	b.storeFinishedThreads("t", 1, 100)
	b.timeScript("convoy-send -t later -r shell --at +1d true")
	b.enqueueScripts(threadCount/3+1, "true", "--at +1d")
	b.enqueueScripts(threadCount/3+1, "true", "--needs later")
	b.timeScript(fmt.Sprintf(`seq %d | sed 's/.*/{"prompt":"hi"}/' | convoy-send --jsonl -r chunks
		convoy-claim --once | sed 's/,"thread".*/,"n":1,"reason":"exit","outcome":"failed","error":{"class":"quota","message":"limit","retryAt":"2100-01-01T00:00:00Z"}}/; s/"run",/"run-end",/' | convoy-append`, threadCount/3+1))
	b.requireOutput(`convoy-ls --state waiting | wc -l`, 3*(threadCount/3+1)+1)
	return b
}

var histories []*benchEnvironment

// getHistories returns a large database and a nearly empty one. All rows share them.
func getHistories(t *testing.T) (large, small *benchEnvironment) {
	if histories == nil {
		histories = []*benchEnvironment{createHistory(t, 100_000), createHistory(t, 60)}
	}
	histories[0].T, histories[1].T = t, t
	return histories[0], histories[1]
}

func compareDatabaseSizes(t *testing.T, factor float64, lines ...string) {
	large, small := getHistories(t)
	for _, line := range lines {
		duration, base := measureMedians(15, large.newCommandTimer("sh", "-c", line), small.newCommandTimer("sh", "-c", line))
		large.reportRatio("`"+strings.ReplaceAll(line, "|", `\|`)+"`", duration, "nearly empty", base, factor)
	}
}

func TestRow09(t *testing.T) {
	compareDatabaseSizes(t, 2, "convoy-send -r shell true", "convoy-claim --once --lease 1d", "convoy-tail -n 50", "convoy-tail -n 50 t", "convoy-ls --state pending", "convoy-lease-reaper")
}

func TestRow14(t *testing.T) {
	compareDatabaseSizes(t, 2, "convoy-run -r shell true", "convoy-run -c -r shell true", "convoy-send -t c -r shell true | convoy-cancel | convoy-retry | convoy-cancel | convoy-purge --delete",
		"convoy-wait t", "convoy-ls -n 50", "convoy-ls -n 50 messages", "convoy-ls -n 50 runs", "convoy-ls runs -t t", "convoy-ls approvals", "convoy-ls workers",
		"convoy-ls steps", "convoy-ls schedules", "convoy-ls health", "convoy-note ls", "convoy-agent ls", "convoy-schedule add s --cron @yearly hi && convoy-schedule remove s")
	large, _ := getHistories(t)
	for _, line := range []string{"convoy-ls", "convoy-ls --search nowhere"} { // these read everything
		large.printRow("`"+line+"` on the large database", formatDuration(large.timeScript(line)), "", "", "", true)
	}
}

// A serverFixture is a running convoy-serve.
type serverFixture struct {
	*benchEnvironment
	URL, Token string
}

func (b *benchEnvironment) startServer() *serverFixture {
	s := &serverFixture{benchEnvironment: b}
	_, out, _ := b.startCommand("convoy-serve", "--listen", "127.0.0.1:0")
	if err := json.NewDecoder(out).Decode(s); err != nil {
		b.Fatal(err)
	}
	return s
}

func (s *serverFixture) openResponse(path, accept string) io.ReadCloser {
	request := must(http.NewRequestWithContext(s.Context(), http.MethodGet, strings.TrimSuffix(s.URL, "/")+path, nil))
	request.Header = http.Header{"Authorization": {"Bearer " + s.Token}, "Accept": {accept}}
	response := must(http.DefaultClient.Do(request)) //nolint:bodyclose // the caller does
	if response.StatusCode != http.StatusOK && path != "/api/health" {
		s.Fatalf("GET %s: expected status 200, actual %s", path, response.Status)
	}
	return response.Body
}

func (s *serverFixture) newRequestTimer(path string) func() time.Duration {
	return func() time.Duration {
		startTime := time.Now()
		body := s.openResponse(path, "*/*")
		defer body.Close()
		must(io.Copy(io.Discard, body))
		return time.Since(startTime)
	}
}

func TestRow11(t *testing.T) {
	b := newBenchEnvironment(t)
	s := b.startServer()
	lines := b.createFIFO("lines")
	_, stop := b.startWorker("convoy-work", "-f")
	b.timeCommand("convoy-send", "-t", "echo", "-r", "shell", "cat lines")
	const readers, events = 500, 50
	arrivals := make(chan time.Time, readers)
	var all sync.WaitGroup
	for range readers {
		body := s.openResponse("/api/threads/echo/events?kind=text-delta", "text/event-stream")
		all.Go(func() {
			defer body.Close()
			for seen, in := 0, bufio.NewScanner(body); seen < events && in.Scan(); {
				if strings.HasPrefix(in.Text(), "data:") {
					arrivals <- time.Now()
					seen++
				}
			}
		})
	}
	var delays []time.Duration
	for range events {
		time.Sleep(50 * time.Millisecond)
		startTime := time.Now()
		must(lines.WriteString("line\n"))
		for range readers {
			delays = append(delays, (<-arrivals).Sub(startTime))
		}
	}
	all.Wait()
	b.reportRatio("From an agent's line to 500 SSE readers, p99", computePercentile(delays, 99), "T", b.measureEmptyProgram(), 100)
	b.timeScript("convoy-cancel echo | convoy-wait")
	stop()

	b.storeFinishedThreads("long", 1, 100_000)
	b.storeFinishedThreads("short", 1, 100)
	long, base := measureMedians(21, s.newRequestTimer("/threads/long"), s.newRequestTimer("/threads/short"))
	b.reportRatio("The page of a thread of 100,000 events", long, "of 100", base, 2)

	local := b.timeLocalStream()
	b.env = append(b.env, "CONVOY_API_KEY="+s.Token)
	b.startWorker("convoy-connect", s.URL)
	b.reportRatio("100,000 chunks through `convoy-connect`", b.timeStream(), "the local pipeline", local, 2)
}

func TestRow15(t *testing.T) {
	large, small := getHistories(t)
	largeServer, smallServer := large.startServer(), small.startServer()
	for _, path := range []string{"/", "/threads/t", "/workers", "/usage", "/api/threads?last=50", "/api/threads/t", "/api/threads/t/events?last=50", "/api/events?last=50",
		"/api/messages?last=50", "/api/runs?last=50", "/api/approvals", "/api/steps", "/api/workers", "/api/schedules", "/api/health", "/metrics"} {
		duration, base := measureMedians(15, largeServer.newRequestTimer(path), smallServer.newRequestTimer(path))
		large.reportRatio("`GET "+path+"`", duration, "nearly empty", base, 0)
	}
}
