package tool

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestIsAddressAllowed(t *testing.T) {
	allowed := []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}
	for expected, addresses := range map[bool]string{
		true: "203.0.113.7 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::203.0.113.7 10.1.2.3 ::ffff:10.1.2.3",
		false: "127.0.0.1 127.9.9.9 ::1 0.0.0.0 0.1.2.3 :: 10.2.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255 " +
			"fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::10.0.0.1 2002:7f00:1::",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if actual := isAddressAllowed(netip.MustParseAddr(address), allowed); actual != expected {
				t.Errorf("%s: expected allowed=%v, actual %v", address, expected, actual)
			}
		}
	}
}

// callTool returns the tool's output, or its error with the prefix "error: ".
func callTool(t *testing.T, tool Tool, input string) string {
	t.Helper()
	var output string
	err := tool.ValidateInput(input)
	if err == nil {
		output, err = tool.Run(t.Context(), Call{Input: input})
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return output
}

func assertMatches(t *testing.T, actual, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(actual) {
		t.Errorf("expected a match for %s, actual %.300s", pattern, actual)
	}
}

func TestFetch(t *testing.T) {
	var requestCount atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requestCount.Add(1)
		switch r.URL.Path {
		case "/page":
			fmt.Fprint(w, "<html><script>hidden()</script><p>Fish &amp; chips</p></html>")
		case "/moved":
			http.Redirect(w, r, "/page", http.StatusFound)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/binary":
			fmt.Fprint(w, "\x00\x01\x02")
		case "/endless":
			for err := error(nil); err == nil; {
				_, err = fmt.Fprint(w, strings.Repeat("<", 4096))
			}
		}
	}))
	defer server.Close()
	fetchPath := func(path string, allowed ...netip.Prefix) string {
		return callTool(t, newTypedTool(WebFetch, "", fetcher{allowed}.fetchURL), `{"url":"`+server.URL+path+`"}`)
	}
	assertMatches(t, fetchPath("/page"), `^error: .*127\.0\.0\.1 is not a public address`)
	if actual := requestCount.Load(); actual != 0 {
		t.Errorf("expected no requests to a rejected address, actual %d", actual)
	}
	loopback := netip.MustParsePrefix("127.0.0.1/32")
	assertMatches(t, fetchPath("/moved", loopback), `/page","status":200,"text":"Fish & chips\s*(\\n)*"}`)
	assertMatches(t, fetchPath("/loop", loopback), `^error: .*redirects`)
	assertMatches(t, fetchPath("/binary", loopback), `^error: the response is not text`)
	assertMatches(t, fetchPath("/endless", loopback), `"truncated":true}$`)
}

func TestFetchValidatesRedirectAddress(t *testing.T) {
	target := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("expected the redirect to be rejected, but it was followed")
	}))
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skip("no second loopback address:", err)
	}
	target.Listener.Close()
	target.Listener = listener
	target.Start()
	defer target.Close()
	redirector := httptest.NewServer(http.RedirectHandler(target.URL, http.StatusFound))
	defer redirector.Close()
	tool := newTypedTool(WebFetch, "", fetcher{[]netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}.fetchURL)
	assertMatches(t, callTool(t, tool, `{"url":"`+redirector.URL+`"}`), `^error: .*127\.0\.0\.2 is not a public address`)
}

func TestGetTime(t *testing.T) {
	tool := newTypedTool("get_time", "", getTime)
	assertMatches(t, callTool(t, tool, `{"timezone":"Asia/Kolkata"}`), `"utc":"\d{4}-.*Z","local":"\w+day .* \+05:30 IST"`)
	assertMatches(t, callTool(t, tool, `{"timezone":"Mars"}`), `^error: unknown time zone "Mars"`)
}

func TestExecutable(t *testing.T) {
	declaration, err := ParseDeclaration([]byte(`{"description":"d","parameters":{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}}`))
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ script, input, expected string }{
		{`cat`, `{"n":1}`, `^{"n":1}$`},
		{`true`, `{"n":1}`, `^null$`},
		{`cat`, `{"n":"one"}`, `^error: the input does not match the schema`},
		{`cat`, `{"n":`, `^error: the input is not JSON`},
		{`cat`, `{"n":1} x`, `^error: the input is not JSON`},
		{`echo '{}{}'`, `{"n":1}`, `^error: the tool's output is not JSON`},
		{`echo hello`, `{"n":1}`, `^error: the tool's output is not JSON: hello`},
		{`echo no >&2; exit 3`, `{"n":1}`, `^error: exit status 3: no$`},
		{`yes | head -c 1000000`, `{"n":1}`, `^error: the output exceeds 256 KiB`},
		{`sleep 600; true`, `{"n":1}`, `^error: timed out after 50ms`},
	} {
		path := filepath.Join(t.TempDir(), "tool")
		if err := os.WriteFile(path, []byte("#!/bin/sh\n"+test.script), 0o700); err != nil {
			t.Fatal(err)
		}
		program := Program{Path: func() (string, error) { return path, nil }, Timeout: time.Minute}
		if strings.HasPrefix(test.script, "sleep") {
			program.Timeout = 50 * time.Millisecond
		}
		assertMatches(t, callTool(t, NewExecutable("x", declaration, program), test.input), test.expected)
	}
}
