package transcript

// This file renders tool calls and approval requests for TextRenderer.

import (
	"slices"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// maxQueuedCalls limits the tool calls that are queued behind a running one.
const maxQueuedCalls = 32

// renderToolChange prints one line for each tool call. The line starts when the call does, and the
// result is appended later, so parallel calls are queued. A call needs a second line only if other
// output interrupts it, such as its sub-agent's or a request.
func (t *TextRenderer) renderToolChange(s *messageRenderState, c Change) {
	p := c.Part
	switch {
	case c.Type == PartAdded:
		if p.Depth > 0 {
			t.printParentCall(s, p.ParentToolCallID)
		}
		s.queuedCalls = append(s.queuedCalls, p)
	case p.State == StateOpen:
		return
	case t.lineOwner == p:
		t.printToolResult(p)
	case !slices.Contains(s.queuedCalls, p):
		s.queuedCalls = slices.Insert(s.queuedCalls, 0, p)
	}
	t.flushToolCalls(s, len(s.queuedCalls) > maxQueuedCalls)
}

// printParentCall ensures that the tool call id is printed before the output of its sub-agent.
func (t *TextRenderer) printParentCall(s *messageRenderState, id string) {
	if i := slices.IndexFunc(s.queuedCalls, func(p *Part) bool { return p.ToolCallID == id }); i >= 0 {
		t.printToolCall(s, s.queuedCalls[i])
		s.queuedCalls = slices.Delete(s.queuedCalls, i, i+1)
	}
	if t.hasOpenToolLine() && t.lineOwner.ToolCallID == id {
		t.endOpenLine()
	}
}

// hasOpenToolLine reports whether the unfinished line shows a tool call.
func (t *TextRenderer) hasOpenToolLine() bool {
	return t.lineOwner != nil && t.lineOwner.Type == PartTool
}

// flushToolCalls prints the queued tool calls that are ready, or all of them if force is true.
func (t *TextRenderer) flushToolCalls(s *messageRenderState, force bool) {
	s.queuedCalls = slices.DeleteFunc(s.queuedCalls, func(p *Part) bool {
		wait := t.hasOpenToolLine()
		if t.isInterleaved() {
			wait = p.State == StateOpen
		}
		if force || !wait {
			t.printToolCall(s, p)
		}
		return force || !wait
	})
}

func (t *TextRenderer) printToolCall(s *messageRenderState, p *Part) {
	name, target := s.FormatToolCall(p)
	t.beginLine(s, PartTool, p.Depth)
	t.writeMeasured(cyan, "● ")
	t.writeMeasured(bold, textutil.FormatOneLine(name, 60))
	t.writeMeasured(plain, wrapNonEmpty(" ", t.truncateToWidth(textutil.FormatOneLine(target, 200), t.Width/4), ""))
	t.lineOwner = p
	if p.State != StateOpen {
		t.printToolResult(p)
	} else if p.Action == record.ActionAgent {
		t.endOpenLine() // the sub-agent's output follows, and must not be queued behind this line
	}
}

func (t *TextRenderer) printToolResult(p *Part) {
	color, mark := dim, " → "
	if p.State == StateFailed {
		color, mark = red, " ✗ "
	}
	t.writeStyled(color, t.truncateToWidth(mark+textutil.FormatOneLine(p.FormatResult(), 120), 0))
	t.endLine()
}

// renderApproval prints an open request in full, because the user decides based on this output.
func (t *TextRenderer) renderApproval(s *messageRenderState, c Change) {
	p := c.Part
	if p.State != StateOpen && !p.IsAllowed() && p.ToolCallID != "" && len(s.printedDenials) < maxEndedRuns {
		s.printedDenials[p.ToolCallID] = true
	}
	decision := p.FormatDecision()
	color := yellow
	if p.IsAllowed() {
		color = dim
	}
	switch {
	case p.State == StateOpen:
		t.printLines(s, PartTool, p.Depth, yellow, "? ", s.FormatRequest(p))
		t.printLines(s, PartTool, p.Depth, bold, "  ", p.formatAnswerCommand())
	case c.Type == PartAdded && p.Ask == record.RequestTool && t.hasOpenToolLine() && t.lineOwner.ToolCallID == p.ToolCallID:
		t.writeMeasured(color, " ("+textutil.FormatOneLine(decision, 200)+")")
	default:
		request := textutil.FormatOneLine(s.FormatRequest(p), 120)
		t.printLines(s, PartTool, p.Depth, color, "? ", request+" → "+textutil.FormatOneLine(decision, 500))
	}
}
