package browsertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"convoy/lib/record"
)

// appendRun stores a successful run in thread. Each of events, and startFields for its run-start,
// is a JSON object without its braces.
func (f *browserFixture) appendRun(thread, startFields string, events ...string) (runID string) {
	f.Helper()
	runID = record.NewID()
	var lines strings.Builder
	events = append([]string{`"kind":"run-start",` + startFields}, events...)
	events = append(events, `"kind":"run-end","reason":"exit","outcome":"succeeded"`)
	for i, event := range events {
		fmt.Fprintf(&lines, `{%s,"run":%q,"n":%d}`+"\n", event, runID, i+1)
	}
	f.runCommandWithStdin(lines.String(), "convoy-append", "-t", thread)
	return runID
}

const markup = `"'></textarea></title><i class=injected onclick=x><img src=/injected><script>window.injected=1</script>`

func TestMarkupIsEscaped(t *testing.T) {
	f := newBrowserFixture(t, "-j", "1")
	markupJSON := string(record.Marshal(markup))
	var events []string
	for _, event := range []string{
		`"kind":"text","text":X`,
		`"kind":"reasoning","text":X`,
		`"kind":"text","text":"![p](http://127.0.0.1:1/injected.png) [a](javascript:injected) <javascript:injected> [b](/login?token=injected)"`,
		`"kind":"tool-input","toolCallId":X,"toolName":X,"action":X,"target":X,"inputJson":X`,
		`"kind":"text","parentToolCallId":X,"text":X`,
		`"kind":"tool-output","toolCallId":X,"outputJson":X,"diff":X`,
		`"kind":"tool-error","toolCallId":"b","errorText":X,"outputJson":X`,
		`"kind":"plan-progress","steps":[{"text":X,"status":X}]`,
		`"kind":"approval-request","approvalId":X,"type":"question","question":X,"options":[X]`,
		`"kind":"warning","code":X,"message":X`,
		`"kind":"unknown","rawType":X`,
		`"kind":"raw","stream":"pty","data":X`,
	} {
		events = append(events, strings.ReplaceAll(event, "X", markupJSON))
	}
	f.runCommand("convoy-send", "-t", "marked", "-r", "shell", "--wait", "true")
	f.openPage("/threads/marked") // this page receives the events as live updates
	startFields := strings.ReplaceAll(`"runtime":X,"model":X,"prompt":X,"host":X,"cwd":X,"pty":true`, "X", markupJSON)
	run := f.appendRun("marked", startFields, events...)
	f.runCommand("convoy-note", "add", markup)
	f.runCommand("convoy-schedule", "add", "marked", "--cron", "0 5 29 2 *", "-r", "shell", markup)
	f.runCommand("convoy-send", "-t", "asking", "-r", "shell", "--env", "X="+markup, `convoy-await --approve "$X" # `+markup)

	assertMarkupIsEscaped := func() {
		f.Helper()
		f.waitUntil(`$("main").textContent.includes("<i class=injected")`)
		f.assertValue(`[window.injected, $$(".injected, main img, body script, main a[href*=injected]:not([rel], [href^='?'])").length]`, ",0")
	}
	f.waitForText("#chat", "Image: p")
	assertMarkupIsEscaped()
	for _, path := range []string{
		"/threads/marked", "/runs/" + run, "/runs/" + run + "?tab=events", "/runs/" + run + "?tab=raw",
		"/notes", "/schedules", "/usage", "/?q=" + url.QueryEscape(markup), "/threads/" + url.PathEscape(markup), "/",
	} {
		f.openPage(path)
		assertMarkupIsEscaped()
	}
	f.waitForText(".approval", markup)
	assertMarkupIsEscaped()
}

func TestViewerHasNoControlsOrPrivateData(t *testing.T) {
	f := newBrowserFixture(t, "-j", "1")
	f.runCommand("convoy-send", "-t", "release", "-r", "shell", "--env", "X=PRIVATE", `convoy-step build -- echo "$X" >/dev/null; convoy-await --approve 'Ship it?'`)
	run := f.appendRun("past", `"runtime":"codex","prompt":"hello","model":"PRIVATE","cwd":"/PRIVATE","pty":true`, `"kind":"raw","stream":"pty","data":"PRIVATE"`)
	var key struct{ Key string }
	f.requireNoError(json.Unmarshal([]byte(f.runCommand("convoy-serve", "key", "add", "guest", "--role", "viewer")), &key))
	f.clickElement("[form=logout]")
	f.fillField("[name=token]", key.Key)
	f.pressKey("\r")
	f.waitForText(".approval", "Ship it?")
	f.openPage("/threads/release")
	f.waitUntil(`$(".run")`)
	for _, path := range []string{
		"/", "/threads/release", f.evaluateScript(`$(".run").pathname`), "/threads/past",
		"/runs/" + run + "?tab=raw", "/runs/" + run + "?tab=terminal", "/notes",
	} {
		f.openPage(path)
		f.assertValue(`[location.pathname, $$("main :is(button, textarea, [data-api], [href^='/steps']), #key").length, $("body").innerHTML.includes("PRIVATE")]`,
			strings.Split(path, "?")[0]+",0,false")
	}
}

func TestScrollingLoadsEarlierEvents(t *testing.T) {
	f := newBrowserFixture(t)
	var events []string
	for i := range 450 {
		events = append(events, fmt.Sprintf(`"kind":"tool-input","toolCallId":"c%d","toolName":"Read","target":"file-%[1]d"`, i),
			fmt.Sprintf(`"kind":"tool-output","toolCallId":"c%d","outputJson":"ok"`, i))
	}
	f.appendRun("long", `"runtime":"codex","prompt":"the very first"`, append(events, `"kind":"text","text":"Opening. `+strings.Repeat("word ", 3000)+`"`)...)
	f.openPage("/threads/long")
	f.assertValue(`[$$("#chat details").length <= 50, getText(".assistant header strong"), getText("#chat").includes("Opening.")]`, "true,codex,false")

	// A visible element keeps its position when earlier events are inserted above it.
	f.evaluateScript(`($(".scroll").scrollTop = 0, window.anchor = $$("#chat details")[5], window.initialTop = anchor.getBoundingClientRect().top)`)
	f.waitUntil(`$$("#chat details").length > 50`)
	f.assertValue(`anchor.isConnected && Math.abs(anchor.getBoundingClientRect().top - initialTop) < 2`, "true")
	f.evaluateScript(`$(".scroll").scrollTop = 0`)
	f.waitForText(".user", "the very first")
	f.assertValue(`[$$("#chat details").length, $$(".message").length, $("#older")]`, "450,2,")
	f.clickElement("#chat .prose [data-expand]")
	f.waitForText("#chat", "Opening.")
}

func TestCookieIsNotSentToOtherLocalServers(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("on macOS, the login link has no unique host name")
	}
	f := newBrowserFixture(t)
	f.waitForText("body", "Sign out")
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "cookies: ", len(r.Cookies()))
	}))
	defer other.Close()
	f.runActions(chromedp.Navigate(other.URL))
	f.assertValue(`getText("body")`, "cookies: 0")
}
