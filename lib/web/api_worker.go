package web

// This file runs the first and last stages of the pipeline, claim and ingest, on behalf of
// convoy-connect(1). A remote worker's ID contains the ID of its key, so a key can access
// only the sessions that it registered, and their runs.

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"net/http"

	"github.com/oklog/ulid/v2"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/pipeline/claim"
	"convoy/lib/pipeline/ingest"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// maxRecordBatchBytes is enough for a batch of records that ends with a line of the maximum length.
const maxRecordBatchBytes = record.MaxLineBytes + 8<<20

// buildWorkerID returns the worker ID for sessionID and the key that authenticated r.
func buildWorkerID(r *http.Request, sessionID string) (string, error) {
	if _, err := ulid.ParseStrict(sessionID); err != nil {
		return "", exitcode.Usage.Errorf("invalid session ID %q", textutil.TruncateUTF8(sessionID, 80)).
			Hintf("/api/agent/register returns one")
	}
	return sessionID + "-" + getRequestKey(r).ID, nil
}

// readRemoteSession decodes the session in the body of r, and returns it with its claimer.
// A session without an ID is given defaultSessionID.
func (s *Server) readRemoteSession(r *http.Request, defaultSessionID string) (*record.RemoteSession, *claim.Claimer, error) {
	var session record.RemoteSession
	if err := decodeBody(r, &session); err != nil {
		return nil, nil, err
	}
	session.Kind = record.KindSession
	session.Session = cmp.Or(session.Session, defaultSessionID)
	workerID, err := buildWorkerID(r, session.Session)
	if err != nil {
		return nil, nil, err
	}
	claimer, err := claim.NewRemote(s.db, s.cfg, workerID, &session)
	return &session, claimer, err
}

// postRegister registers a worker. It is idempotent, because a worker repeats it if the response is lost.
func (s *Server) postRegister(w http.ResponseWriter, r *http.Request) error {
	session, claimer, err := s.readRemoteSession(r, record.NewID())
	if err != nil {
		return err
	}
	err = s.db.RecordRemoteHeartbeat(r.Context(), claimer.Worker.ID, nil)
	if cli.GetExitStatus(err) == exitcode.NoResult {
		err = s.db.RegisterWorker(r.Context(), claimer.Worker, session.Force)
	}
	if err != nil {
		return err
	}
	return writeJSON(w, session)
}

func (s *Server) postHeartbeat(w http.ResponseWriter, r *http.Request) error {
	session, claimer, err := s.readRemoteSession(r, "")
	if err != nil {
		return err
	}
	if err := s.db.RecordRemoteHeartbeat(r.Context(), claimer.Worker.ID, session.AcknowledgedControls); err != nil {
		return err
	}
	s.workerConnections.resetHeartbeatTimer(claimer.Worker.ID)
	return writeJSON(w, session)
}

// postOrders runs the worker's claimer and streams its orders for as long as the connection lasts.
// The ordered runs continue after the connection ends.
func (s *Server) postOrders(w http.ResponseWriter, r *http.Request) error {
	session, claimer, err := s.readRemoteSession(r, "")
	if err != nil {
		return err
	}
	connectionCtx, release, err := s.workerConnections.acquireConnection(r.Context(), claimer.Worker.ID, session)
	if err != nil {
		return err
	}
	defer release()
	if err := claimer.Resume(connectionCtx, session.Held); err != nil {
		return err
	}
	// Canceling claimCtx stops the worker, which a lost connection must not do.
	claimCtx, stopClaiming := context.WithCancel(context.WithoutCancel(connectionCtx))
	defer stopClaiming()
	if session.Stopping {
		stopClaiming()
	}
	stream := newOrderStream(connectionCtx, w, record.DurationFromMs(session.KeepAliveIntervalMs()))
	defer stream.Close()
	claimer.ReportError = func(err error) {
		if cli.GetExitStatus(err) == exitcode.IO {
			s.options.ReportError(err)
		}
	}
	err = claimer.Run(claimCtx, stream, connectionCtx.Done())
	if connectionCtx.Err() != nil || (err != nil && cli.GetExitStatus(err) == exitcode.IO) {
		return nil //nolint:nilerr // without a "stopped" record, the worker reconnects
	}
	stopped := record.Stopped{Kind: record.KindStopped}
	if err != nil {
		stopped.Error = record.NewAPIError(err)
	}
	_, err = stream.Write(append(record.Marshal(stopped), '\n'))
	return err
}

// postRecords stores a batch of a worker's output, and responds with the run-end records of the runs
// that it finished. A batch may be sent again, because the store skips the records that it already has.
func (s *Server) postRecords(w http.ResponseWriter, r *http.Request) error {
	workerID, err := buildWorkerID(r, r.URL.Query().Get("session"))
	if err != nil {
		return err
	}
	body := r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		body, err = gzip.NewReader(body)
		if err != nil {
			// The body was probably truncated, so the worker must send it again.
			return exitcode.TempFail.Errorf("invalid gzip data in the request body: %w", err)
		}
	}
	var runEnds []*record.RunEnd
	firstInputErr := make(chan error, 1)
	err = ingest.Run(r.Context(), s.db, http.MaxBytesReader(w, body, maxRecordBatchBytes), ingest.Options{
		PartialInput: true,
		AuthorizeRun: s.newRunAuthorizer(r.Context(), workerID),
		OnRunEnd:     func(end *record.RunEnd) { runEnds = append(runEnds, end) },
		ReportError: func(err error) {
			status := cli.GetExitStatus(err)
			if status == exitcode.IO {
				s.options.ReportError(err)
			} else if status == exitcode.Usage && len(firstInputErr) == 0 {
				firstInputErr <- err
			}
		},
	})
	_, isRunOutcome := err.(exitcode.Status) //nolint:errorlint // only an unwrapped Status is the outcome of the runs
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case isTooLarge:
		err := exitcode.Usage.Errorf("the request body is longer than %d MiB", maxRecordBatchBytes>>20)
		return withHTTPStatus(http.StatusRequestEntityTooLarge, err)
	case err != nil && !isRunOutcome:
		return err
	case len(firstInputErr) > 0:
		return <-firstInputErr
	}
	return writeJSONArray(w, runEnds)
}

// newRunAuthorizer returns a function that fails with a 403 error for a run that the worker workerID did not order.
func (s *Server) newRunAuthorizer(ctx context.Context, workerID string) func(runID string) error {
	lastRejectedRunID := "" // saves a query for each further record of that run
	return func(runID string) error {
		if runID != lastRejectedRunID {
			isOwnRun, err := s.db.IsRunOrderedBy(ctx, workerID, runID)
			if isOwnRun || err != nil {
				return err
			}
		}
		lastRejectedRunID = runID
		err := exitcode.Usage.Errorf("run %s was not ordered from this worker, so its records were not stored", runID)
		return withHTTPStatus(http.StatusForbidden, err)
	}
}

// postDisconnect ends the worker's connection and closes its claimer.
func (s *Server) postDisconnect(w http.ResponseWriter, r *http.Request) error {
	session, claimer, err := s.readRemoteSession(r, "")
	if err != nil {
		return err
	}
	_, release, err := s.workerConnections.acquireConnection(r.Context(), claimer.Worker.ID, session)
	if err != nil {
		return err
	}
	defer release()
	var resumeErr error
	if session.Attempt > 0 { // only then does session.Held list the orders that the worker received
		resumeErr = claimer.Resume(r.Context(), session.Held)
	}
	closeErr := claimer.Close()
	if err := cmp.Or(resumeErr, closeErr); err != nil {
		return err
	}
	return writeJSON(w, session)
}
