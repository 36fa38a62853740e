// Package browsertest tests the dashboard in Chromium, against the real commands.
package browsertest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"convoy/lib/testutil"
	"convoy/lib/testutil/model"
)

var closeBrowser = func() {}

func TestMain(m *testing.M) {
	m.Run()
	closeBrowser()
}

// getBrowser starts the browser that the tests share. It resolves no host names other than
// *.localhost, so it reaches only the tests' servers.
var getBrowser = sync.OnceValues(func() (context.Context, error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		return nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path),
		chromedp.WSURLReadTimeout(testutil.WaitTimeout),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-gpu", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *.localhost"))
	allocator, cancelAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ := chromedp.NewContext(allocator)
	closeBrowser = func() {
		_ = chromedp.Cancel(ctx) // if this fails, cancelAllocator terminates the browser
		cancelAllocator()
	}
	return ctx, chromedp.Do(ctx)
})

// A browserFixture is a home directory with a database, a mock model, a server, and one browser window.
type browserFixture struct {
	*testing.T
	homeDir    string
	modelURL   string
	env        []string
	serverURL  string
	loginURL   string
	stopServer func()
	window     context.Context
}

// newBrowserFixture starts convoy-serve with serveArgs, and signs in.
func newBrowserFixture(t *testing.T, serveArgs ...string) *browserFixture {
	if _, err := exec.LookPath("chromium"); err != nil && os.Getenv("CONVOY_TEST_NO_SKIP") == "" {
		t.Skip("no chromium on PATH")
	}
	t.Parallel()
	f := &browserFixture{T: t, homeDir: t.TempDir()}
	modelServer := httptest.NewServer(&model.Server{Dir: f.homeDir})
	t.Cleanup(modelServer.Close)
	f.modelURL = modelServer.URL + "/v1"
	f.env = append(testutil.NewEnvironment(t, f.homeDir), "CONVOY_AGENT_URL="+f.modelURL)
	f.startServer("0", serveArgs...)
	t.Cleanup(func() { f.stopServer() }) // a test may restart the server, which replaces stopServer
	browser, err := getBrowser()
	f.requireNoError(err)
	window, closeWindow := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	t.Cleanup(closeWindow)
	f.window = window
	f.requireNoError(chromedp.Do(window, chromedp.EmulateViewport(1280, 720)))
	f.runActions(chromedp.Navigate(f.loginURL))
	return f
}

func (f *browserFixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatalf("expected no error, actual: %v", err)
	}
}

func (f *browserFixture) newCommand(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(testutil.BuildCommands(f), name), args...)
	cmd.Dir = f.homeDir
	cmd.Env = f.env
	cmd.Stderr = f.Output()
	return cmd
}

// startServer starts convoy-serve on listenAddress, and sets serverURL, loginURL and stopServer.
func (f *browserFixture) startServer(listenAddress string, args ...string) {
	cmd := f.newCommand("convoy-serve", append(args, "--listen", listenAddress)...)
	stdout, err := cmd.StdoutPipe()
	f.requireNoError(err)
	f.requireNoError(cmd.Start())
	f.stopServer = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have exited already
		_ = cmd.Wait()
	})
	line, err := bufio.NewReader(stdout).ReadBytes('\n')
	f.requireNoError(err)
	var serving struct{ URL, Link string }
	f.requireNoError(json.Unmarshal(line, &serving))
	f.serverURL = serving.URL
	f.loginURL = serving.Link
}

// runCommand runs a command, which must succeed, and returns its stdout.
func (f *browserFixture) runCommand(name string, args ...string) string {
	f.Helper()
	return f.runCommandWithStdin("", name, args...)
}

func (f *browserFixture) runCommandWithStdin(stdin, name string, args ...string) string {
	f.Helper()
	cmd := f.newCommand(name, args...)
	cmd.Stdin = strings.NewReader(stdin)
	stdout, err := cmd.Output()
	f.requireNoError(err)
	return string(stdout)
}

// createFile creates an empty file in homeDir. The mock model waits for it at [[hold: name]].
func (f *browserFixture) createFile(name string) {
	f.requireNoError(os.WriteFile(filepath.Join(f.homeDir, name), nil, 0o600))
}

func (f *browserFixture) runActions(actions ...chromedp.Action[chromedp.Void]) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.window, testutil.WaitTimeout)
	defer cancel()
	f.requireNoError(chromedp.Do(ctx, actions...))
}

func (f *browserFixture) openPage(path string) {
	f.Helper()
	origin, _, _ := strings.Cut(f.loginURL, "/login")
	f.runActions(chromedp.Navigate(origin + path))
}

// tryEvaluate returns the value of a JavaScript expression as a string. The expression can call
// $(selector) for an element, $$(selector) for an array of elements, and getText(selector).
func (f *browserFixture) tryEvaluate(expression string) (string, error) {
	return chromedp.Run(f.window, chromedp.Evaluate[string](`{
		const $ = selector => document.querySelector(selector);
		const $$ = selector => [...document.querySelectorAll(selector)];
		const getText = selector => $(selector)?.innerText ?? "";
		String(`+expression+`) }`))
}

// evaluateScript is like tryEvaluate, but an error fails the test.
func (f *browserFixture) evaluateScript(expression string) string {
	f.Helper()
	value, err := f.tryEvaluate(expression)
	f.requireNoError(err)
	return value
}

// waitUntil waits for expression to be truthy. It ignores errors, which occur while a page loads.
func (f *browserFixture) waitUntil(expression string) {
	f.Helper()
	isTrue := func() bool {
		value, _ := f.tryEvaluate(`document.readyState === "complete" && !!(` + expression + `)`)
		return value == "true"
	}
	if !testutil.WaitUntil(isTrue) {
		pageText := f.evaluateScript(`getText("body").slice(-3000)`)
		f.Fatalf("timed out after %v waiting for %s; the page shows:\n%s", testutil.WaitTimeout, expression, pageText)
	}
}

func (f *browserFixture) waitForText(selector, text string) {
	f.Helper()
	f.waitUntil(fmt.Sprintf(`getText(%q).includes(%q)`, selector, text))
}

func (f *browserFixture) assertValue(expression, expected string) {
	f.Helper()
	if actual := f.evaluateScript(expression); actual != expected {
		f.Errorf("%s: expected %q, actual %q", expression, expected, actual)
	}
}

func (f *browserFixture) clickElement(selector string) {
	f.Helper()
	f.waitUntil(fmt.Sprintf(`$(%q)?.checkVisibility()`, selector))
	f.evaluateScript(fmt.Sprintf(`$(%q).click()`, selector))
}

// fillField replaces the content of a form field with text, and leaves the field focused.
func (f *browserFixture) fillField(selector, text string) {
	f.Helper()
	f.waitUntil(fmt.Sprintf(`$(%q)?.checkVisibility()`, selector))
	f.evaluateScript(fmt.Sprintf(`($(%[1]q).focus(), $(%[1]q).select(), document.execCommand("insertText", false, %q))`, selector, text))
}

// pressKey types key. As with a real keyboard, the keydown event carries the text, so
// nothing is typed if the page prevents that event's default action.
func (f *browserFixture) pressKey(key string) {
	f.Helper()
	events := kb.Encode(rune(key[0]))
	keyDown, character, keyUp := events[0], events[1], events[2]
	keyDown.Text = character.Text
	for _, event := range []*input.DispatchKeyEventParams{keyDown, keyUp} {
		_, err := chromedp.Call(f.window, input.DispatchKeyEvent, *event)
		f.requireNoError(err)
	}
}

// sendMessage sends prompt from a thread's page.
func (f *browserFixture) sendMessage(prompt string) {
	f.Helper()
	f.fillField("#composer textarea", prompt)
	f.pressKey("\r")
	f.waitUntil(`$("#composer textarea").value === ""`)
}
