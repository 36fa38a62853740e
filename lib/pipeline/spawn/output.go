package spawn

// This file turns an agent's output and its driver's messages into records.
//
// The parser receives the lines that are emitted, in the same order, but before their redaction.
// convoy-normalize parses the same records, so it finds the same approval requests.

import (
	"bytes"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/textutil"
)

// streamDriver is output that a driver received other than from stdout. It is emitted as stdout.
const streamDriver = "driver"

// handleAgentOutput emits data, but buffers an incomplete line or character at its end.
func (r *run) handleAgentOutput(stream string, data []byte) {
	r.drainDriverMessages() // a request must be emitted before its response
	if stream == streamDriver {
		r.splitIntoRecords(record.Stdout, data, true)
		r.drainDriverMessages()
		return
	}
	if partial := r.agent.partialOutput[stream]; len(partial) > 0 {
		data = append(partial, data...)
	}
	remainder := r.splitIntoRecords(stream, data, false)
	r.agent.partialOutput[stream] = bytes.Clone(remainder)
	if r.parser == nil {
		r.outputReceived = true
	}
}

// flushPartialOutput emits the buffered output of a process that has exited.
func (r *run) flushPartialOutput() {
	for _, stream := range []string{record.Stdout, record.PTY, record.Stderr} {
		r.splitIntoRecords(stream, r.agent.partialOutput[stream], true)
	}
	r.flushRedactedOutput()
}

// splitIntoRecords emits data as raw records of at most MaxRawBytes, one line each if the run
// has a parser. It returns the incomplete remainder, or emits that too if flush is set.
func (r *run) splitIntoRecords(stream string, data []byte, flush bool) []byte {
	for len(data) > 0 {
		chunk := data[:min(len(data), record.MaxRawBytes)]
		size := 0
		if r.parser != nil {
			size = bytes.IndexByte(chunk, '\n') + 1
		}
		switch {
		case size > 0:
		case flush && len(chunk) == len(data):
			size = len(chunk)
		case r.parser == nil || len(chunk) == record.MaxRawBytes:
			size = textutil.CompleteUTF8Length(chunk)
		}
		if size == 0 {
			break
		}
		r.parseAndEmitRaw(stream, data[:size])
		data = data[size:]
		if stream != record.Stdin {
			r.drainDriverMessages()
		}
	}
	return data
}

// parseAndEmitRaw emits one raw record. Automatic answers to the requests in it are emitted
// first, so that later stages never see those requests as open.
func (r *run) parseAndEmitRaw(stream string, data []byte) {
	if r.parser == nil {
		r.emitOutput(stream, data, nil)
		return
	}
	events, answers := r.parseOutput(stream, data)
	for i := range answers {
		r.emitAnswer(&answers[i])
	}
	r.emitOutput(stream, data, events)
	r.checkForLoop(events)
	for _, answer := range answers {
		if r.parser.Turn.ResolveRequest(answer.ApprovalID, answer.Verdict) {
			r.sendAnswerToDriver(answer)
		}
	}
}

// parseOutput passes data to the parser, and returns its events and the answers to requests that need no user.
func (r *run) parseOutput(stream string, data []byte) (events []record.Event, answers []record.Control) {
	turn := r.parser.Turn
	turn.Idle = false
	r.parser.Write(stream, data)
	events = turn.TakeEvents()
	retryCount := 0
	for i := range events {
		if denial := r.guardSourceCheckout(&events[i]); denial != nil {
			answers = append(answers, *denial)
			continue
		}
		switch event := &events[i]; {
		case event.Kind == record.KindRuntimeNotice && event.Code == adapter.CodeRetry:
			retryCount++
		case event.Kind == record.KindApprovalRequest:
			if verdict, decided := r.decideRequest(*event); decided {
				answers = append(answers, record.Control{ApprovalID: event.ApprovalID, Verdict: verdict})
			}
		}
	}
	if stream == record.Stdout {
		// Keep-alive lines and retry notices do not reset the no-output timeout.
		onlyRetries := retryCount > 0 && retryCount == len(events)
		if !turn.Idle && !onlyRetries {
			r.outputReceived = true
		}
		r.agent.midLine = data[len(data)-1] != '\n'
	}
	return events, answers
}

// drainDriverMessages handles the driver's messages until none is left.
func (r *run) drainDriverMessages() {
	if r.agent == nil || r.parser == nil {
		return
	}
	for {
		messages := r.agent.driverMessages.takeAll()
		if len(messages) == 0 {
			return
		}
		for _, message := range messages {
			r.handleDriverMessage(message)
		}
	}
}

func (r *run) handleDriverMessage(message driverMessage) {
	switch {
	case message.inputLine != nil:
		r.splitIntoRecords(record.Stdin, message.inputLine, true)
	case isNudgeID(message.deliveredMessageID):
	case message.failure == nil:
		r.emitRecord(&record.Control{Head: r.allocateHead(record.KindDelivered), Message: message.deliveredMessageID})
	case !r.hasEnded() && r.agentExit == nil && !r.parser.Turn.IsDone():
		r.terminateRun(record.RunEnd{Reason: record.ReasonExit, Error: message.failure}, 0, getGracePeriod(r.Settings))
	}
}

// drainDriverOutput handles the lines that are in driverOutput now, but not later ones.
func (r *run) drainDriverOutput() {
	if r.parser == nil {
		return
	}
	for range len(r.agent.driverOutput) {
		r.handleAgentOutput(streamDriver, <-r.agent.driverOutput)
	}
}
