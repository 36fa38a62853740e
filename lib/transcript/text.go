package transcript

import (
	"bufio"
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// A TextRenderer prints events as readable text as they arrive. It strips control characters, so
// text from an agent or a user cannot control the terminal.
//
// A single active run streams word by word, under a heading that names its thread. While several
// runs are active, each prints only complete lines, prefixed with its label.
type TextRenderer struct {
	lineWriter
	builder     Builder
	active      map[string]*messageRenderState
	heading     string              // the label of the current heading
	lastMessage *messageRenderState // the message that printed the last line
	lastKind    string              // the kind of the last line
	labelWidth  int                 // the width of the widest label so far
}

const (
	// lineKindEnd is the kind of the lines that report how a run ended.
	lineKindEnd = "end"
	// lineKindPhase is the kind of a phase's heading.
	lineKindPhase = "phase"
	// noHeading differs from every label, so the next run that prints alone gets a heading.
	noHeading = "\n"
)

// A messageRenderState holds the state of a message that is being printed.
type messageRenderState struct {
	*Message
	label          string
	buffers        map[*Part]*textBuffer
	queuedCalls    []*Part // tool calls that are queued behind a running one
	plan           []record.PlanStep
	printedDenials map[string]bool // the IDs of the tool calls whose denial has been printed
}

// NewTextRenderer returns a TextRenderer that writes to w.
func NewTextRenderer(w io.Writer, style Style) *TextRenderer {
	return &TextRenderer{
		lineWriter: lineWriter{Style: style, out: bufio.NewWriterSize(w, 64<<10), blank: true},
		builder:    Builder{Streaming: true},
		active:     map[string]*messageRenderState{},
	}
}

// Add implements Renderer. It fails only if line is malformed.
func (t *TextRenderer) Add(line *record.Line) error {
	changes, err := t.builder.Add(line)
	for _, c := range changes {
		t.renderChange(c)
	}
	return err
}

// Flush writes the buffered output, which may end in an unfinished line.
func (t *TextRenderer) Flush() error { return t.out.Flush() }

// Close prints the buffered text and tool calls of unfinished runs, ends the line and flushes. Add
// may be called afterwards, so Close can also precede an interactive prompt.
func (t *TextRenderer) Close() error {
	for _, id := range slices.Sorted(maps.Keys(t.active)) {
		s := t.active[id]
		for _, p := range slices.SortedFunc(maps.Keys(s.buffers), compareByIndex) {
			t.flushText(s, p, s.buffers[p], true)
		}
		t.flushToolCalls(s, true)
	}
	t.endOpenLine()
	return t.Flush()
}

func newMessageRenderState(m *Message) *messageRenderState {
	idSuffix := textutil.TailUTF8(strings.TrimSuffix(m.ID, promptSuffix), 6)
	label := cmp.Or(textutil.FormatOneLine(m.Thread, 32), "run "+textutil.FormatOneLine(idSuffix, 6))
	return &messageRenderState{Message: m, label: label, buffers: map[*Part]*textBuffer{}, printedDenials: map[string]bool{}}
}

func (t *TextRenderer) renderChange(c Change) {
	m := c.Message
	s := t.active[m.ID]
	if s == nil {
		s = newMessageRenderState(m)
		t.active[m.ID] = s
	}
	switch {
	case c.Part != nil:
		t.renderPart(s, c)
	case c.Type == PhaseStarted:
		t.printLines(s, lineKindPhase, 0, bold, "▸ ", textutil.JoinNonEmpty(": ", string(m.Phase), m.FormatPhaseCommand()))
	case c.Type == MessageEnded && m.Role == RoleAssistant:
		t.renderRunEnd(s)
	case c.Type == MessageRetracted:
		t.flushToolCalls(s, true)
		t.printLines(s, lineKindEnd, 0, yellow, "↻ ", textutil.JoinNonEmpty(": ", "withdrawn for a retry", c.Text))
	}
	isLateAnswer := c.Part != nil && c.Part.Durable && m.Outcome != ""
	if c.Type == MessageEnded || c.Type == MessageRetracted || isLateAnswer {
		delete(t.active, m.ID)
	}
}

// isInterleaved reports whether several messages are being printed at once.
func (t *TextRenderer) isInterleaved() bool { return len(t.active) > 1 }

// beginLine starts a line of s, with any label, heading or blank line that it needs. kind is a part
// type, RoleUser or lineKindEnd, and depth is the nesting level of sub-agents.
func (t *TextRenderer) beginLine(s *messageRenderState, kind string, depth int) {
	t.endOpenLine()
	switch {
	case t.isInterleaved() && !t.isSteeringMessage(s):
		if t.heading != noHeading {
			t.ensureBlankLine()
		}
		t.heading = noHeading
		t.printLabel(s)
	case s.label != t.heading && (t.heading != "" || s.Thread != ""):
		t.ensureBlankLine()
		t.writeStyled(bold, "── "+s.label+" ──")
		t.endLine()
		t.heading = s.label
	case depth == 0 && needsBlankLine(t.lastKind, kind, t.lastMessage != s):
		t.ensureBlankLine()
		fallthrough
	default:
		t.heading = s.label
	}
	t.lastMessage = s
	t.lastKind = kind
	if depth > 0 {
		t.lastKind = PartTool // a sub-agent's output is part of its tool call
	}
	t.writeMeasured(plain, formatIndent(depth))
}

// isSteeringMessage reports whether s is a user's message to the only active run.
func (t *TextRenderer) isSteeringMessage(s *messageRenderState) bool {
	if s.Role != RoleUser || len(t.active) > 2 {
		return false
	}
	for _, other := range t.active {
		if other.label != s.label {
			return false
		}
	}
	return true
}

func (t *TextRenderer) printLabel(s *messageRenderState) {
	colors := [...]string{"36", "35", "34", "33", "32"}
	sum := 0
	for _, r := range s.label {
		sum += int(r)
	}
	t.writeMeasured(colors[sum%len(colors)], s.label)
	t.labelWidth = max(t.labelWidth, t.column)
	t.writeMeasured(dim, strings.Repeat(" ", t.labelWidth-t.column)+" │ ")
}

// needsBlankLine reports whether a blank line separates lines of the kinds previous and next. Prose
// is separated from other lines, which follow each other directly.
func needsBlankLine(previous, next string, newMessage bool) bool {
	isProse := func(kind string) bool { return kind == RoleUser || kind == PartText || kind == PartReasoning }
	switch {
	case newMessage:
		return next != lineKindEnd || previous != lineKindEnd
	case previous == next, previous == lineKindPhase, previous == PartStderr && next == PartText, previous == PartText && next == PartStderr:
		return false
	}
	return isProse(previous) || isProse(next) || next == lineKindEnd
}

// printLines prints each line of text. The first line starts with prefix and the others are
// indented, except in a user's message, where every line has the prefix.
func (t *TextRenderer) printLines(s *messageRenderState, kind string, depth int, color, prefix, text string) {
	for line := range strings.SplitSeq(strings.Trim(textutil.StripControlCharacters(text), "\n"), "\n") {
		t.beginLine(s, kind, depth)
		t.writeStyled(color, strings.TrimRight(prefix+line, " "))
		t.endLine()
		if kind != RoleUser {
			prefix = "  "
		}
	}
}

func (t *TextRenderer) renderPart(s *messageRenderState, c Change) {
	p := c.Part
	switch {
	case p.Type == PartFile:
		t.printLines(s, RoleUser, 0, dim, "> ", "attached: "+textutil.FormatOneLine(p.Name, 200))
	case s.Role == RoleUser:
		t.printLines(s, RoleUser, 0, bold, "> ", p.Text)
	case p.Type == PartTool:
		t.renderToolChange(s, c)
	case p.Type == PartApproval:
		t.renderApproval(s, c)
	case p.Type == PartPlan:
		t.renderPlan(s, p)
	case p.Type == PartWarning:
		t.printLines(s, p.Type, p.Depth, yellow, "! ", p.Text)
	case p.Type == PartNotice:
		t.printLines(s, p.Type, p.Depth, dim, "· ", textutil.FormatOneLine(p.Text, 500))
	default:
		t.renderText(s, c)
	}
}

// renderPlan prints all steps of a new plan, and later only the steps that change.
func (t *TextRenderer) renderPlan(s *messageRenderState, p *Part) {
	same := slices.EqualFunc(s.plan, p.Steps, func(a, b record.PlanStep) bool { return a.Text == b.Text })
	for i, step := range p.Steps {
		if same && step == s.plan[i] {
			continue
		}
		color, mark := plain, "[ ] "
		switch step.Status {
		case "completed":
			color, mark = dim, "[x] "
		case "in-progress":
			color, mark = cyan, "[>] "
		}
		t.printLines(s, PartPlan, p.Depth, color, mark, textutil.FormatOneLine(step.Text, 300))
	}
	s.plan = p.Steps
}

func (t *TextRenderer) renderRunEnd(s *messageRenderState) {
	t.flushToolCalls(s, true)
	for _, d := range s.Denials {
		if !s.printedDenials[d.ToolCallID] {
			t.printLines(s, lineKindEnd, 0, yellow, "! ", s.FormatDenial(d))
		}
	}
	color, mark := yellow, "■ "
	switch s.Outcome {
	case record.Succeeded:
		color, mark = green, "✓ "
	case record.Failed:
		color, mark = red, "✗ "
	}
	t.beginLine(s, lineKindEnd, 0)
	t.writeStyled(color, mark+textutil.FormatOneLine(textutil.JoinNonEmpty(": ", s.Outcome, s.branchNote, s.FormatFailure()), 2000))
	t.writeStyled(dim, wrapNonEmpty(" · ", s.FormatTotals(), ""))
	t.endLine()
}
