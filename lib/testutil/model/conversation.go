package model

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"convoy/lib/record"
)

// A conversation is the protocol-independent form of a request.
type conversation struct {
	protocol, model string
	stream          bool
	messages        []message
	imageCount      int
	tools           map[string]string // the namespace of each offered tool, by name
}

type message struct {
	role, text   string
	hasToolCalls bool // only for roleAssistant
}

const (
	roleSystem    = "system"
	roleUser      = "user"
	roleAssistant = "assistant"
	roleTool      = "tool"
)

// content is the content of a message. All three protocols encode it as a string or as a list of parts.
type content []contentPart

type contentPart struct {
	Type    string         `json:"type"`
	Text    string         `json:"text"`
	Content record.RawJSON `json:"content"` // set for a tool result
}

func (c *content) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '"' {
		*c = content{{}}
		return record.Unmarshal(data, &(*c)[0].Text)
	}
	return record.Unmarshal(data, (*[]contentPart)(c))
}

// addMessage appends a message. Consecutive assistant messages are merged into one reply. The parts
// of other messages stay separate, because agents merge prompts that had no reply between them.
func (c *conversation) addMessage(role string, parts content, hasToolCalls bool) {
	if role == roleAssistant {
		if n := len(c.messages); n == 0 || c.messages[n-1].role != roleAssistant {
			c.messages = append(c.messages, message{role: roleAssistant})
		}
		last := &c.messages[len(c.messages)-1]
		hasToolUsePart := slices.ContainsFunc(parts, func(p contentPart) bool { return p.Type == "tool_use" })
		last.hasToolCalls = last.hasToolCalls || hasToolCalls || hasToolUsePart
		return
	}
	for _, p := range parts {
		switch {
		case strings.Contains(p.Type, "image"):
			c.imageCount++
		case p.Type == "tool_result":
			var inner content
			_ = record.Unmarshal(p.Content, &inner) // The content may be absent.
			c.addMessage(roleTool, inner, false)
		default:
			c.messages = append(c.messages, message{role: role, text: p.Text})
		}
	}
}

func (c *conversation) hasTool(tool string) bool {
	_, ok := c.tools[tool]
	return ok
}

// joinToolResults joins the tool results that precede the first reply in messages.
func joinToolResults(messages []message) string {
	var texts []string
	for _, m := range messages {
		if m.role == roleAssistant {
			break
		}
		if m.role == roleTool {
			texts = append(texts, m.text)
		}
	}
	return strings.Join(texts, "\n")
}

// expandPlaceholders replaces the placeholders in the text of a say or think step.
func (c *conversation) expandPlaceholders(text string) string {
	replyCount := 0
	latestResults := ""
	for i, m := range c.messages {
		if m.role == roleAssistant {
			replyCount++
		}
		if m.hasToolCalls {
			latestResults = joinToolResults(c.messages[i+1:])
		}
	}
	return strings.NewReplacer(
		"{replies}", strconv.Itoa(replyCount),
		"{images}", strconv.Itoa(c.imageCount),
		"{result}", latestResults,
		"{model}", c.model,
	).Replace(text)
}

// findNewestMatch returns the submatches of pattern in the newest message that matches it.
// It ignores the steps in user messages.
func (c *conversation) findNewestMatch(pattern *regexp.Regexp) []string {
	for _, m := range slices.Backward(c.messages) {
		if m.role == roleUser {
			_, m.text = parseSteps(m.text)
		}
		if match := pattern.FindStringSubmatch(m.text); match != nil {
			return match
		}
	}
	return nil
}

var (
	compactionPattern     = regexp.MustCompile(`(?i)create a detailed summary of|context checkpoint compaction`)
	titleOrSummaryPattern = regexp.MustCompile(`(?i)\btitle\b|\bsummar`)
)

// isAuxiliaryRequest reports whether the agent requests a title or a summary, instead of the next reply.
func (c *conversation) isAuxiliaryRequest() bool {
	if len(c.tools) == 0 && c.findNewestMatch(titleOrSummaryPattern) != nil {
		return true
	}
	for _, m := range slices.Backward(c.messages) {
		if m.role != roleSystem {
			return m.role == roleUser && compactionPattern.MatchString(m.text)
		}
	}
	return false
}
