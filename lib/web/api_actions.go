package web

// This file is the API for cancelling, retrying, purging and deleting threads, and for answering their requests.

import (
	"net/http"

	"convoy/lib/cli/database"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/queue/enqueue"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

func (s *Server) postCancel(w http.ResponseWriter, r *http.Request) error {
	if err := decodeBody(r, &struct{}{}); err != nil {
		return err
	}
	thread, err := database.CancelThread(r.Context(), s.db, r.PathValue("thread"))
	if err != nil {
		return err
	}
	return writeThread(w, r, thread)
}

// postRetry accepts the settings of convoy-retry as its body.
func (s *Server) postRetry(w http.ResponseWriter, r *http.Request) error {
	var options config.Options
	if err := decodeBody(r, &options); err != nil {
		return err
	}
	if err := checkEnvHasValues(options.Env); err != nil {
		return err
	}
	thread, err := s.db.RetryThread(r.Context(), r.PathValue("thread"), enqueue.NewSettingsUpdater(s.cfg, options))
	if err != nil {
		return err
	}
	return writeThread(w, r, thread)
}

func (s *Server) postPurge(w http.ResponseWriter, r *http.Request) error {
	if err := decodeBody(r, &struct{}{}); err != nil {
		return err
	}
	thread, err := s.db.PurgeThread(r.Context(), r.PathValue("thread"))
	if err != nil {
		return err
	}
	return writeThread(w, r, thread)
}

func (s *Server) deleteThread(w http.ResponseWriter, r *http.Request) error {
	thread, err := s.db.DeleteThread(r.Context(), r.PathValue("thread"), 0)
	if err != nil {
		return err
	}
	if err := s.db.Vacuum(r.Context()); err != nil {
		return err
	}
	thread.Why = "deleted"
	return writeThread(w, r, thread)
}

// writeThread responds with thread, redacted for the role of r.
func writeThread(w http.ResponseWriter, r *http.Request, thread *store.Thread) error {
	redactThreads(getRequestRole(r), thread)
	return writeJSON(w, thread)
}

// postAnswer accepts the arguments of convoy-answer, as in {"answer":["deny","not that file"]} or {"answer":"allow"}.
func (s *Server) postAnswer(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Answer config.List `json:"answer"`
	}
	if err := decodeBody(r, &body); err != nil {
		return err
	}
	event, err := s.db.AnswerRequest(r.Context(), r.PathValue("id"), body.Answer)
	if err != nil {
		return err
	}
	return writeJSON(w, event)
}

// postHook answers a hook with the request's body, unmodified.
func (s *Server) postHook(w http.ResponseWriter, r *http.Request) error {
	payload, err := readBody(r, store.MaxStepOutputBytes)
	if err != nil {
		return err
	}
	token := r.PathValue("token")
	step, err := s.db.AnswerHook(r.Context(), token, payload)
	if err != nil {
		return err
	}
	if step == nil {
		return exitcode.NoResult.Errorf("no script has waited for hook %q", textutil.TruncateUTF8(token, 200))
	}
	return writeJSON(w, step)
}
