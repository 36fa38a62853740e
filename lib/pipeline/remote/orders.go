package remote

// This file forwards the server's orders and controls to convoy-spawn. Each connection starts with
// a list of the orders that the worker holds, and the server revokes any other. The server resends
// a control until it is acknowledged, and the worker forwards it only once.

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"

	"convoy/lib/record"
)

// An activeOrder is the last order of a thread that has not been released.
type activeOrder struct {
	record.HeldOrder
	forwardedControls map[int64]bool // by seq
}

// orderOverrides are the fields of an order that this machine replaces.
type orderOverrides struct {
	Cwd       string      `json:"cwd,omitempty"`
	Runtime   string      `json:"runtime,omitempty"`
	ExpiresAt record.Time `json:"expiresAt"` // on this machine's clock
}

// A streamRecord has the fields that the worker reads from a line of the order stream.
type streamRecord struct {
	record.Head
	Scope     string           `json:"scope"`
	Runtime   string           `json:"runtime"`
	ExpiresAt record.Time      `json:"expiresAt"`
	Error     *record.APIError `json:"problem"`
}

// encodeSessionState returns a request body that lists the worker's orders. It increments the attempt number.
func (w *worker) encodeSessionState(stopping bool) []byte {
	w.attempt++
	session := w.Session
	session.Attempt = w.attempt
	session.Stopping = stopping
	for _, order := range w.activeOrders {
		session.Held = append(session.Held, order.HeldOrder)
	}
	return record.Marshal(session)
}

// streamOrders forwards orders to convoy-spawn until the server ends the stream or ctx is canceled.
// When shutdownCtx is canceled, it cancels the runs, and continues until they have ended.
func (w *worker) streamOrders(ctx, shutdownCtx context.Context) error {
	streamCtx, cancelStream := context.WithCancel(ctx)
	defer cancelStream()
	stopWatchingShutdown := context.AfterFunc(shutdownCtx, cancelStream)
	defer stopWatchingShutdown()
	err := w.retryRequest(streamCtx, func() error {
		return w.postRequest(streamCtx, "orders", w.encodeSessionState(false), w.readOrderStream)
	})
	switch {
	case streamCtx.Err() == nil:
		return err
	case ctx.Err() != nil || len(w.activeOrders) == 0:
		return nil
	}
	return w.cancelRuns(ctx)
}

// cancelRuns cancels every run locally, because the server may be unreachable. The runs need lease
// records until they have ended, so it then reopens the stream. It retries that only for
// shortRetryTimeout, and leaves waiting for an unreachable server to uploadRecords.
func (w *worker) cancelRuns(ctx context.Context) error {
	for _, order := range w.activeOrders {
		control := record.Control{Kind: record.KindCancel, Run: order.Run, Thread: order.Thread, Why: record.WhyShutdown}
		w.writeToSpawn(record.Marshal(control))
	}
	retryCtx, cancel := context.WithTimeout(ctx, shortRetryTimeout)
	defer cancel()
	err := w.retryRequest(retryCtx, func() error {
		return w.postRequest(ctx, "orders", w.encodeSessionState(true), w.readOrderStream)
	})
	if retryCtx.Err() != nil {
		return nil
	}
	return err
}

// readOrderStream forwards the records of one connection. It returns nil only after a stopped record.
func (w *worker) readOrderStream(body io.Reader) error {
	lines := record.NewLineReader(body, nil)
	for {
		data, err := lines.Next()
		if err != nil || !bytes.HasSuffix(data, []byte("\n")) {
			return cmp.Or(err, io.ErrUnexpectedEOF)
		}
		data = record.TrimLine(data)
		if len(data) == 0 { // A blank line is a keep-alive.
			continue
		}
		var line streamRecord
		if err := record.Unmarshal(data, &line); err != nil {
			return record.DescribeJSONError(err)
		}
		switch {
		case line.Kind == record.KindStopped && line.Error != nil:
			return permanentError{CommandError: line.Error.ToCommandError()}
		case line.Kind == record.KindStopped:
			return nil
		case line.Kind == record.KindRun:
			w.forwardOrder(&line, data)
		case line.Seq != 0:
			w.forwardStoredControl(&line, data)
		case line.Kind == record.KindRelease:
			delete(w.activeOrders, line.Thread)
			w.writeToSpawn(data)
		default:
			w.writeToSpawn(data)
		}
	}
}

func (w *worker) forwardOrder(line *streamRecord, data []byte) {
	w.activeOrders[line.Thread] = &activeOrder{
		Scope:             line.Scope,
		Thread:            line.Thread,
		Run:               line.Run,
		forwardedControls: map[int64]bool{},
	}
	w.writeToSpawn(record.Rewrite(data, orderOverrides{
		Cwd:       w.Cwd,
		Runtime:   w.Runtimes[line.Runtime],
		ExpiresAt: line.ExpiresAt - record.Time(w.clockSkewMs.Load()),
	}))
}

// forwardStoredControl forwards a control that has a seq, unless it is a duplicate or
// belongs to an earlier run. It acknowledges the control in either case.
func (w *worker) forwardStoredControl(line *streamRecord, data []byte) {
	order := w.activeOrders[line.Thread]
	if order != nil && order.Run == line.Run && !order.forwardedControls[line.Seq] {
		order.forwardedControls[line.Seq] = true
		w.writeToSpawn(data)
	}
	w.acknowledgeControl(line.Seq)
}

// writeToSpawn ignores write errors: if convoy-spawn has exited, its exit status has the cause.
func (w *worker) writeToSpawn(line []byte) {
	_, _ = w.spawnStdin.Write(append(slices.Clip(line), '\n'))
}
