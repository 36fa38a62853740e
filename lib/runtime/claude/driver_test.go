package claude_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/claude"
	"convoy/lib/runtime/runtimetest"
)

// Substrings that identify a line of a recording.
const (
	resultMarker = `"type":"result"`
	idleMarker   = `"state":"idle"`
)

var uuidPattern = regexp.MustCompile(`"uuid":"([0-9a-f-]{36})"`)

// A replay passes the lines of a recording to a driver. It replaces the recorded input UUIDs
// with those that the driver generated.
type replay struct {
	*runtimetest.DriverHarness
	t              *testing.T
	remainingLines []string
}

func newOrder(prompt string) record.Order {
	return record.Order{Head: record.Head{Run: "R"}, Prompt: prompt}
}

func newReplay(t *testing.T, recordingName string) *replay {
	return &replay{
		DriverHarness:  runtimetest.NewDriverHarness(t, &claude.Runtime, newOrder("hi")),
		t:              t,
		remainingLines: strings.Split(strings.TrimSpace(string(readRecording(t, recordingName))), "\n"),
	}
}

func getLaunch(t *testing.T, order record.Order) adapter.Launch {
	return runtimetest.NewDriverHarness(t, &claude.Runtime, order).Launch
}

// playUntil plays lines up to and including the next one that contains marker. It fails the
// test if the run ends before that line.
func (r *replay) playUntil(marker string) runtimetest.DriverState {
	r.t.Helper()
	for len(r.remainingLines) > 0 {
		line := r.remainingLines[0]
		r.remainingLines = r.remainingLines[1:]
		found := strings.Contains(line, marker)
		for i, match := range uuidPattern.FindAllStringSubmatch(strings.Join(r.GetState().Sent, ""), -1) {
			recordedUUID := fmt.Sprintf("00000000-0000-4000-8000-%012d", i+1)
			line = strings.ReplaceAll(line, recordedUUID, match[1])
		}
		r.RecordOutput([]byte(line))
		state := r.GetState()
		if found {
			return state
		}
		if state.Done {
			r.t.Fatalf("expected the run to continue until %s, but it ended at %.200s", marker, line)
		}
	}
	r.t.Fatalf("expected a line that contains %s, found none", marker)
	return runtimetest.DriverState{}
}

// assertEndsAt plays until marker, and asserts that the run ends there with outcome and text.
func (r *replay) assertEndsAt(marker, outcome, text string) {
	r.t.Helper()
	state := r.playUntil(marker)
	if !state.Done || state.Result.Outcome != outcome || state.Result.Text != text {
		r.t.Fatalf("expected the run to end as %s with %q, actual done=%v with %+v", outcome, text, state.Done, state.Result)
	}
}

// sendSteeringMessage steers the turn with a message whose ID is "M".
func (r *replay) sendSteeringMessage() {
	r.CallDriver(func(d adapter.Driver) { d.Steer(record.Control{Message: "M", Text: "more"}) })
}

func (r *replay) getLastSentLine() string {
	sent := r.GetState().Sent
	return sent[len(sent)-1]
}

func (r *replay) assertLastSentLineContains(expected string) {
	r.t.Helper()
	if actual := r.getLastSentLine(); !strings.Contains(actual, expected) {
		r.t.Errorf("expected the last sent line to contain %s, actual %s", expected, actual)
	}
}

func (r *replay) assertSentLineCount(expected int) {
	r.t.Helper()
	if actual := r.GetState().Sent; len(actual) != expected {
		r.t.Errorf("expected %d sent lines, actual %q", expected, actual)
	}
}

func (r *replay) assertDelivered(expected ...string) {
	r.t.Helper()
	if actual := r.GetState().Delivered; !slices.Equal(actual, expected) {
		r.t.Errorf("expected delivered messages %q, actual %q", expected, actual)
	}
}

// TestConversations replays the first run of the recordings in which Claude Code read stream-json.
func TestConversations(t *testing.T) {
	recordingNames := strings.Fields(`ask-user-question bash-background bash-background-session-state bash-orphan compact-auto
		control-and-clear image-in interrupt interrupt-tool mcp-tool permission-allow permission-deny permission-deny-interrupt
		permission-interrupted permission-session-state resume-duplicate-uuid sigint sigkill sigterm sigterm-during-tool
		slash-prompt slash-prompt-literal subagent-background-stdin two-turns usage-limit`)
	for _, recordingName := range recordingNames {
		t.Run(recordingName, func(t *testing.T) {
			decision := record.DecisionAllow
			if strings.Contains(recordingName, "deny") {
				decision = record.DecisionDeny
			}
			r := newReplay(t, recordingName)
			var playedOutput []byte
			for len(r.remainingLines) > 0 && !r.GetState().Done {
				line := r.remainingLines[0]
				r.playUntil("") // exactly one line
				if strings.Contains(line, "can_use_tool") {
					r.AnswerRequest("R.1", decision)
				}
				playedOutput = append(playedOutput, line+"\n"...)
			}
			r.AssertMatchesBareOutput(t, runtimeName, playedOutput)
		})
	}
}

func TestAnswersMatchRecordings(t *testing.T) {
	for recordingName, answer := range map[string]record.Control{
		"permission-session-state": {Verdict: record.Verdict{Decision: record.DecisionAlways}},
		"mcp-tool":                 {Verdict: record.Verdict{Decision: record.DecisionAllow}},
		"permission-deny":          {Verdict: record.Verdict{Decision: record.DecisionDeny}, Text: "The user says no."},
		"ask-user-question":        {Verdict: record.Verdict{Decision: record.DecisionAllow, Answers: []string{"SQLite"}}},
	} {
		t.Run(recordingName, func(t *testing.T) {
			r := newReplay(t, recordingName)
			r.playUntil("can_use_tool")
			answer.ApprovalID = "R.1"
			r.CallDriver(func(d adapter.Driver) {
				d.Answer(answer)
				d.Answer(answer) // A repeated answer must not be sent.
			})
			r.assertSentLineCount(2)

			input := runtimetest.ReadRecording(t, runtimeName+"/"+recordingName+".in.jsonl")
			inputLines := bytes.Split(bytes.TrimSpace(input), []byte("\n"))
			var expected, actual any
			if err := json.Unmarshal(inputLines[len(inputLines)-1], &expected); err != nil {
				t.Fatal(err)
			}
			if err := json.Unmarshal([]byte(r.getLastSentLine()), &actual); err != nil {
				t.Fatal(err)
			}
			if !reflect.DeepEqual(actual, expected) {
				t.Errorf("expected %v\nactual   %v", expected, actual)
			}
		})
	}
}

func TestWithdrawnRequestIsNotAnswered(t *testing.T) {
	r := newReplay(t, "permission-interrupted")
	r.playUntil("control_cancel_request")
	r.AnswerRequest("R.1", record.DecisionAllow)
	r.assertSentLineCount(1)
	r.assertEndsAt(resultMarker, record.Cancelled, "")
}

func TestUnsupportedRequestGetsErrorResponse(t *testing.T) {
	r := newReplay(t, "text")
	r.RecordOutput([]byte(`{"type":"control_request","request_id":"7","request":{"subtype":"elicitation"}}`))
	r.assertLastSentLineContains(`"subtype":"error","request_id":"7"`)
}

func TestSteeringMessageJoinsCurrentTurn(t *testing.T) {
	r := newReplay(t, "steer-during-tool")
	r.playUntil("message_stop")
	r.sendSteeringMessage()
	r.playUntil("task_notification")
	r.assertDelivered() // The message is only queued so far.
	r.assertEndsAt(resultMarker, record.Succeeded, "Hello, world.")
	r.sendSteeringMessage() // The turn is done, so this one must not be sent.
	r.assertDelivered("M")
	r.assertSentLineCount(2)
}

func TestSteeringMessageStartsTurnInSameRun(t *testing.T) {
	r := newReplay(t, "steer-during-text")
	r.playUntil("message_start")
	r.sendSteeringMessage()
	if state := r.playUntil(resultMarker); state.Done {
		t.Fatalf("expected the run to continue, but it ended with %+v", state.Result)
	}
	r.assertDelivered()
	if state := r.playUntil(`"started"`); state.Result != nil {
		t.Fatalf("expected no result in the second turn, actual %+v", state.Result)
	}
	r.assertDelivered("M")
	r.assertEndsAt(resultMarker, record.Succeeded, "Hello, world.")
}

func TestCancelDropsQueuedMessages(t *testing.T) {
	r := newReplay(t, "interrupt-queued")
	r.playUntil(`"init"`)
	r.sendSteeringMessage()
	r.CallDriver(func(d adapter.Driver) { d.Cancel() })
	r.assertLastSentLineContains(`{"subtype":"interrupt","cancel_queued":true}`)
	r.assertEndsAt(resultMarker, record.Cancelled, "")
	r.assertDelivered()
}

func TestRunWaitsForBackgroundTasks(t *testing.T) {
	r := newReplay(t, "subagent-background-stdin")
	r.assertEndsAt(idleMarker, record.Succeeded, "The agent has finished.")

	r = newReplay(t, "bash-background-session-state")
	if state := r.playUntil(idleMarker); state.Done || state.Result.Outcome != record.Succeeded {
		t.Fatalf("expected a successful result in an open run, actual done=%v with %+v", state.Done, state.Result)
	}
	r.assertEndsAt(idleMarker, record.Succeeded, "It has ended.")
}

func TestUnrelatedResultDoesNotEndRun(t *testing.T) {
	r := newReplay(t, "text")
	r.RecordOutput([]byte(`{"type":"result","subtype":"success","result":"stale","origin":{"kind":"task-notification"}}`))
	r.assertEndsAt(resultMarker, record.Succeeded, "Hello, world.")
}

func TestInvalidAPIKeyEndsRunImmediately(t *testing.T) {
	r := newReplay(t, "api-401-default-retries")
	r.assertEndsAt("api_retry", record.Failed, "")
	actual := r.GetState().Result.Error.Message
	if expected := "claude auth login"; !strings.Contains(actual, expected) {
		t.Errorf("expected an error containing %q, actual %q", expected, actual)
	}
}

func TestWarmProcess(t *testing.T) {
	r := newReplay(t, "two-turns")
	r.assertEndsAt(resultMarker, record.Succeeded, "Hello, world.")
	firstInput := r.getLastSentLine()
	r.BeginTurn(newOrder("hi"))
	if r.getLastSentLine() == firstInput {
		t.Errorf("expected a new UUID for the second prompt, actual %s twice", firstInput)
	}
	r.assertEndsAt(resultMarker, record.Succeeded, "I see 1 earlier assistant messages.")
}

// mustMatch returns the submatches of pattern in text.
func mustMatch(t *testing.T, pattern, text string) []string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("expected a match for %s, actual %s", pattern, text)
	}
	return match
}

func assertFileContent(t *testing.T, path, expected string) {
	t.Helper()
	if actual, err := os.ReadFile(path); string(actual) != expected {
		t.Errorf("%s: expected %.40q (%d bytes), actual %.40q (%d bytes, error: %v)",
			path, expected, len(expected), actual, len(actual), err)
	}
}

func assertHasArgument(t *testing.T, launch adapter.Launch, expected string) {
	t.Helper()
	if !slices.Contains(launch.Args, expected) {
		t.Errorf("expected argument %q, actual %q", expected, launch.Args)
	}
}

func TestPromptAndAttachments(t *testing.T) {
	order := newOrder("/cost")
	order.Files = []record.File{
		{Name: "a.png", MediaType: "image/png", Data: []byte("png")},
		{Name: "x/notes", Data: []byte("one")},
		{Name: "../notes", Data: []byte("two")},
	}
	harness := runtimetest.NewDriverHarness(t, &claude.Runtime, order)
	pattern := `"media_type":"image/png","data":"cG5n".*` +
		`"/cost\\n\\nAttached file: ((.*)/1-notes)\\n\\nAttached file: (.*notes)".*"client_composed":true`
	match := mustMatch(t, pattern, harness.GetState().Sent[0])
	assertFileContent(t, match[1], "one")
	assertFileContent(t, match[3], "two")
	assertHasArgument(t, harness.Launch, "--allowedTools=Read(/"+match[2]+"/**)")
}

func TestLaunchGeneratesSessionID(t *testing.T) {
	first := getLaunch(t, newOrder(""))
	second := getLaunch(t, newOrder(""))
	if first.SessionID == second.SessionID {
		t.Errorf("expected a new session ID for each attempt, actual %q twice", first.SessionID)
	}
	assertHasArgument(t, first, "--session-id="+first.SessionID)
}

func TestLaunchUnsetsParentSessionVariables(t *testing.T) {
	actual := getLaunch(t, newOrder("")).UnsetEnv
	if !slices.Contains(actual, "CLAUDECODE") || slices.Contains(actual, "CLAUDE_CODE_OAUTH_TOKEN") {
		t.Errorf("expected UnsetEnv to have CLAUDECODE and not CLAUDE_CODE_OAUTH_TOKEN, actual %q", actual)
	}
}

func TestLaunchPassesRemainingBudget(t *testing.T) {
	order := newOrder("")
	order.MaxCostUSD = 2
	order.SpentUSD = 1.5
	assertHasArgument(t, getLaunch(t, order), "--max-budget-usd=0.5")
}

func TestLaunchPassesSettings(t *testing.T) {
	order := newOrder("")
	order.SessionID = "S"
	order.Model = "sonnet"
	order.Mode = record.ModePlan
	order.Args = []string{"--max-turns", "2"}
	order.SystemPrompt = strings.Repeat("x", 1<<18)
	pattern := `--permission-mode plan \S+ --resume=S --model=sonnet ` +
		`--append-system-prompt-file (\S+) --system-prompt-snapshot off --max-turns 2$`
	match := mustMatch(t, pattern, strings.Join(getLaunch(t, order).Args, " "))
	assertFileContent(t, match[1], order.SystemPrompt)
}
