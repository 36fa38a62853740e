package transcript

// This file applies each kind of event to the message of its run.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// splitBlockBytes is the length above which a text block is assumed to be one piece of a longer
// text, which convoy-normalize split at its maximum block size.
const splitBlockBytes = 512 << 10

// getEventHandler returns the method that applies events of kind, or nil if there is none.
func getEventHandler(kind string) func(*Builder, *Message, *record.Event) {
	switch kind {
	case record.KindTextDelta, record.KindReasoningDelta:
		return (*Builder).handleDelta
	case record.KindText, record.KindReasoning:
		return (*Builder).handleBlock
	case record.KindToolInput, record.KindToolOutput, record.KindToolError, record.KindToolProgress:
		return (*Builder).handleToolEvent
	case record.KindApprovalRequest, record.KindApprovalResolved:
		return (*Builder).handleApproval
	case record.KindPlanProgress:
		return (*Builder).handlePlan
	case record.KindContextWindow:
		return (*Builder).handleContextWindow
	case record.KindRuntimeNotice, record.KindWarning, record.KindContextCompaction, record.KindUsageLimit, record.KindUnknown:
		return (*Builder).handleNotice
	}
	return nil
}

func (c *Builder) handleDelta(m *Message, e *record.Event) {
	c.appendToOpenPart(m, partKey{strings.TrimSuffix(e.Kind, "-delta"), e.ParentToolCallID}, e.Text)
}

// appendToOpenPart appends text to the open part k, which it creates if necessary. It returns the
// part, or nil if text is empty and no such part is open.
func (c *Builder) appendToOpenPart(m *Message, k partKey, text string) *Part {
	p := m.openParts[k]
	switch {
	case text == "":
	case p != nil:
		p.appendText(text)
		c.recordUpdate(m, p, text)
	default:
		p = &Part{Type: k.kind, State: StateOpen, ParentToolCallID: k.id}
		if k == (partKey{kind: PartText}) {
			p.Continues = m.lastBlockFull
			m.hasText = true
		}
		p.appendText(text)
		m.openParts[k] = p
		c.addPart(m, p)
	}
	return p
}

// handleBlock applies a complete block of text or reasoning, which replaces its deltas.
func (c *Builder) handleBlock(m *Message, e *record.Event) {
	k := partKey{e.Kind, e.ParentToolCallID}
	p := m.openParts[k]
	if p != nil {
		fullText := cmp.Or(e.Text, p.Text)
		change := Change{Type: PartUpdated, Message: m, Part: p}
		// If the stream began in the middle of the block, the deltas are only a suffix of it.
		if rest, ok := strings.CutPrefix(fullText, p.Text); ok {
			change.Text = rest
		} else if !strings.Contains(fullText, strings.TrimSpace(p.Text)) {
			change.Text = fullText
			change.Replaced = true
		}
		p.Text = fullText
		c.changes = append(c.changes, change)
	} else {
		p = c.appendToOpenPart(m, k, e.Text)
		if p == nil {
			return
		}
	}
	delete(m.openParts, k)
	p.text.Reset()
	p.State = StateDone
	p.Truncated = e.Truncated
	if e.Partial {
		p.State = StatePartial
	}
	if k == (partKey{kind: PartText}) {
		m.lastBlockFull = len(p.Text) > splitBlockBytes && !p.Truncated
	}
}

func newToolPart(kind string, e *record.Event) *Part {
	return &Part{
		Type:             kind,
		State:            StateOpen,
		ParentToolCallID: e.ParentToolCallID,
		ToolCallID:       e.ToolCallID,
		ToolName:         e.ToolName,
		Action:           e.Action,
		Target:           e.Target,
		Targets:          e.Targets,
		InputJSON:        e.InputJSON,
	}
}

func (c *Builder) handleToolEvent(m *Message, e *record.Event) {
	k := partKey{PartTool, e.ToolCallID}
	p := m.openParts[k]
	switch {
	case p == nil && e.Kind == record.KindToolProgress, p != nil && e.Kind == record.KindToolInput:
		return
	case p == nil:
		p = newToolPart(PartTool, e)
		m.openParts[k] = p
		m.lastBlockFull = false
		c.addPart(m, p)
	default:
		c.recordUpdate(m, p, "")
	}
	p.Text = e.Text
	p.Diff = cmp.Or(e.Diff, p.Diff)
	p.Truncated = p.Truncated || e.Truncated
	switch e.Kind {
	case record.KindToolOutput:
		p.State = StateDone
		p.OutputJSON = e.OutputJSON
		delete(m.openParts, k)
	case record.KindToolError:
		p.State = StateFailed
		p.ErrorText = e.ErrorText
		delete(m.openParts, k)
	}
}

func (c *Builder) handleApproval(m *Message, e *record.Event) {
	k := partKey{PartApproval, e.ApprovalID}
	p := m.openParts[k]
	switch {
	case p == nil && e.Kind == record.KindApprovalRequest:
		p = newToolPart(PartApproval, e)
		p.ApprovalID = e.ApprovalID
		p.Ask = cmp.Or(e.Type, record.RequestTool)
		p.Text = e.Text
		if e.Type == record.RequestChanges {
			p.Text = e.DescribeRequest() + "\n" + e.Text
		}
		p.Diff = e.Diff
		p.Questions = e.Questions
		p.Durable = e.Durable
		if len(p.Questions) == 0 && e.Question != "" {
			p.Questions = []record.Question{{Question: e.Question, Options: e.Options}}
		}
		if !p.Durable {
			m.openParts[k] = p
		} else if e.Decision == "" {
			c.durableRequests[e.ApprovalID] = durableRequest{m, p}
		}
		c.addPart(m, p)
	case p != nil && e.Kind == record.KindApprovalResolved:
		p.Reason = e.Text
		c.recordUpdate(m, p, "")
	default:
		return
	}
	if e.Decision != "" {
		p.State = StateDone
		p.Verdict = e.Verdict
		delete(m.openParts, k)
	}
}

// handlePlan keeps one part for each agent's plan, and updates it in place.
func (c *Builder) handlePlan(m *Message, e *record.Event) {
	k := partKey{PartPlan, e.ParentToolCallID}
	if p := m.openParts[k]; p == nil {
		m.openParts[k] = &Part{Type: PartPlan, State: StateDone, ParentToolCallID: k.id, Steps: e.Steps}
		c.addPart(m, m.openParts[k])
	} else if !slices.Equal(p.Steps, e.Steps) {
		p.Steps = e.Steps
		c.recordUpdate(m, p, "")
	}
}

func (c *Builder) handleContextWindow(m *Message, e *record.Event) {
	if e.ParentToolCallID == "" {
		m.UsedTokens = e.UsedTokens
		m.MaxTokens = cmp.Or(e.MaxTokens, m.MaxTokens)
		c.recordUpdate(m, nil, "")
	}
}

// usageWarningThreshold is the lowest utilization of a usage limit that is shown as a warning.
const usageWarningThreshold = 0.8

func (c *Builder) handleNotice(m *Message, e *record.Event) {
	p := &Part{
		Type:             PartNotice,
		State:            StateDone,
		ParentToolCallID: e.ParentToolCallID,
		Code:             cmp.Or(e.Code, e.Kind),
		Text:             cmp.Or(e.Message, e.Code),
	}
	switch e.Kind {
	case record.KindWarning:
		p.Type = PartWarning
	case record.KindContextCompaction:
		p.Text = cmp.Or(e.Message, "context compacted")
	case record.KindUnknown:
		p.Text = textutil.JoinNonEmpty(": ", "unrecognised output", textutil.FormatOneLine(cmp.Or(e.RawType, e.RawData), 200))
	case record.KindUsageLimit:
		if e.Utilization < usageWarningThreshold {
			return
		}
		p.Type = PartWarning
		p.Text = fmt.Sprintf("%.0f%% of the usage limit is spent", 100*e.Utilization)
		if e.ResetsAt != 0 {
			p.Text += "; it resets " + formatTimestamp(e.ResetsAt)
		}
	case record.KindRuntimeNotice:
		if e.Code == record.Stderr {
			c.appendStderr(m, e.Message)
			return
		}
	}
	c.addPart(m, p)
}

// appendStderr collects a script's stderr, which arrives in chunks of any size, in one part.
func (c *Builder) appendStderr(m *Message, text string) {
	p := c.appendToOpenPart(m, partKey{kind: PartStderr}, text)
	if p != nil && c.Streaming {
		p.text.Reset() // no complete block will follow, so the text is not needed for comparison
	}
}
