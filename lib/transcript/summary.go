package transcript

import (
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// Size limits of a summary, in bytes.
const (
	maxSummaryBytes = 16 << 10
	maxEntryBytes   = 4 << 10 // for one prompt or block of text
)

// A Summary describes a thread's history to a new session of an agent. It holds the first prompt
// and as many of the newest entries as fit. The zero value is ready to use.
type Summary struct {
	builder     Builder
	firstPrompt string
	entries     []summaryEntry
	size        int
	skipped     bool
	reviewRuns  map[string]bool // their output is not part of the author's history
}

type summaryEntry struct {
	run           string // empty for a user's message
	text          string
	isAgentOutput bool // the entry is the agent's text, tool call or request
}

// Add applies the next record of the thread's log.
func (s *Summary) Add(line *record.Line) error {
	s.builder.Streaming = true
	var start record.PhaseFields
	if line.Kind == record.KindRunStart && line.Decode(&start) == nil && start.Phase == record.PhaseReview {
		if s.reviewRuns == nil {
			s.reviewRuns = map[string]bool{}
		}
		s.reviewRuns[strings.Clone(line.Run)] = true
	}
	changes, err := s.builder.Add(line)
	for _, c := range changes {
		s.applyChange(c)
	}
	return err
}

func (s *Summary) applyChange(c Change) {
	m, p := c.Message, c.Part
	switch {
	case s.reviewRuns[m.ID]:
	case c.Type == MessageRetracted:
		s.entries = slices.DeleteFunc(s.entries, func(e summaryEntry) bool {
			if e.run == m.ID {
				s.size -= len(e.text)
			}
			return e.run == m.ID
		})
	case c.Type == MessageEnded && m.Role == RoleAssistant && m.Outcome != record.Succeeded && !m.Retracted:
		outcome := textutil.FormatOneLine(textutil.JoinNonEmpty(": ", m.Outcome, m.FormatFailure()), 300)
		s.appendEntry(summaryEntry{run: m.ID, text: "[The run ended: " + outcome + "]\n"})
	case p == nil || p.State == StateOpen || p.Depth > 0:
	case p.Type == PartFile:
		s.appendEntry(summaryEntry{text: "[Attached: " + textutil.FormatOneLine(p.Name, 200) + "]\n"})
	case m.Role == RoleUser && s.firstPrompt == "":
		s.firstPrompt = "User: " + truncateMiddle(p.Text) + "\n"
	case m.Role == RoleUser:
		s.appendEntry(summaryEntry{text: "\nUser: " + truncateMiddle(p.Text) + "\n"})
	case p.Type == PartText:
		s.appendEntry(summaryEntry{run: m.ID, text: "Assistant: " + truncateMiddle(p.Text) + "\n", isAgentOutput: true})
	case p.Type == PartTool:
		name, target := m.FormatToolCall(p)
		call := textutil.FormatOneLine(textutil.JoinNonEmpty(" ", name, target), 200)
		result := textutil.FormatOneLine(p.FormatResult(), 160)
		if p.State == StateFailed {
			result = "failed: " + result
		}
		s.appendEntry(summaryEntry{run: m.ID, text: "[" + call + " -> " + result + "]\n", isAgentOutput: true})
	case p.Type == PartApproval && p.By == record.ByUser:
		request := textutil.FormatOneLine(m.FormatRequest(p), 300)
		decision := textutil.FormatOneLine(p.FormatDecision(), 500)
		s.appendEntry(summaryEntry{run: m.ID, text: "[Asked: " + request + " -> " + decision + "]\n", isAgentOutput: true})
	}
}

// appendEntry retains up to 64 times maxSummaryBytes, because a retraction can remove the newest
// entries and make room for older ones.
func (s *Summary) appendEntry(e summaryEntry) {
	s.entries = append(s.entries, e)
	s.size += len(e.text)
	for s.size > 64*maxSummaryBytes {
		s.size -= len(s.entries[0].text)
		s.entries = s.entries[1:]
		s.skipped = true
	}
}

// truncateMiddle keeps the start and the end of a text that is longer than maxEntryBytes.
func truncateMiddle(text string) string {
	if len(text) > maxEntryBytes {
		text = textutil.TruncateUTF8(text, maxEntryBytes/2) + " […] " + textutil.TailUTF8(text, maxEntryBytes/2)
	}
	return strings.TrimSpace(textutil.StripControlCharacters(text))
}

// String returns the summary, or "" if no run has produced output. It omits the messages after the
// last run, because the new session receives those as its prompt.
func (s *Summary) String() string {
	if !slices.ContainsFunc(s.entries, func(e summaryEntry) bool { return e.isAgentOutput }) {
		return ""
	}
	const omissionNotice = "[Earlier turns are left out.]\n"
	var texts []string
	remainingBytes := maxSummaryBytes - len(s.firstPrompt) - len(omissionNotice)
	skipped := s.skipped
	for _, e := range slices.Backward(s.entries) {
		if e.run == "" && texts == nil {
			continue
		}
		remainingBytes -= len(e.text)
		if remainingBytes < 0 {
			skipped = true
			break
		}
		texts = append(texts, e.text)
	}
	if skipped {
		texts = append(texts, omissionNotice)
	}
	slices.Reverse(texts)
	return s.firstPrompt + strings.Join(texts, "")
}
