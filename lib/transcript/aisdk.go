package transcript

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// UIStream writes the AI SDK's UI message stream as server-sent events. An HTTP response that
// carries it needs the header x-vercel-ai-ui-message-stream: v1.
//
// The stream is one assistant message, in which each run is a step. Text, reasoning and tool calls
// use the SDK's own part types. Every other Part, including a sub-agent's text and a check's
// output, is sent as a data part named "data-TYPE".
type UIStream struct {
	out     *bufio.Writer
	builder Builder
	runs    []*Message // the runs in progress
	last    *Message   // the run that ended most recently
	usage   record.Usage
	started bool

	verifyingRuns map[string]bool // by run ID

	// Failure, if set, is the message's error text. It overrides the outcome of the runs.
	Failure string
	// Succeeded overrides a failure of the last run, whose work a user may have accepted.
	Succeeded bool
}

type uiChunk struct {
	Type             string         `json:"type"`
	ID               string         `json:"id,omitempty"`
	MessageID        string         `json:"messageId,omitempty"`
	Delta            string         `json:"delta,omitempty"`
	ToolCallID       string         `json:"toolCallId,omitempty"`
	ToolName         string         `json:"toolName,omitempty"`
	Title            string         `json:"title,omitempty"`
	Input            record.RawJSON `json:"input,omitempty"`
	Output           *string        `json:"output,omitempty"`
	Dynamic          bool           `json:"dynamic,omitempty"`
	ProviderExecuted bool           `json:"providerExecuted,omitempty"` // so the client does not try to run it
	ErrorText        string         `json:"errorText,omitempty"`
	Data             any            `json:"data,omitempty"`
	Transient        bool           `json:"transient,omitempty"` // the client does not add it to the message
	FinishReason     string         `json:"finishReason,omitempty"`
	MessageMetadata  *uiMetadata    `json:"messageMetadata,omitempty"`
}

type uiPhase struct {
	Phase   record.Phase `json:"phase"`
	Command string       `json:"command,omitempty"`
}

type uiMetadata struct {
	Thread  string       `json:"thread,omitempty"`
	Run     string       `json:"run,omitempty"`
	Outcome string       `json:"outcome,omitempty"`
	Usage   record.Usage `json:"usage"`
}

// NewUIStream returns a stream that writes to w.
func NewUIStream(w io.Writer) *UIStream {
	return &UIStream{out: bufio.NewWriterSize(w, 64<<10), builder: Builder{Streaming: true}, verifyingRuns: map[string]bool{}}
}

func (u *UIStream) writeChunk(c uiChunk) { fmt.Fprintf(u.out, "data: %s\n\n", record.Marshal(&c)) }

// Add implements Renderer. It omits the user's messages, which the client already has.
func (u *UIStream) Add(line *record.Line) error {
	var start record.PhaseFields
	if line.Kind == record.KindRunStart && line.Decode(&start) == nil && isVerifyingPhase(start.GetPhase()) {
		u.verifyingRuns[strings.Clone(line.Run)] = true
	}
	changes, err := u.builder.Add(line)
	for _, c := range changes {
		if c.Message.Role == RoleAssistant {
			u.applyChange(c)
		}
	}
	return err
}

func (u *UIStream) applyChange(c Change) {
	m := c.Message
	switch c.Type {
	case MessageStarted:
		if !u.started {
			u.writeChunk(uiChunk{Type: "start", MessageID: m.ID})
		}
		if len(u.runs) == 0 { // steps cannot overlap, so concurrent runs share one step
			u.writeChunk(uiChunk{Type: "start-step"})
		}
		u.started = true
		u.runs = append(u.runs, m)
	case PhaseStarted:
		u.writeChunk(uiChunk{Type: "data-phase", ID: m.ID, Data: uiPhase{Phase: m.Phase, Command: m.FormatPhaseCommand()}})
	case MessageRetracted:
		event := &record.Event{Kind: record.KindRunRetracted, Run: m.ID, Message: c.Text}
		u.writeChunk(uiChunk{Type: "data-retracted", Data: event})
		u.endRun(m)
	case MessageEnded:
		u.usage = u.usage.Add(*cmp.Or(m.Usage, &record.Usage{}))
		u.endRun(m)
	default:
		if c.Part != nil {
			u.writePart(m.ID+"-"+strconv.Itoa(c.Part.Index), c)
		}
	}
}

func (u *UIStream) endRun(m *Message) {
	i := slices.Index(u.runs, m)
	if i < 0 {
		return
	}
	u.last = m
	delete(u.verifyingRuns, m.ID)
	u.runs = slices.Delete(u.runs, i, i+1)
	if len(u.runs) == 0 {
		u.writeChunk(uiChunk{Type: "finish-step"})
	}
}

func (u *UIStream) writePart(id string, c Change) {
	p := c.Part
	prose := p.Type == PartText || p.Type == PartReasoning
	switch {
	case p.Type == PartTool:
		u.writeToolPart(c)
	case p.Type == PartStderr:
		if c.Text != "" {
			u.writeChunk(uiChunk{Type: "data-stderr", Data: &Part{Index: p.Index, Type: p.Type, State: StateDone, Text: c.Text}})
		}
	case prose && p.Depth == 0 && !u.verifyingRuns[c.Message.ID]:
		if c.Replaced { // the protocol cannot retract text, so start a new block
			u.writeChunk(uiChunk{Type: p.Type + "-end", ID: id})
		}
		if c.Type == PartAdded || c.Replaced {
			u.writeChunk(uiChunk{Type: p.Type + "-start", ID: id})
		}
		if c.Text != "" {
			u.writeChunk(uiChunk{Type: p.Type + "-delta", ID: id, Delta: c.Text})
		}
		if p.State != StateOpen {
			u.writeChunk(uiChunk{Type: p.Type + "-end", ID: id})
		}
	case !prose || p.State != StateOpen:
		u.writeChunk(uiChunk{Type: "data-" + p.Type, ID: id, Data: p})
	}
}

func (u *UIStream) writeToolPart(c Change) {
	p := c.Part
	writeToolChunk := func(c uiChunk) {
		c.ToolCallID = cmp.Or(p.ToolCallID, "call")
		c.Dynamic = true
		c.ProviderExecuted = true
		u.writeChunk(c)
	}
	if c.Type == PartAdded {
		input := []byte(cmp.Or(p.InputJSON, "{}"))
		if !record.IsValidJSON(input) { // it was truncated
			input = record.Marshal(p.InputJSON)
		}
		name, target := c.Message.FormatToolCall(p)
		title := textutil.FormatOneLine(textutil.JoinNonEmpty(" ", name, target), 200)
		writeToolChunk(uiChunk{Type: "tool-input-available", ToolName: name, Title: title, Input: input})
	}
	switch p.State {
	case StateDone:
		writeToolChunk(uiChunk{Type: "tool-output-available", Output: &p.OutputJSON})
	case StateFailed:
		writeToolChunk(uiChunk{Type: "tool-output-error", ErrorText: cmp.Or(p.ErrorText, p.State)})
	}
}

// WriteWaitReason tells the client why no run is in progress.
func (u *UIStream) WriteWaitReason(why string) {
	u.writeChunk(uiChunk{Type: "data-waiting", Transient: true, Data: struct {
		Why string `json:"why"`
	}{why}})
}

// Flush writes the buffered chunks.
func (u *UIStream) Flush() error { return u.out.Flush() }

// Close ends the message with the outcome of its last run. An earlier failure is not reported,
// because that run may have been retried.
func (u *UIStream) Close() error {
	if !u.started {
		u.writeChunk(uiChunk{Type: "start"})
	}
	m := cmp.Or(u.last, &Message{})
	reason := "other"
	switch {
	case u.Failure != "":
		reason = "error"
		u.writeChunk(uiChunk{Type: "error", ErrorText: u.Failure})
	case u.Succeeded:
		m = &Message{ID: m.ID, Thread: m.Thread, Outcome: record.Succeeded}
		reason = "stop"
	case len(u.runs) > 0:
		m = u.runs[0]
		reason = "error"
		u.writeChunk(uiChunk{Type: "error", ErrorText: "the stream ended before the run did"})
	case m.Outcome == record.Succeeded:
		reason = "stop"
	case m.Outcome == record.Failed:
		reason = "error"
		u.writeChunk(uiChunk{Type: "error", ErrorText: cmp.Or(m.FormatFailure(), m.Outcome)})
	}
	metadata := &uiMetadata{Thread: m.Thread, Run: m.ID, Outcome: m.Outcome, Usage: u.usage}
	u.writeChunk(uiChunk{Type: "finish", FinishReason: reason, MessageMetadata: metadata})
	fmt.Fprint(u.out, "data: [DONE]\n\n")
	return u.Flush()
}
