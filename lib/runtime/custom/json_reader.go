package custom

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"

	"convoy/lib/config"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// maxContentDepth is the number of levels of nested objects that are searched for text.
const maxContentDepth = 3

// objectStartPattern matches the start of a JSON object or of an array of objects. It
// distinguishes JSON from log messages.
var objectStartPattern = regexp.MustCompile(`\A\[?\s*\{\s*("|\z)`)

// A jsonReader parses the output of a CLI that has output = "json" or "jsonl".
type jsonReader struct {
	turn           *adapter.Turn
	bufferedOutput []byte // with output = "json", all output so far; Close parses it
	hasValidJSON   bool   // part of the output was a non-empty JSON object
	hasInvalidJSON bool   // part of the output could not be parsed
	textTail       []byte // the end of the concatenation of all emitted text
	answer         string // the value of the answer field, if the CLI has one
	hasEmptyAnswer bool   // an answer field was present but empty
	errorMessage   string // the last error, unless progress has followed it
}

func newJSONReader(turn *adapter.Turn) adapter.Reader { return &jsonReader{turn: turn} }

func (r *jsonReader) Read(stream string, line []byte) {
	switch {
	case stream != record.Stdout:
	case r.turn.Start.Output != config.OutputJSON:
		r.parseValue(line)
	case len(r.bufferedOutput) <= adapter.MaxParseBytes:
		r.bufferedOutput = append(r.bufferedOutput, line...)
		r.bufferedOutput = append(r.bufferedOutput, '\n')
	}
}

func (r *jsonReader) Close(exit adapter.Exit) {
	if len(r.bufferedOutput) > adapter.MaxParseBytes {
		r.turn.EmitUnknown(adapter.ReasonTooLong, "", r.bufferedOutput)
	} else {
		r.parseBufferedOutput()
	}
	r.turn.EndBlocks(wasKilled(exit))
	isMissingJSON := !r.hasValidJSON && (r.hasInvalidJSON || r.turn.Start.Output == config.OutputJSON)
	if isMissingJSON && exit.Code != nil && *exit.Code == 0 {
		r.turn.Fail(record.ClassPermanent, "the output is not the JSON, of up to 32 MiB, that the runtime's definition specifies")
		return
	}
	setResult(r.turn, exit, cmp.Or(r.answer, string(r.textTail)), r.errorMessage)
}

// parseBufferedOutput parses each JSON value in the output, and the log lines around them.
// A malformed value extends to the end of the output, so that the objects nested in it are
// not mistaken for answers. If nothing has text or an error, the last value is the answer.
func (r *jsonReader) parseBufferedOutput() {
	var lastValue []byte
	remaining := r.bufferedOutput
	for len(remaining) > 0 {
		segment, _, _ := bytes.Cut(remaining, []byte("\n"))
		if objectStartPattern.Match(remaining) {
			segment = remaining
			var value record.RawJSON // Only a Decoder reports reliably where a value ends.
			if record.NewDecoder(bytes.NewReader(remaining)).Decode(&value) == nil {
				segment = value
				lastValue = value
			}
		}
		r.parseValue(segment)
		remaining = bytes.TrimSpace(remaining[len(segment):])
	}
	if lastValue != nil && !r.hasEmptyAnswer && len(r.textTail) == 0 && r.errorMessage == "" {
		r.emitText(string(lastValue), false)
	}
}

// parseValue parses an object or an array of objects.
func (r *jsonReader) parseValue(data []byte) {
	objects := make([]jsonObject, 1)
	var destination any = &objects[0]
	if data[0] == '[' {
		destination = &objects
	}
	if record.Unmarshal(data, destination) != nil {
		r.hasInvalidJSON = true
		if objectStartPattern.Match(data) {
			r.errorMessage = cmp.Or(r.errorMessage, "its JSON is malformed or truncated")
		}
		r.turn.EmitUnknown(adapter.ReasonParseError, "", data)
		return
	}
	for _, object := range objects {
		if len(object) > 0 {
			r.hasValidJSON = true
		}
		r.handleObject(object)
	}
}

func (r *jsonReader) handleObject(object jsonObject) {
	r.turn.SetSessionID(object.getString(r.turn.Start.SessionIDFields...))
	r.updateUsage(object)
	for _, denial := range getField[[]jsonObject](object, "permission_denials") {
		r.turn.RecordDenial(record.Denial{ToolCallID: denial.getString("tool_use_id"), ToolName: denial.getString("tool_name")})
	}
	if message := object.getErrorMessage(); message != "" {
		// The CLI may recover, so the error fails the run only if no progress follows.
		r.errorMessage = message
		r.turn.EmitNotice(adapter.CodeRetry, message)
		return
	}
	if strings.HasSuffix(object.getString("type"), ".completed") {
		r.errorMessage = ""
	}
	for _, name := range []string{"result", "response", "text"} {
		if string(object[name]) == `""` {
			r.hasEmptyAnswer = true
		}
	}
	if answer := object.getString("result", "response"); answer != "" && object.isFromAgent() {
		r.answer = answer
		r.errorMessage = ""
		if !bytes.HasSuffix(r.textTail, []byte(answer)) {
			r.emitText(answer, false)
		}
		return
	}
	r.emitContent(object, maxContentDepth)
}

// emitContent emits the text of object and of the objects nested in it, up to depth levels.
func (r *jsonReader) emitContent(object jsonObject, depth int) {
	if len(object) == 0 || depth == 0 || !object.isFromAgent() {
		return
	}
	text := object.getString("text", "content")
	if object.getString("type") == "reasoning" {
		r.turn.Emit(record.KindReasoning, record.Event{Text: text})
	} else if text != "" {
		r.errorMessage = ""
		r.emitText(text, getField[bool](object, "delta"))
	}
	for _, child := range getField[[]jsonObject](object, "content") {
		r.emitContent(child, depth-1)
	}
	for _, name := range []string{"message", "item", "part"} {
		r.emitContent(getField[jsonObject](object, name), depth-1)
	}
}

func (r *jsonReader) emitText(text string, isDelta bool) {
	if isDelta {
		r.turn.Emit(record.KindTextDelta, record.Event{Text: text})
	} else {
		r.turn.EndBlocks(false)
		r.turn.Emit(record.KindText, record.Event{Text: text})
		if len(r.textTail) > 0 {
			r.textTail = append(r.textTail, '\n')
		}
	}
	r.textTail = append(r.textTail, text...)
	if len(r.textTail) > 4*adapter.MaxTextBytes {
		// More than MaxTextBytes is retained, so that the Turn marks the answer as truncated.
		r.textTail = bytes.Clone(r.textTail[len(r.textTail)-2*adapter.MaxTextBytes:])
	}
}

// updateUsage replaces the run's usage with the one in object, if any. The last usage that
// the CLI reports is taken to cover the whole run.
func (r *jsonReader) updateUsage(object jsonObject) {
	usage := getField[jsonObject](object, "usage")
	if len(usage) == 0 {
		return
	}
	getCount := func(name string) int64 { return max(0, getField[int64](usage, name)) }
	inputTokens := cmp.Or(getCount("input_tokens"), getCount("prompt_tokens"))
	cacheReadTokens := getCount("cache_read_input_tokens")
	r.turn.Usage = record.Usage{
		InputTokens:       inputTokens + cacheReadTokens + getCount("cache_creation_input_tokens"),
		CachedInputTokens: cmp.Or(cacheReadTokens, getCount("cached_input_tokens")),
		OutputTokens:      cmp.Or(getCount("output_tokens"), getCount("completion_tokens")),
		CostUSD:           max(0, getField[float64](object, "total_cost_usd")),
	}
}
