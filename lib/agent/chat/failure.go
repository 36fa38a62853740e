package chat

// This file assigns a failure class to each error of a request.

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// ErrTooLong reports that the conversation exceeds the model's context window.
var ErrTooLong = errors.New("the conversation does not fit the model's context window")

const (
	// maxRetryDelay limits the client's own retries. Longer delays are left to the queue,
	// where a waiting thread occupies no worker slot.
	maxRetryDelay = 5 * time.Second
	// minQuotaDelay is the Retry-After from which a rate limit counts as a usage limit.
	minQuotaDelay = time.Minute
)

func newFailure(class, format string, args ...any) *record.Failure {
	return &record.Failure{Class: class, Message: fmt.Sprintf(format, args...)}
}

// A serverError is an error that the server reported, in a response or in the event stream.
type serverError struct {
	status     int // 0 if unknown
	code       string
	message    string
	retryAfter time.Duration
}

// classifyRequestError converts err to ErrTooLong or a *record.Failure. It parses the error
// response itself, because its format differs between servers. response may be nil.
func (e Endpoint) classifyRequestError(err error, response *http.Response) error {
	var reported serverError
	if response != nil && response.StatusCode >= 400 {
		body, _ := io.ReadAll(response.Body) // The client has already buffered the body.
		reported = parseServerError(string(body))
		reported.status = response.StatusCode
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 24)
		reported.retryAfter = time.Duration(seconds) * time.Second
	} else if streamErr, ok := errors.AsType[*ssestream.StreamError](err); ok {
		reported = parseServerError(string(streamErr.Event.Data))
		reported.status, _ = strconv.Atoi(reported.code)
	} else {
		failure := newFailure(record.ClassTransient, "calling the model: %s", e.Redact(err.Error()))
		failure.Code = record.CodeProviderUnavailable
		return e.limitToThread(failure)
	}
	reported.message = textutil.FormatOneLine(e.Redact(reported.message), 500)
	return e.classifyServerError(reported)
}

// parseServerError parses an error in OpenAI's format. A body in any other format becomes the message.
func parseServerError(body string) serverError {
	var parsed struct {
		Error struct {
			Code    any // a string or an HTTP status
			Message string
		}
	}
	decodeJSON(body, &parsed)
	return serverError{code: fmt.Sprint(parsed.Error.Code), message: cmp.Or(parsed.Error.Message, body)}
}

func (e Endpoint) classifyServerError(reported serverError) error {
	status := reported.status
	message := "the model's server reported an error: " + reported.message
	if status != 0 {
		message = fmt.Sprintf("the model's server answered %d: %s", status, cmp.Or(reported.message, http.StatusText(status)))
	}
	failure := policy.ClassifyProviderError(policy.ProviderError{Status: status, Type: reported.code, Message: message})
	switch {
	case failure == nil:
		return newFailure(record.ClassTransient, "%s", message)
	case failure.Code == record.CodeSessionTooLong:
		return ErrTooLong
	case failure.Class == record.ClassRuntime:
		return e.newConfigFailure(message + "; check " + e.KeyVariable)
	case failure.Class == record.ClassQuota && reported.retryAfter == 0:
		failure.Message += "; add credit for " + e.KeyVariable
	case status == http.StatusTooManyRequests && reported.retryAfter >= minQuotaDelay:
		failure.Class = record.ClassQuota
		failure.Code = ""
	}
	if reported.retryAfter > 0 {
		failure.RetryAt = record.TimeOf(time.Now().Add(reported.retryAfter))
	}
	return e.limitToThread(failure)
}

// limitToThread changes failure so that it blocks no other thread, if the endpoint is the thread's own.
func (e Endpoint) limitToThread(failure *record.Failure) *record.Failure {
	switch {
	case !e.ThreadOwned:
	case failure.Code == record.CodeProviderUnavailable:
		failure.Code = ""
	case failure.Class == record.ClassQuota && failure.RetryAt != 0:
		failure.Class = record.ClassTransient
	case failure.Class == record.ClassQuota:
		failure.Class = record.ClassPermanent
	}
	return failure
}
