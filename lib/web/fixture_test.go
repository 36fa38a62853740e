package web

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"convoy/lib/config"
	"convoy/lib/store"
	"convoy/lib/testutil"
)

// A serverFixture is a Server in the test's process, so that tests can inspect its routes.
// The real commands run against the same database.
type serverFixture struct {
	*testing.T
	server  *Server
	baseURL string
	homeDir string
	secrets map[Role]string // of one key per role
}

func newServerFixture(t *testing.T) *serverFixture {
	t.Helper()
	t.Parallel()
	f := &serverFixture{T: t, homeDir: t.TempDir(), secrets: map[Role]string{}}
	db, err := store.Open(t.Context(), filepath.Join(f.homeDir, "convoy.db"))
	f.requireNoError(err)
	for _, role := range []Role{RoleAdmin, RoleViewer, RoleWorker} {
		key, err := db.AddKey(t.Context(), string(role), string(role), 0)
		f.requireNoError(err)
		f.secrets[role] = key.Secret
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.requireNoError(err)
	f.baseURL = "http://" + listener.Addr().String()
	cfg := &config.Config{}
	cfg.Profile.Cwd = f.homeDir
	f.server = New(db, cfg, Options{
		ReportError: func(err error) { t.Errorf("expected no server error, actual: %v", err) },
	})
	serveErr := make(chan error)
	accepting := &notifyingListener{Listener: listener, started: make(chan struct{})}
	go func() { serveErr <- f.server.Serve(t.Context(), accepting) }()
	<-accepting.started // Serve has then set the port, which the cookie's name includes
	t.Cleanup(func() {
		f.requireNoError(<-serveErr)
		db.Close()
	})
	return f
}

// A notifyingListener closes started at the first call of Accept.
type notifyingListener struct {
	net.Listener
	started chan struct{}
	once    sync.Once
}

func (l *notifyingListener) Accept() (net.Conn, error) {
	l.once.Do(func() { close(l.started) })
	return l.Listener.Accept()
}

func (f *serverFixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatalf("expected no error, actual: %v", err)
	}
}

// newCommand returns one of Convoy's commands, with the fake agents of testdata/fake-agent on its PATH.
func (f *serverFixture) newCommand(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(testutil.BuildCommands(f), name), args...)
	cmd.Dir = f.homeDir
	cmd.Env = testutil.NewEnvironment(f, f.homeDir)
	for i, variable := range cmd.Env {
		if path, isPath := strings.CutPrefix(variable, "PATH="); isPath {
			cmd.Env[i] = "PATH=" + testutil.GetRepositoryRoot() + "/testdata/fake-agent:" + path
		}
	}
	return cmd
}

// runCommand returns a command's stdout and stderr. It ignores the exit status, which may be that of a run.
func (f *serverFixture) runCommand(name string, args ...string) string {
	output, _ := f.newCommand(name, args...).CombinedOutput()
	return string(output)
}

// startWorker starts a worker that runs until the test ends.
func (f *serverFixture) startWorker() {
	cmd := f.newCommand("convoy-work", "-f", "-j", "4")
	f.requireNoError(cmd.Start())
	f.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
}

// sendRequest sends a request such as "GET /api/threads" with the key of role, and returns the
// response with its body unread. The headers are alternating names and values.
func (f *serverFixture) sendRequest(role Role, methodAndPath, body string, headers ...string) *http.Response {
	f.Helper()
	method, path, _ := strings.Cut(methodAndPath, " ")
	ctx, cancel := context.WithTimeout(f.Context(), testutil.WaitTimeout)
	f.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, f.baseURL+path, strings.NewReader(body))
	f.requireNoError(err)
	if role != RoleAnonymous {
		request.Header.Set("Authorization", "Bearer "+f.secrets[role])
	}
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	request.Host = request.Header.Get("Host")
	request.Close = true
	response, err := http.DefaultTransport.RoundTrip(request)
	f.requireNoError(err)
	f.Cleanup(func() { _ = response.Body.Close() })
	return response
}

// requireStatus is like sendRequest, but returns the response's body. The response must have
// expectedStatus and conform to schema/openapi.json.
func (f *serverFixture) requireStatus(expectedStatus int, role Role, methodAndPath, body string, headers ...string) string {
	f.Helper()
	response := f.sendRequest(role, methodAndPath, body, headers...)
	responseBody, err := io.ReadAll(response.Body)
	f.requireNoError(err)
	if response.StatusCode != expectedStatus {
		f.Fatalf("%s: expected status %d, actual %d: %.500s", methodAndPath, expectedStatus, response.StatusCode, responseBody)
	}
	f.assertMatchesOpenAPI(response, body, responseBody)
	return string(responseBody)
}

// requireOK is requireStatus for an admin's request that must succeed.
func (f *serverFixture) requireOK(methodAndPath, body string) string {
	f.Helper()
	return f.requireStatus(http.StatusOK, RoleAdmin, methodAndPath, body)
}

// requireMatch returns the last group of pattern in text, or the whole match if pattern has no group.
func (f *serverFixture) requireMatch(text, pattern string) string {
	f.Helper()
	match := regexp.MustCompile("(?s)" + pattern).FindStringSubmatch(text)
	if match == nil {
		f.Fatalf("expected a match for %s, actual text: %.3000s", pattern, text)
	}
	return match[len(match)-1]
}

// waitForMatch repeats a request until its response matches pattern, and returns what requireMatch does.
func (f *serverFixture) waitForMatch(methodAndPath, pattern string) string {
	f.Helper()
	var body string
	testutil.WaitUntil(func() bool {
		body = f.requireOK(methodAndPath, "")
		return regexp.MustCompile("(?s)" + pattern).MatchString(body)
	})
	return f.requireMatch(body, pattern)
}

// splitJSONArray returns the JSON text of each element of array.
func (f *serverFixture) splitJSONArray(array string) []string {
	f.Helper()
	var elements []json.RawMessage
	f.requireNoError(json.Unmarshal([]byte(array), &elements))
	var texts []string
	for _, element := range elements {
		texts = append(texts, string(element))
	}
	return texts
}

// An eventSource reads server-sent events, like a browser's EventSource.
type eventSource struct {
	reader *bufio.Reader
	lastID string
}

func (f *serverFixture) openEventSource(role Role, path string, headers ...string) *eventSource {
	f.Helper()
	response := f.sendRequest(role, "GET "+path, "", append(headers, "Accept", "text/event-stream")...)
	if response.StatusCode != http.StatusOK {
		f.Fatalf("GET %s: expected status 200, actual %d", path, response.StatusCode)
	}
	return &eventSource{reader: bufio.NewReader(response.Body)}
}

// readEvent returns the data of the next event, which must have a single line.
func (s *eventSource) readEvent() (string, error) {
	for {
		line, err := s.reader.ReadString('\n')
		if id, isID := strings.CutPrefix(line, "id: "); isID {
			s.lastID = strings.TrimSpace(id)
		} else if data, isData := strings.CutPrefix(line, "data: "); isData || err != nil {
			return strings.TrimSpace(data), err
		}
	}
}

// listNamedRoutes returns every route except the fallback, whose pattern has no method.
func listNamedRoutes() []route {
	return slices.DeleteFunc(slices.Clone(routes), func(r route) bool { return r.pattern == fallbackPattern })
}

var patternWildcard = regexp.MustCompile(`\{\w+\.*\}`)

// expandPattern returns a route's pattern with value in place of each wildcard.
func expandPattern(pattern, value string) string {
	return patternWildcard.ReplaceAllString(strings.TrimSuffix(pattern, "{$}"), value)
}
