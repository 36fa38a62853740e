package opencode

// This file parses OpenCode's events. There is no result event: a turn ends as soon as the prompted
// session is idle and its newest reply is complete, which can happen in either order.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/textutil"
)

type reader struct {
	turn *adapter.Turn

	mainSession    string            // the prompted session
	parentCalls    map[string]string // the tool call that started each sub-agent, by session ID
	hasDriver      bool              // Convoy sent the prompt, so only Convoy may reply to requests
	externalGrant  *record.Failure   // set if another client granted a request
	scheduledRetry *record.Failure   // the retry that OpenCode has scheduled, until the driver clears it

	newestCreatedAt float64 // when the newest prompt or reply was created

	busy, idle  bool         // both are false between a prompt and its first status
	reply       *objectInfo  // the newest assistant message
	replyError  *serverError // the error since that message began, if any
	callDenied  bool         // a tool call of that message was denied
	needsPrompt bool         // a denial stopped the turn, so the driver must send another prompt

	summaries  map[string]bool   // messages that hold a compaction's summary
	openParts  map[string]string // the event kind of each part that is streaming
	endedParts map[string]bool   // the parts that have been handled, to skip duplicates
	toolCalls  map[callKey]*toolCall
	callIDs    map[string]bool
	requests   []*pendingRequest // the requests that the server is waiting on

	undelivered []promptEcho // the prompts that no model call has included yet
	delivered   []string     // the steering messages that a model call has included, until the driver confirms them
}

// A promptEcho is the server's copy of a prompt. steerID is empty unless it is a steering message.
type promptEcho struct{ messageID, steerID string }

func newReader(turn *adapter.Turn) *reader {
	return &reader{
		turn:        turn,
		mainSession: turn.Start.SessionID,
		parentCalls: map[string]string{},
		summaries:   map[string]bool{},
		openParts:   map[string]string{},
		endedParts:  map[string]bool{},
		toolCalls:   map[callKey]*toolCall{},
		callIDs:     map[string]bool{},
	}
}

// listeningPrefix starts the only line that the server process prints to stdout.
const listeningPrefix = "opencode server listening on "

func (r *reader) Read(stream string, line []byte) {
	if stream == record.Stdin {
		r.handleRecordedRequest(line)
		return
	}
	var outer event
	err := record.Unmarshal(line, &outer)
	e := cmp.Or(outer.Payload, &outer)
	switch {
	case isIgnoredEvent(e.Type), err != nil && strings.HasPrefix(string(line), listeningPrefix):
		r.turn.Idle = true
	case err != nil:
		r.turn.EmitUnknown(adapter.ReasonParseError, e.Type, line)
	default:
		var known bool
		if e.SessionID != "" {
			known = r.handleRunEvent(e)
		} else {
			known = r.handleServerEvent(e.Type, &e.Properties)
		}
		if !known {
			r.turn.EmitUnknown(adapter.ReasonUnknownType, e.Type, line)
		}
	}
	if r.externalGrant != nil {
		r.turn.Result = &adapter.Result{Outcome: record.Failed, Error: r.externalGrant}
	}
}

// isIgnoredEvent reports whether events of type kind are irrelevant to a turn.
func isIgnoredEvent(kind string) bool {
	switch kind {
	case "session.updated", "session.diff", "session.idle", "session.deleted", "message.removed", "message.part.removed":
		return true
	}
	switch namespace, _, _ := strings.Cut(kind, "."); namespace {
	case "server", "plugin", "catalog", "reference", "integration", "file", "sync", "project",
		"lsp", "mcp", "vcs", "installation", "models-dev", "tui", "pty", "command", "global":
		return true
	}
	return false
}

// handleServerEvent handles an event of type kind, and reports whether that type is known.
func (r *reader) handleServerEvent(kind string, p *properties) bool {
	switch {
	case kind == "session.created" && p.Info != nil:
		if p.Info.ParentID != "" {
			r.parentCalls[p.SessionID] = cmp.Or(r.parentCalls[p.SessionID], p.SessionID)
		} else if !r.hasDriver && !r.busy {
			r.setMainSession(p.SessionID)
		}
	case kind == "message.updated" && p.Info != nil:
		r.handleMessage(p.SessionID, p.Info)
	case kind == "message.part.updated" && p.Part != nil:
		return r.handlePart(p.SessionID, p.Part)
	case kind == "message.part.delta":
		if kind := r.openParts[p.PartID]; kind != "" {
			r.emitEvent(p.SessionID, kind, record.Event{Text: p.Delta})
		}
	case kind == "session.status":
		r.handleStatus(p)
	case kind == "session.error":
		r.handleSessionError(p.SessionID, cmp.Or(p.Error, &serverError{}))
	case kind == "session.compacted":
		r.turn.Compacting = false
		r.emitEvent(p.SessionID, record.KindContextCompaction, record.Event{Message: "the conversation was summarised"})
	case kind == "todo.updated":
		var steps []record.PlanStep
		for _, todo := range p.Todos {
			if todo.Status != "cancelled" {
				steps = append(steps, record.PlanStep{Text: todo.Content, Status: strings.ReplaceAll(todo.Status, "_", "-")})
			}
		}
		r.emitEvent(p.SessionID, record.KindPlanProgress, record.Event{Steps: steps})
	case kind == "permission.asked", kind == "question.asked":
		r.handleRequest(p, kind == "question.asked")
	case kind == "permission.replied", kind == "question.replied":
		r.handleReply(p, cmp.Or(p.Reply, replyOnce))
	case kind == "question.rejected":
		r.handleReply(p, replyReject)
	default:
		return false
	}
	return true
}

func (r *reader) setMainSession(session string) {
	r.mainSession = session
	r.turn.SetSessionID(session)
}

// isMainSession reports whether session is the prompted one. If the stream was joined after it
// began, the first session that is not a sub-agent's becomes the main session.
func (r *reader) isMainSession(session string) bool {
	if r.mainSession == "" && r.parentCalls[session] == "" {
		r.setMainSession(session)
	}
	return session == r.mainSession
}

// getParentCallID returns the tool call that started session, or "" for the main session.
func (r *reader) getParentCallID(session string) string {
	if r.isMainSession(session) {
		return ""
	}
	return cmp.Or(r.parentCalls[session], session)
}

func (r *reader) emitEvent(session, kind string, e record.Event) {
	e.ParentToolCallID = r.getParentCallID(session)
	r.turn.Emit(kind, e)
}

// beginTurn resets the state for a new turn, unless a turn is in progress.
func (r *reader) beginTurn() {
	if r.busy {
		return
	}
	r.turn.Close()
	r.turn.Result = nil
	r.reply = nil
	r.replyError = nil
	r.idle = false
	r.needsPrompt = false
	clear(r.openParts)
	clear(r.endedParts)
	clear(r.summaries)
	if !r.hasDriver { // bare output may hold any number of turns
		clear(r.parentCalls)
		clear(r.toolCalls)
		clear(r.callIDs)
	}
}

func (r *reader) handleMessage(session string, m *objectInfo) {
	if m.Role != "assistant" {
		if r.isMainSession(session) {
			r.newestCreatedAt = max(r.newestCreatedAt, m.Time.Created)
		}
		return
	}
	if string(m.Summary) == "true" {
		r.summaries[m.ID] = true
	}
	switch {
	case !r.isMainSession(session):
		return
	case r.reply != nil && r.reply.ID == m.ID:
	case m.Time.Completed != 0 && (!r.busy || r.newestCreatedAt == 0 || m.Time.Created <= r.newestCreatedAt):
		// This is a late update of an earlier reply. The creation time has to decide that,
		// because a new reply can also be complete when it is first seen.
		return
	default:
		r.replyError = nil
		r.callDenied = false
		r.newestCreatedAt = m.Time.Created
		r.markDelivered(m.ParentID)
	}
	r.reply = m
	r.setResultIfDone()
}

// markDelivered records that a model call included the prompts up to and including messageID.
func (r *reader) markDelivered(messageID string) {
	deliveredCount := slices.IndexFunc(r.undelivered, func(e promptEcho) bool { return e.messageID == messageID }) + 1
	for _, e := range r.undelivered[:deliveredCount] {
		if e.steerID != "" {
			r.delivered = append(r.delivered, e.steerID)
		}
	}
	r.undelivered = r.undelivered[deliveredCount:]
}

// handlePart reports whether the type of p is known.
func (r *reader) handlePart(session string, p *part) bool {
	switch p.Type {
	case "text", "reasoning":
		r.handleTextPart(session, p)
	case "tool":
		r.handleToolPart(session, p)
	case "step-finish":
		r.recordTokenUsage(session, p)
	case "compaction":
		r.turn.Compacting = true
	case "step-start", "patch", "snapshot", "file", "agent", "subtask", "retry":
	default:
		return false
	}
	return true
}

func (r *reader) handleTextPart(session string, p *part) {
	switch {
	case p.Time == nil || p.Synthetic:
		if !r.isMainSession(session) {
			return
		}
		if p.Metadata.MessageID == "" && !p.Synthetic {
			r.beginTurn()
		}
		if p.Metadata.MessageID != "" || len(r.undelivered) > 0 {
			r.undelivered = append(r.undelivered, promptEcho{p.MessageID, p.Metadata.MessageID})
		}
	case r.summaries[p.MessageID] || r.endedParts[p.ID]:
	case p.Time.End == 0:
		r.openParts[p.ID] = p.Type + "-delta"
	default:
		delete(r.openParts, p.ID)
		r.endedParts[p.ID] = true
		// An error arrives before the last update of the text that it interrupted.
		r.emitEvent(session, p.Type, record.Event{Text: p.Text, Partial: r.replyError != nil})
	}
}

// recordTokenUsage adds the usage of one model call to the run.
func (r *reader) recordTokenUsage(session string, p *part) {
	if r.endedParts[p.ID] {
		return
	}
	r.endedParts[p.ID] = true
	t := p.Tokens
	usage := record.Usage{
		InputTokens:       t.Input + t.Cache.Read + t.Cache.Write,
		CachedInputTokens: t.Cache.Read,
		OutputTokens:      t.Output + t.Reasoning,
		CostUSD:           p.Cost,
	}
	r.turn.Usage = r.turn.Usage.Add(usage)
	if r.isMainSession(session) && !r.summaries[p.MessageID] && usage.TotalTokens() > 0 {
		r.turn.Emit(record.KindContextWindow, record.Event{UsedTokens: usage.TotalTokens()})
	}
}

func (r *reader) handleStatus(p *properties) {
	isMain := r.isMainSession(p.SessionID)
	switch {
	case p.Status.Type == "retry":
		if isMain {
			r.turn.EndBlocks(true) // the text starts again in a new part
		}
		r.scheduledRetry = &record.Failure{
			Class:   record.ClassQuota,
			Message: textutil.FormatOneLine(p.Status.Message, 2000),
			RetryAt: record.Time(min(p.Status.Next, 1<<46)),
		}
		r.turn.EmitNotice(adapter.CodeRetry, fmt.Sprintf("%s (attempt %d)", p.Status.Message, p.Status.Attempt))
	case p.Status.Type == "idle":
		r.withdrawRequests(p.SessionID)
		if isMain {
			r.busy = false
			r.idle = true
			r.turn.Compacting = false
			r.setResultIfDone()
		}
	case isMain && !r.busy:
		r.beginTurn()
		r.busy = true
	default:
		r.turn.Idle = true // each retry repeats the status "busy", which is not progress
	}
}

func (r *reader) Close(adapter.Exit) {}
