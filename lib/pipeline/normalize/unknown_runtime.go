package normalize

import (
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// unknownRuntime is the fallback for a runtime that this version of Convoy does not support.
var unknownRuntime = adapter.Runtime{
	NewReader: func(turn *adapter.Turn) adapter.Reader { return unknownReader{turn} },
}

// An unknownReader emits an unknown event for each line of stdout, and fails the run.
type unknownReader struct{ turn *adapter.Turn }

func (r unknownReader) Read(stream string, line []byte) {
	if stream != record.Stdout {
		return
	}
	reason := adapter.ReasonParseError
	if record.IsValidJSON(line) {
		reason = adapter.ReasonUnknownType
	}
	r.turn.EmitUnknown(reason, "", line)
}

func (r unknownReader) Close(adapter.Exit) {
	r.turn.Fail(record.ClassPermanent, "the output is not from a runtime that convoy-normalize supports")
}
