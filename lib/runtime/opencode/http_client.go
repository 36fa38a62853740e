package opencode

// This file is the HTTP client for `opencode serve`. It sends the password only to the loopback
// port that the process printed. It uses no proxy, follows no redirect, and keeps the password out
// of records.
//
// Nearly every command links this package, and net/http would increase the startup time of each by
// a quarter. HTTP/1.0 is simple enough without it: each connection carries one request, and the
// response ends when the connection closes.

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"net/url"
	"strings"
	"time"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

const username = "opencode"

// requestTimeout is long because the first request blocks while OpenCode installs plugins.
const requestTimeout = 5 * time.Minute

var errNotFound = errors.New("not found")

// An httpClient sends requests to one `opencode serve` process.
type httpClient struct {
	ctx           context.Context
	port          uint16
	dir, password string
}

// sendRequest sends a request and returns the response body. The connection is closed when ctx is
// done.
func (s *httpClient) sendRequest(ctx context.Context, method, path string, body []byte) (io.Reader, error) {
	host := fmt.Sprintf("127.0.0.1:%d", s.port)
	conn, err := new(net.Dialer).DialContext(ctx, "tcp4", host)
	if err != nil {
		return nil, fmt.Errorf("cannot reach OpenCode's server: %w", err)
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	target := url.URL{Path: path, RawQuery: "directory=" + strings.ReplaceAll(url.QueryEscape(s.dir), "+", "%20")}
	credentials := base64.StdEncoding.EncodeToString([]byte(username + ":" + s.password))
	const requestFormat = "%s %s HTTP/1.0\r\n" +
		"Host: %s\r\n" +
		"Authorization: Basic %s\r\n" +
		"Content-Type: application/json\r\n" +
		"Content-Length: %d\r\n" +
		"\r\n%s"
	_, sendErr := fmt.Fprintf(conn, requestFormat, method, target.RequestURI(), host, credentials, len(body), body)
	response := textproto.NewReader(bufio.NewReader(conn))
	statusLine, _ := response.ReadLine()
	_, err = response.ReadMIMEHeader()
	var version string
	var status int
	_, scanErr := fmt.Sscan(statusLine, &version, &status)
	if err != nil || scanErr != nil {
		return nil, fmt.Errorf("OpenCode's server did not respond to %s %s: %w", method, path, cmp.Or(sendErr, err, scanErr))
	}
	if status < 300 {
		return response.R, nil
	}
	text, _ := io.ReadAll(io.LimitReader(response.R, 16<<10))
	detail := textutil.FormatOneLine(string(s.redactPassword(text)), 1000)
	failure := &record.Failure{
		Class:   record.ClassPermanent,
		Message: fmt.Sprintf("OpenCode responded to %s %s with status %d: %s", method, path, status, detail),
	}
	switch {
	case status == 404:
		return nil, fmt.Errorf("%w: %w", errNotFound, failure)
	case status == 401:
		failure.Message = "OpenCode's server rejected Convoy's password; do not set OPENCODE_SERVER_PASSWORD with --env or in the config"
	case status >= 500:
		failure.Class = record.ClassTransient
	}
	return nil, failure
}

// callEndpoint sends a request, and decodes the response into result unless result is nil.
func (s *httpClient) callEndpoint(method, path string, body []byte, result any) error {
	ctx, cancel := context.WithTimeout(s.ctx, requestTimeout)
	defer cancel()
	response, err := s.sendRequest(ctx, method, path, body)
	if err != nil || result == nil {
		return err
	}
	if err := record.NewDecoder(response).Decode(result); err != nil {
		return fmt.Errorf("cannot decode OpenCode's response to %s %s: %w", method, path, err)
	}
	return nil
}

// streamEvents calls handleEvent for each event until the stream ends. The server does not replay
// events, so a broken stream cannot be resumed.
func (s *httpClient) streamEvents(handleEvent func([]byte)) error {
	stream, err := s.sendRequest(s.ctx, "GET", "/event", nil)
	if err != nil {
		return err
	}
	lines := record.NewLineReader(stream, nil)
	for {
		line, err := lines.Next()
		if err != nil {
			return fmt.Errorf("OpenCode's server stopped before the turn was finished: %w", err)
		}
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			handleEvent(s.redactPassword(bytes.TrimSpace(data)))
		}
	}
}

// redactPassword returns a copy of text without the password.
func (s *httpClient) redactPassword(text []byte) []byte {
	return bytes.ReplaceAll(text, []byte(s.password), []byte("[redacted]"))
}
