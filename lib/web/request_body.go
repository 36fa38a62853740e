package web

// This file reads and decodes request bodies.

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// maxBodyBytes limits the body of a request that carries no message and no records.
const maxBodyBytes = 1 << 20

// readBody returns the body of r, or a 413 error if it is longer than maxBytes.
// A body whose Content-Length exceeds maxBytes is not read.
func readBody(r *http.Request, maxBytes int64) ([]byte, error) {
	if r.ContentLength > maxBytes {
		return nil, newBodyTooLargeError(maxBytes)
	}
	data, err := io.ReadAll(io.LimitReader(r.Body, maxBytes+1))
	if int64(len(data)) > maxBytes {
		return nil, newBodyTooLargeError(maxBytes)
	}
	if err != nil {
		return nil, exitcode.Usage.Errorf("the request body is incomplete: %w", err)
	}
	return data, nil
}

func newBodyTooLargeError(maxBytes int64) error {
	err := exitcode.Usage.Errorf("the request body is longer than %d KiB", maxBytes>>10)
	return withHTTPStatus(http.StatusRequestEntityTooLarge, err)
}

// decodeBody decodes the body of r, a JSON object of at most maxBodyBytes, into target.
// A key that target lacks is an error. An empty body counts as an empty object.
func decodeBody(r *http.Request, target any) error {
	data, err := readBody(r, maxBodyBytes)
	if err != nil {
		return err
	}
	data = record.TrimLine(data)
	if len(data) == 0 {
		return nil
	}
	return decodeJSONObject(data, target)
}

// decodeJSONObject decodes data into target. Unknown keys and text after the object are errors.
func decodeJSONObject(data []byte, target any) error {
	decoder := record.NewStrictDecoder(data)
	err := decoder.Decode(target)
	if err == nil && decoder.InputOffset() < int64(len(data)) {
		err = errors.New("text follows the object")
	}
	if err != nil {
		return newJSONError(err)
	}
	return nil
}

// decodeJSONValue decodes data, which is known to be one JSON value, into target. It ignores unknown keys.
func decodeJSONValue(data []byte, target any) error {
	return record.NewDecoder(bytes.NewReader(data)).Decode(target)
}

// newJSONError converts the error of a record.Decoder to a usage error.
func newJSONError(err error) error {
	typeErr, isTypeError := errors.AsType[*record.JSONTypeError](err)
	switch {
	case isTypeError && typeErr.Field != "":
		return exitcode.Usage.Errorf("invalid value for key %q: unexpected JSON %s", typeErr.Field, typeErr.Value)
	case isTypeError, errors.Is(err, io.EOF):
		return exitcode.Usage.Errorf("the request body is not a JSON object")
	}
	detail := textutil.FormatOneLine(strings.TrimPrefix(err.Error(), "json: "), 200)
	return exitcode.Usage.Errorf("invalid JSON in the request body: %s", detail)
}
