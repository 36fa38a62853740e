package web

// This file builds the transcript of a thread's page. It reads the log only after a given seq, so its cost
// does not depend on the length of the earlier history. An element's ID is derived from the event that
// created it, so it is the same in every stream.

import (
	"cmp"
	"context"
	"html/template"
	"slices"
	"strconv"

	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
	"convoy/lib/transcript"
)

// A page starts with the last initialEventCount events. Each "Show earlier" doubles the
// number of events, but adds at least minEarlierEventCount.
const (
	initialEventCount    = 100
	minEarlierEventCount = 500
)

// maxDisplayBytes limits each text, input and output, unless the URL has the parameter "whole".
const maxDisplayBytes = 8 << 10

// maxNestingDepth limits the nesting of sub-agents. The parts of deeper ones are shown with those of the main agent.
const maxNestingDepth = 8

// A transcriptView is the tree of messages and parts that the template "transcript" renders.
type transcriptView struct {
	AfterSeq           int64               // the view contains the events after this seq
	EarlierAfterSeq    int64               // the AfterSeq for "Show earlier"
	Messages           []*transcriptNode   // the roots of the tree
	LastContextMessage *transcript.Message // the last message that reported its context window usage

	db           *store.DB
	role         Role
	showFullText bool
	reader       *store.LogReader
	builder      transcript.Builder
	seenRunIDs   map[string]bool
	nodes        map[any]*transcriptNode // by *transcript.Message, *transcript.Part or toolCallKey
	dirtyNodes   []*transcriptNode       // changed since the last renderUpdates
	treeSent     bool                    // renderUpdates has returned the whole tree
}

type toolCallKey struct{ runID, toolCallID string }

// A transcriptNode is a message if Part is nil, and otherwise a part of Message.
type transcriptNode struct {
	ID               string // of its HTML element
	Message          *transcript.Message
	Part             *transcript.Part
	Children         []*transcriptNode // the parts of a message, or of a tool call's sub-agent
	RetractionReason string
	AwaitsApproval   bool // it is a tool call with an open approval request

	view     *transcriptView
	parentID string // the ID of the HTML element that contains it
	dirty    bool
}

// loadTranscriptView reads the events of thread that follow the seq in the parameter "after".
func loadTranscriptView(r *pageRequest, thread *store.Thread) (*transcriptView, error) {
	defaultAfterSeq := max(0, thread.Seq-initialEventCount)
	afterSeq := min(r.getIntegerParameter("after", defaultAfterSeq), thread.Seq)
	reader, err := r.db.NewLogReader(r.ctx, store.LogQuery{Thread: thread.ID, After: afterSeq})
	if err != nil {
		return nil, err
	}
	view := &transcriptView{
		AfterSeq:        afterSeq,
		EarlierAfterSeq: max(0, afterSeq-max(minEarlierEventCount, thread.Seq-afterSeq)),
		db:              r.db,
		role:            r.role,
		showFullText:    r.query.Has("whole"),
		reader:          reader,
		seenRunIDs:      map[string]bool{"": true},
		nodes:           map[any]*transcriptNode{},
	}
	return view, view.readNewEvents(r.ctx)
}

// readNewEvents adds the events that were logged since the previous call.
func (v *transcriptView) readNewEvents(ctx context.Context) error {
	return v.reader.Read(ctx, func(entry *store.LogEntry) error {
		if !v.seenRunIDs[entry.Run] && entry.Kind != record.KindRunStart && v.AfterSeq > 0 {
			// The run started before AfterSeq, but its run-start determines how its events are shown.
			start, err := v.db.GetRunStart(ctx, entry.Run)
			if err != nil {
				return err
			}
			if start != nil {
				if !start.Checking { // a check's prompt is the command in its heading
					start.Prompt = ""
				}
				v.addEvent(&store.LogEntry{Kind: start.Kind, JSON: record.Marshal(start)})
			}
		}
		v.seenRunIDs[entry.Run] = true
		v.addEvent(entry)
		return nil
	})
}

// addEvent applies entry to the tree, and marks the nodes that it changes as dirty.
func (v *transcriptView) addEvent(entry *store.LogEntry) {
	line := record.Line{JSON: redactEvent(v.role, entry)}
	line.Kind = entry.Kind
	changes, _ := v.builder.Add(&line) // a malformed event is skipped
	for i, change := range changes {
		message, part := change.Message, change.Part
		if message.Role == transcript.RoleUser && entry.Kind != record.KindUserMessage {
			continue // a run's copy of a prompt that has its own user-message event
		}
		node := v.getOrAddMessageNode(message)
		if change.Type == transcript.PartAdded {
			v.addPartNode(node, part, "p-"+strconv.FormatInt(entry.Seq, 10)+"-"+strconv.Itoa(i))
		}
		switch {
		case part != nil:
			node = v.nodes[part]
		case change.Type == transcript.MessageRetracted:
			node.RetractionReason = change.Text
		case message.UsedTokens > 0:
			v.LastContextMessage = message
		}
		v.markDirty(node)
		if part != nil && part.Type == transcript.PartApproval {
			if toolCall := v.nodes[toolCallKey{message.ID, part.ToolCallID}]; toolCall != nil {
				toolCall.AwaitsApproval = part.State == transcript.StateOpen
				v.markDirty(toolCall)
			}
		}
	}
}

func (v *transcriptView) getOrAddMessageNode(message *transcript.Message) *transcriptNode {
	node := v.nodes[message]
	if node == nil {
		node = &transcriptNode{ID: "m-" + message.ID, Message: message, view: v, parentID: "chat"}
		v.nodes[message] = node
		v.Messages = append(v.Messages, node)
	}
	return node
}

// addPartNode adds part under messageNode, or under the tool call that started its sub-agent.
func (v *transcriptView) addPartNode(messageNode *transcriptNode, part *transcript.Part, elementID string) {
	message := messageNode.Message
	parent := messageNode
	if part.Depth > 0 && part.Depth <= maxNestingDepth {
		parent = cmp.Or(v.nodes[toolCallKey{message.ID, part.ParentToolCallID}], messageNode)
	}
	node := &transcriptNode{
		ID:       elementID,
		Message:  parent.Message,
		Part:     part,
		view:     v,
		parentID: parent.ID + "-parts",
	}
	v.nodes[part] = node
	parent.Children = append(parent.Children, node)
	if part.Type == transcript.PartTool {
		v.nodes[toolCallKey{message.ID, part.ToolCallID}] = node
	}
}

func (v *transcriptView) markDirty(node *transcriptNode) {
	if !node.dirty {
		node.dirty = true
		v.dirtyNodes = append(v.dirtyNodes, node)
	}
}

// renderUpdates reads new events. The first call returns the whole transcript, and later calls the changed nodes.
func (v *transcriptView) renderUpdates(ctx context.Context) ([]htmlFragment, error) {
	if err := v.readNewEvents(ctx); err != nil {
		return nil, err
	}
	changedNodes := v.dirtyNodes
	v.dirtyNodes = nil
	for _, node := range changedNodes {
		node.dirty = false
	}
	if !v.treeSent {
		html, err := renderTemplate("thread", "transcript", v)
		v.treeSent = true
		return []htmlFragment{{HTML: html}}, err
	}
	var fragments []htmlFragment
	for _, node := range changedNodes {
		html, err := renderTemplate("thread", "node", node)
		if err != nil {
			return nil, err
		}
		fragments = append(fragments, htmlFragment{ParentID: node.parentID, HTML: html})
	}
	return fragments, nil
}

// OmitsChildren reports whether n is rendered without its children, which the page receives as separate fragments.
func (n *transcriptNode) OmitsChildren() bool { return n.view.treeSent }

// IsAutoApproved reports whether n is an approval request that a rule or the mode allowed. Those are hidden.
func (n *transcriptNode) IsAutoApproved() bool {
	part := n.Part
	return part.Type == transcript.PartApproval && part.IsAllowed() && (part.By == record.ByRule || part.By == record.ByMode)
}

// IsTruncated reports whether any of texts is too long to be shown in full.
func (n *transcriptNode) IsTruncated(texts ...string) bool {
	return !n.view.showFullText && slices.ContainsFunc(texts, func(text string) bool { return len(text) > maxDisplayBytes })
}

// TruncateEnd returns the part of text that is shown, from its start.
func (n *transcriptNode) TruncateEnd(text string) string {
	if n.IsTruncated(text) {
		return textutil.TruncateUTF8(text, maxDisplayBytes) + "…"
	}
	return text
}

// FormatOutput returns the part of a program's output that is shown, from its end.
func (n *transcriptNode) FormatOutput(output string) string {
	if n.IsTruncated(output) {
		output = truncateStart(output, maxDisplayBytes)
	}
	return applyCarriageReturns(output)
}

// RenderMarkdown returns the text of n.Part as HTML. Of a long text, it returns the end.
func (n *transcriptNode) RenderMarkdown() template.HTML {
	text := n.Part.Text
	if n.IsTruncated(text) {
		text = truncateMarkdownStart(text, maxDisplayBytes)
	}
	return renderMarkdown(text)
}

type toolCallSummary struct{ Name, Target, Icon string }

// SummarizeToolCall returns the heading of n, which must be a tool call.
func (n *transcriptNode) SummarizeToolCall() toolCallSummary {
	name, target := n.Message.FormatToolCall(n.Part)
	icon := record.ActionOther
	switch n.Part.Action {
	case record.ActionRead, record.ActionEdit, record.ActionCommand, record.ActionSearch, record.ActionFetch, record.ActionAgent:
		icon = n.Part.Action
	}
	return toolCallSummary{Name: name, Target: target, Icon: icon}
}
