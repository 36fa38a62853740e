package normalize

// This file detects the input format, and converts input that did not pass through spawn
// (bare output and chunks) to the records that spawn would have printed.

import (
	"bytes"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/runtime"
	"convoy/lib/runtime/adapter"
	"convoy/lib/textutil"
)

// selectHandler returns the handler for the format that line indicates, or nil if it needs
// more lines. If mustDecide is true, it falls back to Options.Runtime or to unknownRuntime,
// and returns nil only if the input ended after nothing but blank lines.
func (n *normalizer) selectHandler(line []byte, mustDecide, isBlankInput bool) lineHandler {
	if parsed, err := record.Parse(line); err == nil && (parsed.Run != "" || n.Runtime == nil) {
		return n.handleRecordLine
	}
	definition := n.Runtime
	if _, isChunk := parseChunk(line); isChunk {
		if definition == nil {
			defaultDefinition, _ := runtime.Find(runtime.Default, nil)
			definition = &defaultDefinition
		}
		return n.newChunkHandler(n.beginBareRun(definition))
	}
	if definition == nil {
		if detected := runtime.DetectFromOutput(line); detected != nil {
			definition = &runtime.Definition{Runtime: detected, ConfiguredName: detected.Name}
		}
	}
	if definition != nil && (len(line) > 0 || mustDecide) {
		return n.newBareHandler(n.beginBareRun(definition), nil)
	}
	if !mustDecide || isBlankInput {
		return nil
	}
	n.ReportError(exitcode.Usage.Errorf("stdin line 1: the input is neither Convoy records nor the output of a known runtime").
		Hintf("name the runtime with -r"))
	return n.newBareHandler(n.beginBareRun(&runtime.Definition{Runtime: &unknownRuntime}), exitcode.Usage)
}

func isNonBlank(line []byte) bool { return len(record.TrimLine(line)) > 0 }

// beginBareRun writes the run-start that spawn would have printed, and begins the run.
func (n *normalizer) beginBareRun(definition *runtime.Definition) *activeRun {
	start := definition.NewRunStart()
	start.Head = record.Head{Kind: record.KindRunStart, Run: record.NewID(), N: 1}
	n.writer.Write(&start)
	run := n.beginRun(start)
	run.recordNumber = 1
	run.isBare = true
	return run
}

// newBareHandler returns a handler that treats each line as stdout of run, and returns result.
func (n *normalizer) newBareHandler(run *activeRun, result error) lineHandler {
	return func(line []byte, _ int) error {
		n.writeRawRecords(run, line, true)
		return result
	}
}

// writeRawRecords writes line as raw records of at most record.MaxRawBytes. If shouldParse
// is true, it also passes them to the run's reader and writes the resulting events.
func (n *normalizer) writeRawRecords(run *activeRun, line []byte, shouldParse bool) {
	for len(line) > 0 {
		size := len(line)
		if size > record.MaxRawBytes {
			size = textutil.CompleteUTF8Length(line[:record.MaxRawBytes])
		}
		run.recordNumber++
		run.eventIndex = 0
		n.writer.Write(record.NewRaw(run.id, run.recordNumber, record.Stdout, line[:size]))
		if shouldParse {
			run.Write(record.Stdout, line[:size])
		}
		n.writeEvents(run)
		line = line[size:]
	}
}

// An outputChunk is a line of a runtime's output, encoded as a JSON string, and its type.
type outputChunk struct {
	Type string  `json:"type"`
	Data *string `json:"data"`
}

func parseChunk(line []byte) (chunk outputChunk, ok bool) {
	err := record.Unmarshal(line, &chunk)
	return chunk, err == nil && chunk.Type != "" && chunk.Data != nil
}

// newChunkHandler returns a handler that unwraps each chunk into a line of stdout of run.
// A line that is not a chunk is treated as bare output.
func (n *normalizer) newChunkHandler(run *activeRun) lineHandler {
	return func(line []byte, _ int) error {
		chunk, ok := parseChunk(record.TrimLine(line))
		if !ok {
			n.writeRawRecords(run, line, true)
			return nil
		}
		data, err := record.CompactJSON([]byte(*chunk.Data))
		if err != nil || !bytes.HasPrefix(data, []byte("{")) {
			n.writeRawRecords(run, []byte(*chunk.Data+"\n"), false)
			run.Turn.EmitUnknown(adapter.ReasonParseError, chunk.Type, []byte(*chunk.Data))
			n.writeEvents(run)
			return nil
		}
		typeField := struct {
			Type string `json:"type"`
		}{chunk.Type}
		n.writeRawRecords(run, append(record.Rewrite(data, typeField), '\n'), true)
		return nil
	}
}
