package spawn

// This file passes a run's raw output through redaction on its way into records. The parser and the
// driver see the original bytes, so redaction changes neither what is approved nor what the agent receives.

import (
	"slices"
	"time"

	"convoy/lib/execution/redact"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// identifierKeys are the keys of spawn's records whose values later stages act on, and which must stay exact.
var identifierKeys = []string{
	"kind", "run", "thread", "approvalId", "sessionId", "host", "scope", "runtime", "protocol",
	"cwd", "branch", "worktreeDir", "base", "commit", "reason", "code", "threadId", "onto", "branchCommit", "base64",
}

// redaction is the state of redacting one run's output. It is the zero value if the run has no secret.
type redaction struct {
	secrets      *redact.Secrets
	streams      []*redactedStream
	lines        *redact.LineStream // the stdout of a runtime with a parser
	lineDeadline time.Time          // when the line in lines is flushed; zero if there is none
}

type redactedStream struct {
	*redact.Stream
	name        string
	deadline    time.Time // when its buffered output is flushed; zero if there is none
	partialLine []byte    // the beginning of a protocol line that is longer than MaxRawBytes
}

// beginRedaction finds the secrets among the variables that the run's processes can receive.
func (r *run) beginRedaction() {
	variables := slices.Clone(r.stage.inheritedEnv)
	environments := []map[string]string{r.stage.databaseEnv, r.Runtime.Config.Env, r.Env}
	if r.Batch != nil {
		for _, check := range r.Batch.Checks {
			environments = append(environments, check.Env)
		}
	}
	for _, env := range environments {
		for name, value := range env {
			variables = append(variables, name+"="+value)
		}
	}
	if secrets := redact.FindSecrets(variables); secrets != nil {
		r.redaction = redaction{secrets: secrets, lines: secrets.NewLineStream()}
	}
}

func (d *redaction) getStream(name string) *redactedStream {
	for _, stream := range d.streams {
		if stream.name == name {
			return stream
		}
	}
	stream := &redactedStream{Stream: d.secrets.NewStream(), name: name}
	d.streams = append(d.streams, stream)
	return stream
}

// emitOutput emits data without its secrets, and may buffer its end. events are those that the parser derived from data.
func (r *run) emitOutput(streamName string, data []byte, events []record.Event) {
	if r.redaction.secrets == nil || len(data) == 0 {
		r.emitRaw(streamName, data)
		return
	}
	stream := r.redaction.getStream(streamName)
	if r.parser != nil && (streamName == record.Stdout || streamName == record.Stdin) {
		endsLine := data[len(data)-1] == '\n'
		if !endsLine || stream.partialLine != nil {
			stream.partialLine = append(stream.partialLine, data...)
			if !endsLine && len(stream.partialLine) <= adapter.MaxParseBytes {
				return
			}
			data, stream.partialLine = stream.partialLine, nil
		}
		if endsLine && stream.deadline.IsZero() {
			r.emitProtocolLine(streamName, data, events)
			return
		}
		r.flushBufferedLine(false)
	}
	r.emitRaw(streamName, stream.RedactChunk(data))
	stream.deadline = computeDeadline(stream.GetTimeout())
}

func (r *run) emitProtocolLine(streamName string, line []byte, events []record.Event) {
	if streamName == record.Stdin {
		r.flushBufferedLine(false)
		r.emitRaw(streamName, r.redaction.secrets.RedactLine(line))
		return
	}
	for _, redacted := range r.redaction.lines.RedactLine(line, events) {
		r.emitRaw(streamName, redacted)
	}
	r.redaction.lineDeadline = computeDeadline(r.redaction.lines.GetTimeout())
}

// computeDeadline returns the time at which timeout elapses, or the zero time if timeout is 0.
func computeDeadline(timeout time.Duration) time.Time {
	if timeout == 0 {
		return time.Time{}
	}
	return time.Now().Add(timeout)
}

func (r *run) flushBufferedLine(atEOF bool) {
	if !r.redaction.lineDeadline.IsZero() {
		r.redaction.lineDeadline = time.Time{}
		r.emitRaw(record.Stdout, r.redaction.lines.Flush(atEOF))
	}
}

// getRedactionDeadline returns when flushExpiredOutput is next due, or the zero time. Nothing
// expires while the queue is full, because the rest of a secret may be waiting to be read.
func (r *run) getRedactionDeadline() time.Time {
	deadline := r.redaction.lineDeadline
	for _, stream := range r.redaction.streams {
		if deadline.IsZero() {
			deadline = stream.deadline
		}
		deadline = pickEarlier(deadline, stream.deadline)
	}
	if deadline.IsZero() || r.queue.isFull() {
		return time.Time{}
	}
	return deadline
}

// flushExpiredOutput emits the buffered output whose deadline is not after now.
func (r *run) flushExpiredOutput(now time.Time) {
	if !now.Before(r.redaction.lineDeadline) {
		r.flushBufferedLine(false)
	}
	for _, stream := range r.redaction.streams {
		if !stream.deadline.IsZero() && !now.Before(stream.deadline) {
			stream.deadline = time.Time{}
			r.emitRaw(stream.name, stream.Flush(false))
		}
	}
}

// flushRedactedOutput emits all buffered output, at the end of a process's output or of the run.
func (r *run) flushRedactedOutput() {
	r.flushBufferedLine(true)
	for _, stream := range r.redaction.streams {
		if stream.partialLine != nil {
			r.emitRaw(stream.name, stream.RedactChunk(r.redaction.secrets.RedactLine(stream.partialLine)))
		}
		r.emitRaw(stream.name, stream.Flush(true))
	}
	r.redaction.streams = nil
}
