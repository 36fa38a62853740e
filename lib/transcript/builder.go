package transcript

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"convoy/lib/record"
)

// maxEndedRuns is the number of ended runs that a streaming Builder tracks, so that it can
// distinguish their late events from the start of a new run.
const maxEndedRuns = 1024

// promptSuffix is appended to a run's ID to identify a prompt that is known only from run-start.
const promptSuffix = ".prompt"

// A Builder builds messages from records, one record at a time. The stream may
// begin and end anywhere, and may interleave threads and runs. The zero value
// keeps every message.
type Builder struct {
	// Streaming keeps only the open parts: messages have no Parts, and Messages returns none.
	// Memory use is then independent of a thread's length.
	Streaming bool

	messages        []*Message
	runs            map[string]*Message
	endedRuns       []string                  // the IDs of ended runs, oldest first
	hasUserMessages map[string]bool           // threads whose prompts come as user-message records
	durableRequests map[string]durableRequest // durable requests that are open, by id
	changes         []Change
}

// Messages returns the messages that were not retracted, in the order in which they began.
func (c *Builder) Messages() []*Message {
	return slices.DeleteFunc(slices.Clone(c.messages), func(m *Message) bool { return m.Retracted })
}

// Add applies line and returns the resulting changes, which are valid until the next call. Raw
// output and records of unknown kinds change nothing.
func (c *Builder) Add(line *record.Line) ([]Change, error) {
	if c.runs == nil {
		c.runs = map[string]*Message{}
		c.hasUserMessages = map[string]bool{}
		c.durableRequests = map[string]durableRequest{}
	}
	c.changes = c.changes[:0]
	var err error
	switch line.Kind {
	case record.KindRunStart:
		err = decodeAndHandle(line, c.handleRunStart)
	case record.KindRunEnd:
		err = c.decodeRunEnd(line)
	case record.KindUserMessage:
		err = decodeAndHandle(line, func(e *record.Event) {
			c.hasUserMessages[strings.Clone(e.Thread)] = true
			c.addUserMessage(e.Head, e.Message, e.Text, e.Files)
		})
	case record.KindRunRetracted:
		err = decodeAndHandle(line, c.handleRetraction)
	case record.KindStep:
		err = decodeAndHandle(line, c.handleStep)
	default:
		if handle := getEventHandler(line.Kind); handle != nil {
			err = decodeAndHandle(line, func(e *record.Event) {
				if c.resolveDurableRequest(e) {
					return
				}
				if m := c.getRunMessage(e.Head); !m.ended || e.Type == record.RequestChanges { // that request follows its run-end
					handle(c, m, e)
				}
			})
		}
	}
	return c.changes, err
}

func (c *Builder) decodeRunEnd(line *record.Line) error {
	var end record.RunEnd
	if err := line.Decode(&end); err != nil {
		return err
	}
	if end.Outcome == "" {
		return line.Errorf("this run-end has no outcome").Hintf("put convoy-normalize after convoy-spawn")
	}
	c.handleRunEnd(&end)
	return nil
}

// decodeAndHandle decodes line as a T and, if that succeeds, passes it to handle.
func decodeAndHandle[T any](line *record.Line, handle func(*T)) error {
	var v T
	err := line.Decode(&v)
	if err == nil {
		handle(&v)
	}
	return err
}

func (c *Builder) startMessage(m *Message) {
	m.Parts = []*Part{}
	if !c.Streaming {
		c.messages = append(c.messages, m)
	}
	c.changes = append(c.changes, Change{Type: MessageStarted, Message: m})
}

// getRunMessage returns the message for head.Run, and starts one if none exists.
func (c *Builder) getRunMessage(head record.Head) *Message {
	m := c.runs[head.Run]
	if m == nil {
		m = &Message{
			ID:        strings.Clone(head.Run),
			Role:      RoleAssistant,
			Thread:    strings.Clone(head.Thread),
			At:        head.At,
			openParts: map[partKey]*Part{},
		}
		c.runs[m.ID] = m
		c.startMessage(m)
	}
	return m
}

func (c *Builder) addUserMessage(head record.Head, id, text string, files []record.File) {
	m := &Message{ID: id, Role: RoleUser, Thread: head.Thread, At: head.At}
	c.startMessage(m)
	c.addPart(m, &Part{Type: PartText, State: StateDone, Text: text})
	for _, file := range files {
		c.addPart(m, &Part{Type: PartFile, State: StateDone, Name: file.Name, MediaType: file.MediaType})
	}
	c.changes = append(c.changes, Change{Type: MessageEnded, Message: m})
}

func (c *Builder) handleRunStart(start *record.RunStart) {
	// Step records bypass the pipeline, so they may have started the message already.
	known := c.runs[start.Run]
	if known != nil && (known.ended || known.Runtime != "") {
		return
	}
	prompt := cmp.Or(start.Prompt, strings.Join(start.Command, " "))
	if prompt != "" && !c.hasUserMessages[start.Thread] && known == nil && !runsPhaseCommand(start) {
		c.addUserMessage(start.Head, start.Run+promptSuffix, prompt, nil)
	}
	m := c.getRunMessage(start.Head)
	m.Script = start.Script
	m.Runtime = strings.Clone(start.Runtime)
	m.Model = strings.Clone(start.Model)
	m.Cwd = strings.Clone(start.Cwd)
	c.beginPhase(m, start)
}

func (c *Builder) addPart(m *Message, p *Part) {
	p.Index = m.partCount
	m.partCount++
	if p.ParentToolCallID != "" {
		p.Depth = 1
		if parent := m.openParts[partKey{PartTool, p.ParentToolCallID}]; parent != nil {
			p.Depth += parent.Depth
		}
	}
	if !c.Streaming {
		m.Parts = append(m.Parts, p)
	}
	c.changes = append(c.changes, Change{Type: PartAdded, Message: m, Part: p, Text: p.Text})
}

func (c *Builder) recordUpdate(m *Message, p *Part, text string) {
	c.changes = append(c.changes, Change{Type: PartUpdated, Message: m, Part: p, Text: text})
}

func (c *Builder) handleRunEnd(end *record.RunEnd) {
	m := c.getRunMessage(end.Head)
	if m.Outcome != "" {
		return
	}
	if !m.hasText && end.Outcome == record.Succeeded && end.Text != "" {
		c.addPart(m, &Part{Type: PartText, State: StateDone, Text: end.Text, Truncated: end.Truncated})
	}
	c.closeOpenParts(m)
	m.Thread = cmp.Or(m.Thread, end.Thread)
	m.Outcome = end.Outcome
	m.Why = end.Why
	m.Text = end.Text
	m.Truncated = end.Truncated
	m.DurationMs = end.DurationMs
	m.Usage = end.Usage
	m.Denials = end.Denials
	m.Error = end.Error
	m.branchNote = end.DescribeEmptyBranch()
	c.changes = append(c.changes, Change{Type: MessageEnded, Message: m})
	if c.Streaming {
		// Keep a minimal copy, so that the answer can be garbage collected.
		c.runs[m.ID] = &Message{
			ID:      m.ID,
			Role:    RoleAssistant,
			Thread:  strings.Clone(m.Thread),
			Outcome: strings.Clone(m.Outcome),
			ended:   true,
		}
	}
}

func (c *Builder) handleRetraction(e *record.Event) {
	m := c.getRunMessage(e.Head)
	c.closeOpenParts(m)
	maps.DeleteFunc(c.durableRequests, func(_ string, a durableRequest) bool { return a.message.ID == m.ID })
	m.Retracted = true
	c.changes = append(c.changes, Change{Type: MessageRetracted, Message: m, Text: e.Message})
}

// closeOpenParts closes the parts that a run left open. convoy-normalize normally does that, but
// the store ends a run whose worker died.
func (c *Builder) closeOpenParts(m *Message) {
	if m.ended {
		return
	}
	for _, p := range slices.SortedFunc(maps.Values(m.openParts), compareByIndex) {
		switch p.Type {
		case PartPlan:
			continue
		case PartText, PartReasoning:
			p.State = StatePartial
		case PartTool:
			p.State = StateFailed
			p.Text = ""
			p.ErrorText = "the run ended before this call did"
		case PartApproval:
			p.State = StateDone
			p.Verdict = record.Verdict{Decision: record.DecisionDeny, By: record.ByRunEnd}
		default:
			p.State = StateDone
		}
		c.recordUpdate(m, p, "")
	}
	m.openParts = nil
	m.ended = true
	if c.Streaming {
		c.endedRuns = append(c.endedRuns, m.ID)
		if len(c.endedRuns) > maxEndedRuns {
			delete(c.runs, c.endedRuns[0])
			c.endedRuns = c.endedRuns[1:]
		}
	}
}
