package web

// This file converts errors to HTTP responses.

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// An httpStatusError is an error whose HTTP status cannot be derived from its exit status.
type httpStatusError struct {
	status int
	error
}

func (e httpStatusError) Unwrap() error { return e.error }

// withHTTPStatus wraps err so that its response has the given HTTP status.
func withHTTPStatus(status int, err error) error { return httpStatusError{status, err} }

// getHTTPStatus returns the HTTP status for err.
func getHTTPStatus(err error) int {
	if statusErr, ok := errors.AsType[httpStatusError](err); ok {
		return statusErr.status
	}
	switch cli.GetExitStatus(err) {
	case exitcode.Usage:
		return http.StatusBadRequest
	case exitcode.NoResult:
		return http.StatusNotFound
	case exitcode.Conflict:
		return http.StatusConflict
	case exitcode.TempFail:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// writeError responds with err: as a page for a browser, and otherwise as an error record. If the
// response has already started, it is aborted, so that the client cannot mistake it for a complete one.
// A failure to write is ignored, because the client that would be told of it is gone.
func (s *Server) writeError(w *responseWriter, r *http.Request, err error) {
	status := getHTTPStatus(err)
	apiError := record.NewAPIError(err)
	_, isNetworkError := errors.AsType[*net.OpError](err)
	if status == http.StatusInternalServerError && !isNetworkError && r.Context().Err() == nil {
		s.options.ReportError(fmt.Errorf("%s: %w", r.Pattern, err))
		apiError.Message = "internal server error"
		apiError.Hint = "the cause is in the server's stderr"
	}
	switch {
	case w.started:
		panic(http.ErrAbortHandler)
	case status == http.StatusUnauthorized && expectsHTML(r):
		http.Redirect(w, r, "/login", http.StatusSeeOther)
	case expectsHTML(r):
		_ = writePage(w, status, "error", &pageRequest{
			Failed:         true,
			HideNavigation: true,
			Title:          http.StatusText(status),
			Data:           apiError,
		})
	default:
		if status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = writeJSON(w, apiError)
	}
}

// expectsHTML reports whether r is a browser's request for a page.
func expectsHTML(r *http.Request) bool {
	return strings.Contains(r.Header.Get("Accept"), "text/html") && !strings.HasPrefix(r.URL.Path, "/api/")
}
