package browsertest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestLiveUpdatesPreserveUserState(t *testing.T) {
	f := newBrowserFixture(t, "-j", "1")
	f.runCommand("convoy-send", "-t", "chat", "-r", "agent", "--wait", "[[call: get_time {}]] [[say: "+strings.Repeat("line\n", 60)+"]]")
	f.openPage("/threads/chat")
	f.sendMessage("[[say: First **half**,]] [[hold: go-on]] [[say: second half.]]")
	f.waitForText(".assistant:last-child .prose strong", "half")
	f.waitForText("#thread-state", "running")
	f.assertValue(`getText(".assistant:last-child").includes("second")`, "false")
	f.waitUntil(`$(".scroll").scrollTop > 500`)

	f.evaluateScript(`$(".scroll").scrollTop = 10`)
	f.clickElement("#chat summary")
	f.fillField("#composer textarea", "half a thought")
	f.createFile("go-on")
	f.waitForText(".assistant:last-child", "second half.")
	f.waitForText("#thread-state", "succeeded")
	f.pressKey("!")
	f.assertValue(`[document.activeElement.value, $("#chat details").open, $(".scroll").scrollTop]`, "half a thought!,true,10")
}

func TestApprovalsAndNotepad(t *testing.T) {
	f := newBrowserFixture(t, "-j", "1")
	f.runCommand("convoy-send", "-t", "notes", "-r", "agent", "hello")
	f.openPage("/threads/notes")
	f.waitForText("#notepad", "empty")
	f.sendMessage(`[[call: save_note {"text":"buy milk"}]]`)
	f.waitForText("#notepad", "buy milk")
	f.waitForText("#thread-state", "succeeded")

	f.sendMessage(`[[call: clear_notes {}]] [[say: Told {result}]]`)
	f.fillField(".approval [name=reason]", "not before Friday")
	f.pressKey("\r")
	f.waitForText(".assistant:last-child .prose", "not before Friday")
	f.waitForText("#thread-state", "succeeded")
	f.waitForText("#notepad", "buy milk")

	// The next request is answered from the list of threads, in a phone-sized viewport.
	f.sendMessage(`[[call: clear_notes {}]]`)
	f.runActions(chromedp.EmulateViewport(390, 800))
	f.openPage("/")
	f.waitForText(".approval", "clear_notes")
	f.assertValue(`[document.title.slice(0, 3), document.documentElement.scrollWidth]`, "(1),390")
	f.clickElement(".approval [value=allow]")
	f.waitForText("#group-finished", "notes")
	f.openPage("/notes")
	f.waitForText("main", "The notepad is empty")
	f.runCommand("convoy-note", "add", "from a shell")
	f.waitForText("#notepad", "from a shell")
}

func TestBuildDeployAndChat(t *testing.T) {
	f := newBrowserFixture(t, "-j", "1")
	f.openPage("/new/agent")
	f.fillField("[name=name]", "poet")
	f.fillField("[name=instructions]", "Speak in haiku.")
	f.fillField("[name=cron]", "at dawn")
	f.fillField("#builder [name=prompt]", "Greet the day.")
	f.clickElement("#deploy")
	f.waitForText("#builder .form-error", "at dawn")
	f.fillField("[name=cron]", "0 5 29 2 *")
	f.clickElement("#deploy")
	f.waitForText("#version", "version 1")
	f.fillField("[name=instructions]", "Speak in limericks.")
	f.clickElement("#deploy")
	f.waitForText("#version", "version 2")
	f.waitUntil(`$("[name=base]").value === "2"`) // the page has loaded again
	f.clickElement("#v-1 button")
	f.waitUntil(`$("[name=instructions]").value === "Speak in haiku."`)
	if listed := f.runCommand("convoy-ls", "schedules"); !strings.Contains(listed, `"cron":"0 5 29 2 *"`) {
		t.Errorf("expected a schedule with the cron expression 0 5 29 2 *, actual %s", listed)
	}

	f.saveModelKey("CONVOY_AGENT_KEY", "visitors-own-key", f.modelURL)
	f.clickElement("#chat-with")
	f.fillField("#new textarea", `[[find: Speak in \w+]]`)
	f.clickElement("#new .primary")
	f.waitForText(".assistant", "Found Speak in haiku.")
	f.assertValue(`document.documentElement.outerHTML.includes("visitors-own-key")`, "false")
	if dump := f.runCommand("convoy-dump", "--env"); !strings.Contains(dump, "visitors-own-key") {
		t.Errorf("expected visitors-own-key in the thread's environment, actual dump %s", dump)
	}

	f.openPage("/agents/poet")
	f.evaluateScript(`window.confirm = () => true`)
	f.clickElement("[form=remove]")
	f.waitForText("main", "No agent is deployed")
}

func TestFileInputRequiresRuntimeSupport(t *testing.T) {
	f := newBrowserFixture(t)
	attachment := filepath.Join(f.homeDir, "season.txt")
	f.requireNoError(os.WriteFile(attachment, []byte("autumn"), 0o600))
	f.openPage("/new")
	f.fillField("#new textarea", "read this")
	f.fillField("#new [name=queue]", "later")
	f.runActions(chromedp.SetUploadFiles(chromedp.CSS("[name=files]"), []string{attachment}))
	f.clickElement("#new .primary")
	f.waitForText(".user", "season.txt")
	f.waitForText(".details-panel", "later")
	f.assertValue(`$$("[name=files]").length`, "1")

	f.runCommand("convoy-send", "-t", "script", "-r", "shell", "true")
	f.openPage("/threads/script")
	f.assertValue(`$$("[name=files]").length`, "0")
	f.sendMessage("echo more")
	f.waitForText("#chat", "echo more")
}

func (f *browserFixture) saveModelKey(variable, key, url string) {
	f.clickElement("[data-dialog=key]")
	f.evaluateScript(fmt.Sprintf(`$("#key select").value = %q`, variable))
	f.fillField("#key [name=key]", key)
	f.fillField("#key [name=url]", url)
	f.clickElement("#key [value=save]")
}

// This test starts no worker, so no key is sent to a model provider.
func TestNewModelKeyReplacesPreviousKey(t *testing.T) {
	f := newBrowserFixture(t)
	f.runCommand("convoy-send", "-t", "chat", "-r", "agent", "--env", "CONVOY_AGENT_KEY=earlier", "--env", "CONVOY_AGENT_URL="+f.modelURL+"/earlier", "hello")
	f.runCommand("convoy-cancel", "chat")
	f.openPage("/threads/chat")
	f.saveModelKey("OPENROUTER_API_KEY", "the-new-key", "")
	f.clickElement("#retry")
	f.waitForText("#thread-state", "queued")
	if dump := f.runCommand("convoy-dump", "--env"); !strings.Contains(dump, "the-new-key") || strings.Contains(dump, "earlier") {
		t.Errorf("expected the-new-key and no earlier value in the thread's environment, actual dump %s", dump)
	}
}

func TestDoubleClickAnswersOneRequest(t *testing.T) {
	f := newBrowserFixture(t, "-j", "2")
	for _, name := range []string{"first", "second"} {
		f.runCommand("convoy-send", "-t", name, "-r", "shell", "convoy-await --approve "+name)
		f.waitForText("#approvals", name)
	}
	f.clickElement(".approval [value=allow]")
	f.waitUntil(`$$(".approval").length === 1`)
	f.evaluateScript(`$(".approval [value=allow]").dispatchEvent(new MouseEvent("click", { detail: 2, bubbles: true, cancelable: true }))`)
	f.assertValue(`$(".approval")?.ariaBusy`, "null")
	f.clickElement(".approval [value=deny]")
	f.waitForText("#chip", "1 dead")
}

func TestToolCallAwaitingApprovalIsNotShownAsRunning(t *testing.T) {
	f := newBrowserFixture(t)
	writer := f.newCommand("convoy-append", "-t", "push")
	stdin, err := writer.StdinPipe()
	f.requireNoError(err)
	f.requireNoError(writer.Start())
	defer func() {
		_ = stdin.Close()
		_ = writer.Wait() // it fails, because the run has no run-end and counts as lost
	}()
	fmt.Fprintln(stdin, `{"kind":"text","run":"R","n":1,"text":"See https://example.com/pull/7."}
{"kind":"tool-input","run":"R","n":2,"toolCallId":"c","toolName":"Bash","action":"command","target":"git push"}
{"kind":"approval-request","run":"R","n":3,"approvalId":"R.1","type":"tool","toolCallId":"c"}`)
	f.clickElement("a.thread, .approval a")
	f.waitForText("#chat .result", "not started")
	f.assertValue(`$(".prose a").href`, "https://example.com/pull/7")
	fmt.Fprintln(stdin, `{"kind":"approval-resolved","run":"R","n":4,"approvalId":"R.1","decision":"allow","by":"person"}`)
	f.waitForText("#chat .result", "running")
}

func TestCancelRetryAndRetryAllDead(t *testing.T) {
	f := newBrowserFixture(t, "-j", "1")
	f.runCommand("convoy-send", "-t", "job", "-r", "shell", "test -e tried || { touch tried; echo waiting; sleep 600; }; test -e fixed")
	f.openPage("/threads/job")
	f.waitForText(".assistant pre", "waiting")
	f.clickElement("#cancel")
	f.waitForText("#thread-state", "cancelled")
	f.clickElement("#retry")
	f.waitForText("#thread-state", "dead")
	f.waitForText("#chat", "was withdrawn")
	f.assertValue(`$$(".assistant pre").length`, "0")
	f.createFile("fixed")
	f.waitForText("#chip", "1 dead")
	f.clickElement("#chip")
	f.clickElement("#queue .primary")
	f.waitForText("#thread-state", "succeeded")
	f.waitForText("#chip", "healthy")
}

func TestServerRestartDuplicatesNoContent(t *testing.T) {
	f := newBrowserFixture(t)
	f.runCommand("convoy-send", "-t", "chat", "-r", "agent", "[[say: before]] [[hold: go-on]] [[say: after]]")
	worker := f.newCommand("convoy-work")
	f.requireNoError(worker.Start())
	defer f.createFile("go-on")
	f.openPage("/threads/chat")
	f.waitForText(".assistant", "before")
	f.fillField("#composer textarea", "a draft")

	f.stopServer()
	f.waitForText("#offline", "Reconnecting")
	f.waitUntil(`!$("#offline").hidden`)
	f.createFile("go-on")
	f.requireNoError(worker.Wait())
	f.startServer(strings.TrimPrefix(f.serverURL, "http://"))
	f.waitForText(".assistant footer", "succeeded")
	f.assertValue(`[$$(".message").length, getText(".assistant .parts").match(/before|after/g), document.activeElement.value, $("#offline").hidden]`,
		"2,before,after,a draft,true")
}
