package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// roleRevoked stands for an admin's key that has been revoked.
const roleRevoked Role = "revoked"

var testedRoles = []Role{RoleAnonymous, roleRevoked, RoleViewer, RoleWorker, RoleAdmin}

// listExpectedRoles returns the roles that may use r. It is independent of r.requiredRole, except that a
// GET route may admit viewers. TestViewerSeesNoSettingsPayloadsOrRawOutput checks what those routes return.
func listExpectedRoles(r route) []Role {
	method, path, _ := strings.Cut(r.pattern, " ")
	switch {
	case path == "/login" || strings.HasPrefix(r.pattern, "GET /assets/"):
		return testedRoles
	case strings.HasPrefix(path, "/api/agent/"):
		return []Role{RoleWorker, RoleAdmin}
	case path == "/logout", method == http.MethodGet && r.requiredRole == RoleViewer:
		return []Role{RoleViewer, RoleAdmin}
	}
	return []Role{RoleAdmin}
}

// assertAuthorization checks the status and the security policy of the response to a request for r as role.
func assertAuthorization(t *testing.T, r route, role Role, response *http.Response) {
	t.Helper()
	defer response.Body.Close()
	actual := response.StatusCode
	expectedRejection := http.StatusForbidden
	if role == RoleAnonymous || role == roleRevoked {
		expectedRejection = http.StatusUnauthorized
	}
	isAllowed := slices.Contains(listExpectedRoles(r), role)
	switch {
	case r.pattern == "POST /login" && actual == http.StatusUnauthorized: // the submitted form has no key
	case !isAllowed && actual != expectedRejection:
		t.Errorf("%s as %q: expected status %d, actual %d", r.pattern, role, expectedRejection, actual)
	case isAllowed && (actual == http.StatusUnauthorized || actual == http.StatusForbidden || actual >= 500):
		t.Errorf("%s as %q: expected a status other than 401, 403 and 5xx, actual %d", r.pattern, role, actual)
	}
	if policy := response.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") {
		t.Errorf("%s: expected a Content-Security-Policy with default-src 'none', actual %q", r.pattern, policy)
	}
}

func TestEveryRouteWithEveryRole(t *testing.T) {
	f := newServerFixture(t)
	f.secrets[roleRevoked] = f.requireMatch(f.runCommand("convoy-serve", "key", "add", "old", "--role", "admin"), `"key":"(.+?)"`)
	f.requireMatch(f.runCommand("convoy-serve", "key", "revoke", "old"), `"name":"old"`)
	for _, route := range listNamedRoutes() {
		request := expandPattern(route.pattern, "x")
		for _, role := range testedRoles {
			cookie := f.server.newLoginCookie(f.secrets[role]).String()
			assertAuthorization(t, route, role, f.sendRequest(role, request, ""))
			assertAuthorization(t, route, role, f.sendRequest(RoleAnonymous, request, "", "Cookie", cookie))
		}
		if route.requiredRole != RoleAnonymous {
			f.requireStatus(http.StatusForbidden, RoleAdmin, request, "", "Origin", "http://elsewhere.test")
		}
		f.requireStatus(http.StatusForbidden, RoleAdmin, request, "", "Host", "elsewhere.test")
	}
}

func TestViewerSeesNoSettingsPayloadsOrRawOutput(t *testing.T) {
	f := newServerFixture(t)
	f.requireOK("POST /api/threads/agent/messages", `{"prompt":"[[echo $HIDDEN; echo $HIDDEN >&2; say shown]]","env":"HIDDEN=canary-env","model":"canary-model",
		"systemPrompt":"canary-system","args":["--canary-arg"],"allow":"command:canary-rule","check":": canary-check"}`)
	f.requireOK("POST /api/threads/script/messages", `{"runtime":"shell","env":"HIDDEN=canary-step","prompt":"convoy-step one -- printenv HIDDEN >/dev/null"}`)
	f.requireMatch(f.runCommand("convoy-work"), `succeeded.*succeeded.*succeeded`)
	f.requireMatch(f.requireOK("GET /api/events?raw=true", ""), "canary-env")
	f.requireMatch(f.requireOK("GET /api/events", ""), "canary-model")
	f.requireMatch(f.requireStatus(http.StatusOK, RoleViewer, "GET /api/events", ""), `"text":"shown"`)
	f.requireStatus(http.StatusForbidden, RoleViewer, "GET /api/threads/agent/events?raw", "")
	pathValues := []string{"agent", "script"}
	for _, run := range f.splitJSONArray(f.requireOK("GET /api/runs", "")) {
		pathValues = append(pathValues, f.requireMatch(run, `"run":"(.+?)"`))
	}
	privateData := regexp.MustCompile(`.{0,80}(canary-\w+|` + regexp.QuoteMeta(f.homeDir) + `)`)
	for _, route := range listNamedRoutes() {
		if !strings.HasPrefix(route.pattern, "GET ") {
			continue
		}
		for _, value := range pathValues {
			data, err := io.ReadAll(f.sendRequest(RoleViewer, expandPattern(route.pattern, value), "").Body)
			f.requireNoError(err)
			if leak := privateData.Find(data); leak != nil {
				t.Errorf("%s: expected no private data, actual %s", route.pattern, leak)
			}
		}
	}
	live := f.openEventSource(RoleViewer, "/api/threads/agent/events?last=0&kind=run-start")
	f.requireOK("POST /api/threads/agent/messages", `{"prompt":"again"}`)
	f.runCommand("convoy-work")
	if start, err := live.readEvent(); err != nil || strings.Contains(start, "canary") {
		t.Errorf("expected a run-start without settings, actual %s (error %v)", start, err)
	}
}

func TestRevokingKeyEndsItsStreams(t *testing.T) {
	f := newServerFixture(t)
	revoked := f.openEventSource(RoleViewer, "/api/events")
	other := f.openEventSource(RoleAdmin, "/api/events")
	f.runCommand("convoy-serve", "key", "revoke", "viewer")
	if _, err := revoked.readEvent(); err == nil || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("expected the server to end the stream, actual error %v", err)
	}
	f.requireOK("POST /api/threads", `{"prompt":"hi"}`)
	_, err := other.readEvent()
	f.requireNoError(err)
}

func TestLoginExchangesTokenForCookie(t *testing.T) {
	f := newServerFixture(t)
	response := f.sendRequest(RoleAnonymous, "GET /login?token="+f.server.Token, "")
	cookie := response.Cookies()[0]
	if location := response.Header.Get("Location"); location != "/" {
		t.Errorf("expected a redirect to /, actual %q", location)
	}
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Value == f.server.Token {
		t.Errorf("expected an HttpOnly, SameSite=Lax cookie with a new secret, actual %v", cookie)
	}
	f.requireStatus(http.StatusOK, RoleAnonymous, "POST /api/threads", `{"prompt":"hi"}`, "Cookie", cookie.String(), "Origin", f.baseURL)
	f.requireStatus(http.StatusForbidden, RoleAnonymous, "POST /api/threads", `{"prompt":"hi"}`, "Cookie", cookie.String(), "Origin", "http://127.0.0.1:1")
	f.requireStatus(http.StatusSeeOther, RoleAnonymous, "POST /logout", "", "Cookie", cookie.String())
	f.requireStatus(http.StatusUnauthorized, RoleAnonymous, "GET /api/threads", "", "Cookie", cookie.String())

	cookie = f.sendRequest(RoleAnonymous, "POST /login", "token="+f.secrets[RoleViewer]).Cookies()[0]
	f.requireStatus(http.StatusForbidden, RoleAnonymous, "POST /api/threads", `{"prompt":"hi"}`, "Cookie", cookie.String())
	for _, secret := range []string{"wrong", f.secrets[RoleWorker]} {
		response := f.sendRequest(RoleAnonymous, "GET /login?token="+secret, "")
		if len(response.Cookies()) > 0 || response.Header.Get("Location") != "/login" {
			t.Errorf("invalid token: expected a redirect to /login without a cookie, actual headers %v", response.Header)
		}
	}
}

func TestHostAndOriginBehindProxy(t *testing.T) {
	f := newServerFixture(t)
	server := New(f.server.db, f.server.cfg, Options{ProxyURL: &url.URL{Scheme: "https", Host: "convoy.test"}})
	for _, test := range []struct {
		host, origin   string
		expectedStatus int
	}{
		{"convoy.test", "https://convoy.test", http.StatusSeeOther},
		{"127.0.0.1:7420", "https://convoy.test", http.StatusSeeOther},
		{"convoy.test", "http://convoy.test", http.StatusForbidden},
		{"other.test", "https://convoy.test", http.StatusForbidden},
	} {
		request := httptest.NewRequest(http.MethodPost, "/login", strings.NewReader("token="+server.Token))
		request.Host = test.host
		request.Header.Set("Origin", test.origin)
		recorder := httptest.NewRecorder()
		server.dispatchRequest(recorder, request)
		if recorder.Code != test.expectedStatus {
			t.Errorf("Host %s, Origin %s: expected status %d, actual %d", test.host, test.origin, test.expectedStatus, recorder.Code)
		}
		cookie := recorder.Header().Get("Set-Cookie")
		if recorder.Code == http.StatusSeeOther && !strings.Contains(cookie, "Secure") {
			t.Errorf("Host %s, Origin %s: expected a Secure cookie, actual %q", test.host, test.origin, cookie)
		}
	}
}

func TestOversizedBodyIsRejectedBeforeReading(t *testing.T) {
	f := newServerFixture(t)
	conn, err := net.Dial("tcp", strings.TrimPrefix(f.baseURL, "http://"))
	f.requireNoError(err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /api/threads HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n",
		f.secrets[RoleAdmin], maxMessageBytes+1)
	response, _ := io.ReadAll(conn)
	f.requireMatch(string(response), "^HTTP/1.1 413")
}
