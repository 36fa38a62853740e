package normalize

// This file follows each run from its run-start to its run-end, and writes its events.

import (
	"bytes"
	"cmp"

	"convoy/lib/record"
	"convoy/lib/runtime"
	"convoy/lib/runtime/adapter"
)

// An activeRun is a run that has begun and has not ended.
type activeRun struct {
	adapter.OutputParser
	id           string
	recordNumber int64 // the "n" of the last record written
	eventIndex   int64 // the "i" of the last event written for that record
	isBare       bool  // the output did not pass through spawn
	evidence     failureEvidence

	// earlyVerdicts holds answers that precede their request, by approval ID. When spawn
	// answers a request itself, it prints the answer just before the request.
	earlyVerdicts map[string]record.Verdict
}

// derivedRunEndKeys are the keys of a run-end that normalize sets. Values in the input are dropped.
var derivedRunEndKeys = []string{"text", "truncated", "usage", "usageTotal", "sessionId", "billing", "denials", "error", "stderr", "review"}

// handleRecordLine is the lineHandler for spawn's output.
func (n *normalizer) handleRecordLine(data []byte, lineNumber int) error {
	if lineNumber == n.lastLineNumber {
		return nil // This is a further chunk of a line that has been rejected as too long.
	}
	n.lastLineNumber = lineNumber
	return record.ForEachRecord(data, lineNumber, func(line *record.Line) error {
		run := n.runs[line.Run]
		switch {
		case run == nil && line.Run != "" && line.Kind == record.KindRunStart:
			var start record.RunStart
			if err := line.Decode(&start); err != nil {
				return err
			}
			run = n.beginRun(start)
		case run == nil && line.Run != "" && (line.Kind == record.KindRaw || line.Kind == record.KindRunEnd):
			run = n.beginRun(record.RunStart{Head: record.Head{Run: line.Run}})
		case run == nil:
			n.writer.WriteLine(line.JSON)
			return nil
		case line.I > 0 && line.Kind != record.KindRunEnd:
			return nil // This event is from an earlier pass of normalize, and is derived again.
		}
		return n.handleRunRecord(run, line)
	})
}

func (n *normalizer) handleRunRecord(run *activeRun, line *record.Line) error {
	if line.Kind == record.KindRunEnd {
		var end record.RunEnd
		if err := line.Decode(&end); err != nil {
			return err
		}
		n.endRun(run, end, line.JSON)
		return nil
	}
	n.writer.WriteLine(line.JSON)
	if line.N > run.recordNumber {
		run.recordNumber = line.N
		run.eventIndex = 0
	}
	switch line.Kind {
	case record.KindRaw:
		run.evidence.observeStream(line.Stream)
		run.Write(line.Stream, line.Bytes())
	case record.KindAnswer:
		var answer record.Control
		if err := line.Decode(&answer); err != nil {
			return err
		}
		if !run.Turn.ResolveRequest(answer.ApprovalID, answer.Verdict) {
			run.earlyVerdicts[answer.ApprovalID] = answer.Verdict
		}
	}
	n.writeEvents(run)
	return nil
}

func (n *normalizer) beginRun(start record.RunStart) *activeRun {
	protocol := runtime.FindByProtocol(cmp.Or(start.Protocol, start.Runtime))
	if protocol == nil && n.Runtime != nil {
		protocol = n.Runtime.Runtime
	}
	protocol = cmp.Or(protocol, &unknownRuntime)
	turn := adapter.NewTurn(start)
	run := &activeRun{
		OutputParser:  adapter.OutputParser{Turn: turn, Reader: protocol.NewReader(turn), PlainText: protocol.PlainTextOutput},
		id:            start.Run,
		earlyVerdicts: map[string]record.Verdict{},
	}
	run.evidence.isAgent = !protocol.Capabilities.Script && !start.Script && start.Command == nil
	n.runs[run.id] = run
	if start.Handover {
		turn.Emit(record.KindWarning, record.Event{
			Code:    "handover",
			Message: start.Runtime + " has not seen the earlier turns, and was given a summary of them",
		})
	}
	return run
}

// writeEvents numbers and writes the events that the reader derived from the last record.
func (n *normalizer) writeEvents(run *activeRun) {
	events := run.applyEarlyVerdicts(run.Turn.TakeEvents())
	for i := range events {
		run.evidence.observeEvent(&events[i])
		run.eventIndex++
		events[i].Run = run.id
		events[i].N = run.recordNumber
		events[i].I = run.eventIndex
	}
	if n.Bundle && len(events) > 1 {
		n.writer.Write(record.BundleEvents(events))
		return
	}
	for i := range events {
		n.writer.Write(&events[i])
	}
}

// applyEarlyVerdicts resolves the requests in events that are already answered. It returns
// events with an approval-resolved event appended for each of them.
func (r *activeRun) applyEarlyVerdicts(events []record.Event) []record.Event {
	if len(r.earlyVerdicts) == 0 {
		return events
	}
	for i := range len(events) { // The appended events are not visited.
		approvalID := events[i].ApprovalID
		verdict, ok := r.earlyVerdicts[approvalID]
		if !ok || !r.Turn.ResolveRequest(approvalID, verdict) {
			continue
		}
		delete(r.earlyVerdicts, approvalID)
		events[i].Verdict = verdict
		events = append(events, record.Event{
			Head:       record.Head{Kind: record.KindApprovalResolved},
			ApprovalID: approvalID,
			Verdict:    verdict,
		})
	}
	return events
}

// endRun writes the last events and the run-end of run. originalJSON is spawn's run-end, or
// nil if the input has none. In that case the run-end is numbered as an event, so that it
// does not use a record number that spawn may have used.
func (n *normalizer) endRun(run *activeRun, end record.RunEnd, originalJSON []byte) {
	delete(n.runs, run.id)
	var exitCode *int
	if end.Reason == record.ReasonExit {
		exitCode = end.ExitCode
	}
	// Spawn may have generated the session ID after it printed the run-start.
	run.Turn.Start.SessionID = cmp.Or(run.Turn.Start.SessionID, end.SessionID)
	stderr := run.Close(exitCode, run.isBare)
	warnOfWithheldFiles(&end, run.Turn)
	n.writeEvents(run)
	if originalJSON == nil {
		end.Head = record.Head{Kind: record.KindRunEnd, Run: run.id, N: run.recordNumber, I: run.eventIndex + 1}
	}
	if run.isBare {
		end.Reason = record.ReasonExit
		end.N = run.recordNumber + 1
		end.I = 0
	}
	if bytes.Equal(originalJSON, record.Marshal(&end)) {
		originalJSON = nil // It has no unknown keys to preserve, so Rewrite need not parse it.
	}
	completeRunEnd(&end, run.Turn, stderr)
	run.evidence.correctFailure(&end, &run.Turn.Start)
	n.writer.WriteLine(record.Rewrite(originalJSON, &end, derivedRunEndKeys...))
}
