package spawn

// This file numbers and emits a run's records. All of them pass through emitRecord or emitRaw.

import (
	"bytes"
	"time"

	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// allocateHead returns the head of the run's next record.
func (r *run) allocateHead(kind string) record.Head {
	r.recordCount++
	return record.Head{Kind: kind, Run: r.Run, N: r.recordCount}
}

// emitRecord emits value without the secrets in its text.
func (r *run) emitRecord(value any) {
	if secrets := r.redaction.secrets; secrets != nil {
		r.recordBuffer.Write(secrets.RedactJSON(record.Marshal(value), identifierKeys...))
		r.recordBuffer.WriteByte('\n')
		return
	}
	_ = r.encoder.Encode(value) // encoding a record type into memory cannot fail
}

// emitRaw emits data, which emitOutput has redacted, in records of at most MaxRawBytes.
func (r *run) emitRaw(stream string, data []byte) {
	for len(data) > 0 {
		size := len(data)
		if size > record.MaxRawBytes {
			size = textutil.CompleteUTF8Length(data[:record.MaxRawBytes])
		}
		r.emitRunStart()
		r.recordCount++
		_ = r.encoder.Encode(record.NewRaw(r.Run, r.recordCount, stream, data[:size])) // as in emitRecord
		data = data[size:]
	}
}

// flushRecords moves the emitted records to the run's output queue.
func (r *run) flushRecords() {
	r.queue.enqueueRecords(r.recordBuffer.Bytes())
	r.recordBuffer = *bytes.NewBuffer(resetBuffer(r.recordBuffer.Bytes()))
}

// emitRunStart emits the run-start, unless it has been emitted. It is normally delayed until
// the agent's PID is known, but it must precede every other record, such as the first heartbeat.
func (r *run) emitRunStart() {
	if r.recordCount > 0 {
		return
	}
	r.start.Head = r.allocateHead(record.KindRunStart)
	r.start.Thread = r.Thread
	r.emitRecord(&r.start)
	r.lease.trackRecord(r.recordCount)
}

func (r *run) emitHeartbeat() {
	r.emitRunStart()
	heartbeat := record.Heartbeat{Head: r.allocateHead(record.KindHeartbeat)}
	if r.parser != nil && r.parser.Turn.Usage != r.reportedUsage {
		r.reportedUsage = r.parser.Turn.Usage
		heartbeat.Usage = &r.reportedUsage
	}
	if r.agentExiting {
		heartbeat.State = record.RunExiting
	}
	r.emitRecord(&heartbeat)
	r.lease.trackRecord(r.recordCount)
	r.lease.nextHeartbeat = time.Now().Add(r.lease.heartbeatInterval)
}

// emitSetupOutput emits output that is not the agent's.
func (r *run) emitSetupOutput(data []byte) {
	r.emitOutput(record.SetupStream, data, nil)
}

func (r *run) emitRunEnd() {
	r.flushRedactedOutput()
	r.emitRunStart()
	r.end.Head = r.allocateHead(record.KindRunEnd)
	r.end.DurationMs = time.Since(r.startedAt).Milliseconds()
	r.end.Checkout = r.start.Checkout
	r.end.PhaseFields = policy.NewPhaseFields(r.GetPhase())
	r.end.Unchecked = (r.Check != "" || r.Review != "") && policy.IsAgent(r.GetPhase())
	r.end.Unreviewed = r.Review != ""
	r.end.Unmerged = r.Merge != nil && r.GetPhase() != record.PhaseMerge
	databaseUnreachable := r.unreachableMarker.Consume()
	if databaseUnreachable && r.end.Reason == record.ReasonExit {
		r.end.Error = &record.Failure{
			Class:   record.ClassRuntime,
			Message: "the run uses durable steps, and this worker cannot reach the database that records them",
		}
	}
	if r.startedLate {
		r.end.SessionID = r.start.SessionID
	}
	r.emitRecord(&r.end)
	r.flushRecords()
}
