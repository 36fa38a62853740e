package policy

// This file detects an agent that repeats the same tool calls with the same results.

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"convoy/lib/record"
)

const (
	defaultMaxRepeats = 20
	maxCycleLength    = 3
	maxTargetBytes    = 200 // in the description of a call
	// maxLoopCallDuration is the duration above which a call is waiting for something, which ends a sequence of repeats.
	maxLoopCallDuration = 10 * time.Second
)

const loopNudge = "You have repeated %s %d times with the same result. Repeating it again will not change the result, " +
	"and the run will be ended at %d repeats. Try a different approach, or say why you cannot finish. " +
	"If you are waiting for something, wait in a single call that takes more than %v."

// A LoopDetector examines the tool calls of one run. Each sub-agent's calls are a separate sequence.
type LoopDetector struct {
	maxRepeats int
	callCount  int
	openCalls  map[string]*observedCall // by tool call ID
	sequences  map[string]*callSequence // by parent tool call ID
}

type observedCall struct {
	id           string
	index        int // the number of calls that began before this one
	sequence     *callSequence
	startedAt    time.Time
	input        callInput
	result       callResult
	isWaiting    bool
	isOpaqueEdit bool // the runtime has reported which files it changes, but not how
}

type callInput struct{ toolName, target, arguments, diff string }

type callResult struct{ kind, text, diff string }

type callSequence struct {
	openCount int
	ended     []*observedCall // parallel calls that have ended, and are not counted yet
	recent    []*observedCall // the last maxCycleLength counted calls, latest first
	// matchCounts[i] is how many consecutive calls were identical to the call i+1 before them.
	matchCounts [maxCycleLength]int
	nudged      bool
}

// NewLoopDetector returns a detector for Settings.MaxRepeats.
func NewLoopDetector(maxRepeats int) *LoopDetector {
	return &LoopDetector{
		maxRepeats: cmp.Or(maxRepeats, defaultMaxRepeats),
		openCalls:  map[string]*observedCall{},
		sequences:  map[string]*callSequence{},
	}
}

// ObserveEvent returns a message to steer the agent with once the repeats reach half of the limit, and
// the run's failure when they reach the limit. It calls getTime only for the events of tool calls.
func (d *LoopDetector) ObserveEvent(event *record.Event, getTime func() time.Time) (nudge string, failure *record.Failure) {
	if d.maxRepeats < 0 {
		return "", nil
	}
	switch event.Kind {
	case record.KindToolInput:
		return d.countEndedCalls(d.beginCall(event, getTime()))
	case record.KindToolOutput, record.KindToolError:
		if sequence := d.endCall(event, getTime()); sequence != nil && sequence.openCount == 0 {
			return d.countEndedCalls(sequence)
		}
	}
	return "", nil
}

func (d *LoopDetector) beginCall(event *record.Event, now time.Time) *callSequence {
	sequence := d.sequences[event.ParentToolCallID]
	if sequence == nil {
		sequence = new(callSequence)
		d.sequences[event.ParentToolCallID] = sequence
	}
	input := callInput{event.ToolName, event.Target, event.InputJSON, event.Diff}
	if event.Action == record.ActionCommand && event.Target != "" {
		input.arguments = descriptionPattern().ReplaceAllString(input.arguments, "")
	}
	d.callCount++
	sequence.openCount++
	d.openCalls[event.ToolCallID] = &observedCall{
		id:           event.ToolCallID,
		index:        d.callCount,
		sequence:     sequence,
		startedAt:    now,
		input:        input,
		isOpaqueEdit: event.Action == record.ActionEdit && event.Diff == "" && hasOnlyPaths(event.InputJSON),
	}
	return sequence
}

// hasOnlyPaths reports whether the input of an edit is empty or a list of paths.
func hasOnlyPaths(inputJSON string) bool {
	return len(inputJSON) <= len("{}") || strings.HasPrefix(inputJSON, `{"paths":`) && strings.HasSuffix(inputJSON, "]}")
}

// endCall returns the sequence of the call that event ends, or nil if that call never began.
func (d *LoopDetector) endCall(event *record.Event, now time.Time) *callSequence {
	call := d.openCalls[event.ToolCallID]
	if call == nil {
		return nil
	}
	delete(d.openCalls, call.id)
	delete(d.sequences, call.id) // the sub-agent that the call started, if any
	call.result = callResult{event.Kind, event.OutputJSON + event.ErrorText, event.Diff}
	call.isWaiting = now.Sub(call.startedAt) > maxLoopCallDuration
	call.sequence.openCount--
	call.sequence.ended = append(call.sequence.ended, call)
	return call.sequence
}

// countEndedCalls counts calls in the order in which they began, because parallel calls end in any order.
func (d *LoopDetector) countEndedCalls(sequence *callSequence) (nudge string, failure *record.Failure) {
	calls := sequence.ended
	sequence.ended = nil
	slices.SortFunc(calls, func(a, b *observedCall) int { return a.index - b.index })
	for _, call := range calls {
		repeatCount, cycleLength := sequence.countCall(call)
		switch {
		case repeatCount >= d.maxRepeats:
			message := fmt.Sprintf("the agent repeated %s %d times with the same result (--max-repeats)",
				describeCycle(call, cycleLength), repeatCount)
			return "", &record.Failure{Class: record.ClassPermanent, Code: record.CodeLoop, Message: message}
		case repeatCount < max(2, d.maxRepeats/2):
			sequence.nudged = false
		case !sequence.nudged && sequence == d.sequences[""]: // a sub-agent cannot be steered
			sequence.nudged = true
			nudge = fmt.Sprintf(loopNudge, describeCycle(call, cycleLength), repeatCount, d.maxRepeats, maxLoopCallDuration)
		}
	}
	return nudge, nil
}

// countCall appends call to s, and returns the most repeated cycle that ends with it.
func (s *callSequence) countCall(call *observedCall) (repeatCount, cycleLength int) {
	if call.isWaiting {
		s.recent = nil
	}
	for i := range s.matchCounts {
		if i < len(s.recent) && call.isIdenticalTo(s.recent[i]) {
			s.matchCounts[i]++
		} else {
			s.matchCounts[i] = 0
		}
		if count := 1 + s.matchCounts[i]/(i+1); count > repeatCount {
			repeatCount, cycleLength = count, i+1
		}
	}
	if !call.isWaiting {
		s.recent = slices.Insert(s.recent[:min(len(s.recent), maxCycleLength-1)], 0, call)
	}
	return repeatCount, cycleLength
}

func (c *observedCall) isIdenticalTo(other *observedCall) bool {
	if c.isOpaqueEdit && c.result.kind == record.KindToolOutput && c.result.diff == "" {
		return false
	}
	return c.input == other.input && (c.result == other.result || c.normalizeResult() == other.normalizeResult())
}

// normalizeResult returns the result without the durations and IDs that runtimes add.
func (c *observedCall) normalizeResult() callResult {
	result := c.result
	if len(c.id) >= minDistinctIDBytes {
		result.text = strings.ReplaceAll(result.text, c.id, "")
	}
	for _, pattern := range runtimeMetadataPatterns() {
		result.text = pattern.ReplaceAllString(result.text, "")
	}
	if strings.HasPrefix(result.text, "{") {
		result.text = metadataFieldPattern().ReplaceAllString(result.text, "")
	}
	return result
}

// minDistinctIDBytes is the length from which a call's ID does not occur in its result by chance.
const minDistinctIDBytes = 8

// runtimeMetadataPatterns match what runtimes add to a result. Each begins with a literal, which makes the search fast.
var runtimeMetadataPatterns = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	for _, expression := range []string{
		`<usage>[^<]*</usage>`,
		`<system-reminder>(?s:.*?)</system-reminder>`,
		`agentId: \w+ \([^)]*\)`,
		`background with ID: \w+`,
		`/(?:tasks|tool-results|tool-output)/[\w-]+`,
		`ses_\w{20,}`,
		`Chunk ID: \w+`,
		`Wall time:? [\d.]+ seconds`,
		`Process Group PGID: \d+`,
	} {
		patterns = append(patterns, regexp.MustCompile(expression))
	}
	return patterns
})

// metadataFieldPattern matches the same in a result that the runtime reports as a JSON object.
var metadataFieldPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"(?:duration(?:Ms|_ms|_seconds)?|(?:localE|e)xecutionTime(?:Ms)?|call_id|process_id|shellId|agentId)": ?` +
		`(?:[\d.e-]+|"[^"]*"|\{[^{}]*\})`)
})

// descriptionPattern matches the model's comment on a command, which does not affect what runs.
var descriptionPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"description": ?"(?:[^"\\]|\\.)*"`)
})

// describeCycle describes a cycle of cycleLength calls that ends with call.
func describeCycle(call *observedCall, cycleLength int) string {
	name := call.input.toolName
	// A target is never shortened or reformatted, because redaction would not recognize the remains of a secret.
	if target := call.input.target; len(target) <= maxTargetBytes && !strings.Contains(target, "\n") {
		name = strings.TrimSpace(name + " " + target)
	}
	if cycleLength == 1 {
		return "the call `" + name + "`"
	}
	return fmt.Sprintf("a cycle of %d calls that ends with `%s`", cycleLength, name)
}
