package model

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A step is one [[verb@protocol: text]].
type step struct {
	verb, protocol, text string
	index                int // the position in the script
}

var (
	toolVerbs = []string{"read", "write", "edit", "run", "escalate", "ask", "call"}
	verbs     = append([]string{
		"say", "think", "find", "and", "until", "hold", "error", "drop", "limit", "used", "next", "start", "tokens",
	}, toolVerbs...)
	stepStartPattern = regexp.MustCompile(`\[\[([a-z]+)(?:@([a-z]+))?(?::|\]\])`)
	wordPattern      = regexp.MustCompile(`"(?:\\.|[^"\\])*"|\S+`)
)

func (s step) isKnown() bool { return slices.Contains(verbs, s.verb) }
func (s step) isCall() bool  { return slices.Contains(toolVerbs, s.verb) }

func (s step) newError(format string, args ...any) error {
	return fmt.Errorf("script step %q: %w", strings.TrimSpace(s.verb+" "+s.text), fmt.Errorf(format, args...))
}

// splitWords splits the step's text into words, and unquotes each word that is a Go string.
func (s step) splitWords() []string {
	words := wordPattern.FindAllString(s.text, -1)
	for i, w := range words {
		if unquoted, err := strconv.Unquote(w); err == nil && w[0] == '"' {
			words[i] = unquoted
		}
	}
	return words
}

// parseSteps separates the steps in text from the remaining prose.
func parseSteps(text string) (steps []step, prose string) {
	var remainingText strings.Builder
	offset := 0
	for {
		match := stepStartPattern.FindStringSubmatchIndex(text[offset:])
		if match == nil {
			return steps, remainingText.String() + text[offset:]
		}
		start := offset + match[0]
		end := start + measureBracketedText(text[start:])
		if end == start {
			return append(steps, step{verb: text[start:]}), remainingText.String() + text[offset:start]
		}
		name, body, _ := strings.Cut(text[start+2:end-2], ":")
		verb, protocol, _ := strings.Cut(name, "@")
		steps = append(steps, step{verb: verb, protocol: protocol, text: strings.TrimSpace(body)})
		remainingText.WriteString(text[offset:start])
		offset = end
	}
}

// measureBracketedText returns the length of the bracketed prefix of text, or 0 if its brackets do not close.
func measureBracketedText(text string) int {
	depth := 0
	for i, c := range text {
		switch c {
		case '[':
			depth++
		case ']':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

// A plannedReply holds the steps of one reply. If until is set, the reply repeats until its tool results match.
type plannedReply struct {
	steps []step
	until *regexp.Regexp
}

func (p plannedReply) hasToolCall() bool { return slices.ContainsFunc(p.steps, step.isCall) }

// groupSteps groups the steps that apply to protocol into turns, each of which is a list of replies.
func groupSteps(steps []step, protocol string) ([][]plannedReply, error) {
	turns := [][]plannedReply{{{}}}
	joined := false // the previous step was [[and]]
	for i, s := range steps {
		s.index = i
		turn := &turns[len(turns)-1]
		last := &(*turn)[len(*turn)-1]
		switch {
		case !s.isKnown():
			return nil, s.newError("no such step, or its brackets do not close")
		case s.protocol != "" && protocols[s.protocol] == nil:
			return nil, s.newError("no protocol is named %q", s.protocol)
		case s.protocol != "" && s.protocol != protocol:
		case s.verb == "next":
			turns = append(turns, []plannedReply{{}})
		case (s.verb == "and" || s.verb == "until") && !last.hasToolCall():
			return nil, s.newError("must follow a tool call")
		case s.verb == "and":
			joined = true
		case s.verb == "until":
			var err error
			last.until, err = regexp.Compile(s.text)
			if err != nil {
				return nil, s.newError("%w", err)
			}
		case last.hasToolCall() && !joined:
			*turn = append(*turn, plannedReply{steps: []step{s}})
		default:
			last.steps = append(last.steps, s)
			joined = false
		}
	}
	return turns, nil
}

// getNextSteps returns a key that identifies the conversation's script, and the steps of the next reply.
func (c *conversation) getNextSteps() (script string, steps []step, err error) {
	for i, m := range slices.Backward(c.messages) {
		if m.role != roleUser {
			continue
		}
		// Agents add bracketed text of their own to user messages, so a script needs at least one known step.
		if steps, _ := parseSteps(m.text); slices.ContainsFunc(steps, step.isKnown) {
			steps = trimStepsBeforeStart(steps)
			turns, err := groupSteps(steps, c.protocol)
			if err != nil {
				return "", nil, err
			}
			return fmt.Sprint(steps), selectReplySteps(turns, c.messages[i+1:]), nil
		}
	}
	return "", nil, nil
}

// trimStepsBeforeStart returns the steps after the last [[start]], or all steps if there is none.
func trimStepsBeforeStart(steps []step) []step {
	for i, s := range slices.Backward(steps) {
		if s.verb == "start" {
			return steps[i+1:]
		}
	}
	return steps
}

// selectReplySteps returns the steps of the next reply. It finds the position in turns by replaying
// laterMessages, the messages that follow the script.
func selectReplySteps(turns [][]plannedReply, laterMessages []message) []step {
	var turnIndex, replyIndex int
	turnEnded := false
	getCurrentReply := func() plannedReply {
		if turnIndex < len(turns) && replyIndex < len(turns[turnIndex]) {
			return turns[turnIndex][replyIndex]
		}
		return plannedReply{}
	}
	for i, m := range laterMessages {
		switch {
		case m.role == roleAssistant:
			until := getCurrentReply().until
			if until == nil || until.MatchString(joinToolResults(laterMessages[i+1:])) {
				replyIndex++
			}
			turnEnded = !m.hasToolCalls
		case m.role == roleUser && turnEnded:
			turnIndex++
			replyIndex = 0
			turnEnded = false
		}
	}
	return getCurrentReply().steps
}
