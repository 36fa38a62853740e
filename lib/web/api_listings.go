package web

// This file is the API for the listings of convoy-ls(1), whose flags are query parameters here.

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

// parseFilter returns the filter that the path and query of r specify. The parameter "state" must be one of validStates.
func parseFilter(r *http.Request, validStates []string) (store.Filter, error) {
	query := queryParser{Values: r.URL.Query()}
	filter := store.Filter{
		State:  strings.ToLower(query.Get("state")),
		Thread: query.Get("thread"),
		Last:   query.parseInteger("last"),
	}
	if thread := r.PathValue("thread"); thread != "" {
		filter.Thread = thread
	}
	if filter.State != "" && !slices.Contains(validStates, filter.State) {
		query.recordError(exitcode.Usage.Errorf("unknown state %q", textutil.TruncateUTF8(filter.State, 80)).
			Hintf("%s", config.SuggestName(filter.State, validStates)))
	}
	if expression := config.TimeExpression(query.Get("since")); expression != "" {
		since, err := expression.ResolvePast(time.Now())
		if err != nil {
			query.recordError(exitcode.Usage.Errorf(`invalid parameter "since": %w`, err))
		}
		filter.Since = record.TimeOf(since)
	}
	return filter, query.err
}

// newFilteredListHandler returns a handler that responds with the result of list for the request's filter.
func newFilteredListHandler[T any](list func(*store.DB, context.Context, store.Filter) ([]T, error), validStates []string) handler {
	return func(s *Server, w http.ResponseWriter, r *http.Request) error {
		filter, err := parseFilter(r, validStates)
		if err != nil {
			return err
		}
		items, err := list(s.db, r.Context(), filter)
		if err != nil {
			return err
		}
		return writeJSONArray(w, items)
	}
}

// newListHandler returns a handler that responds with the result of list.
func newListHandler[T any](list func(*store.DB, context.Context) ([]T, error)) handler {
	return func(s *Server, w http.ResponseWriter, r *http.Request) error {
		items, err := list(s.db, r.Context())
		if err != nil {
			return err
		}
		return writeJSONArray(w, items)
	}
}

// newDocumentHandler returns a handler that responds with document, which is JSON.
func newDocumentHandler(document []byte) handler {
	return func(_ *Server, w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Content-Type", "application/json")
		_, err := w.Write(document)
		return err
	}
}

func (s *Server) getThreads(w http.ResponseWriter, r *http.Request) error {
	filter, err := parseFilter(r, record.ThreadStates)
	if err != nil {
		return err
	}
	threads, err := s.db.SearchThreads(r.Context(), filter, r.URL.Query().Get("search"))
	if err != nil {
		return err
	}
	redactThreads(getRequestRole(r), threads...)
	return writeJSONArray(w, threads)
}

func (s *Server) getThread(w http.ResponseWriter, r *http.Request) error {
	thread, err := s.db.GetThread(r.Context(), r.PathValue("thread"))
	if err != nil {
		return err
	}
	return writeThread(w, r, thread)
}

func (s *Server) getHealth(w http.ResponseWriter, r *http.Request) error {
	health, err := s.db.GetHealth(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, health)
}
