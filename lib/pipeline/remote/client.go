package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

const (
	// initialIdleTimeout is the idle timeout until the server has confirmed the lease duration.
	initialIdleTimeout = 10 * time.Second

	minRetryDelay     = 25 * time.Millisecond
	maxErrorBodyBytes = 64 << 10

	// minClockSkew is the smallest skew that the Date header, with its resolution of 1s, shows reliably.
	minClockSkew = 2 * time.Second

	// gzipMagic is the prefix of a compressed body. No JSON text starts with it.
	gzipMagic = "\x1f\x8b"
)

var (
	errIdleTimeout = errors.New("the connection timed out without transferring data")
	errTooLarge    = errors.New("a proxy rejects a request as too large (HTTP 413); raise its limit")
)

// A client sends requests to convoy-serve. Every request is idempotent.
type client struct {
	baseURL    string
	apiKey     string
	httpClient http.Client

	// reportConnectionChange is called when the server becomes unreachable, and when it is reachable again.
	reportConnectionChange func(error)

	// idleTimeout is how long a request may transfer no data before it is canceled.
	idleTimeout time.Duration

	// clockSkewMs is how far the server's clock is ahead of the local one, or 0 within minClockSkew.
	clockSkewMs atomic.Int64

	mu           sync.Mutex
	disconnected bool // the last request failed, and that has been reported
}

// newClient validates opts.URL. It accepts plain HTTP only for a loopback address, to protect the API key.
func newClient(opts Options) (*client, error) {
	serverURL, err := url.Parse(opts.URL)
	if err != nil || serverURL.Hostname() == "" || (serverURL.Scheme != "http" && serverURL.Scheme != "https") {
		return nil, exitcode.Usage.Errorf("the server's URL must begin with http:// or https://").Hintf("convoy-serve prints it")
	}
	if serverURL.Scheme == "http" && !isLoopbackHost(serverURL.Hostname()) {
		return nil, exitcode.Usage.Errorf("%s is not a loopback address, so http would send the API key in the clear", serverURL.Host).
			Hintf("use https, or an ssh tunnel")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: opts.RootCAs, MinVersion: tls.VersionTLS12}
	// With HTTP/1, canceling a request closes its connection, so a dead connection is never reused.
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetHTTP1(true)
	return &client{
		baseURL: serverURL.Scheme + "://" + serverURL.Host,
		apiKey:  opts.Key,
		httpClient: http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		reportConnectionChange: func(error) {},
		idleTimeout:            initialIdleTimeout,
	}, nil
}

func isLoopbackHost(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// A permanentError is an error from the server that retrying the request would not change.
type permanentError struct {
	httpStatus int
	*exitcode.CommandError
}

func (e permanentError) Unwrap() error { return e.CommandError }

// postRequest sends body to endpoint once, and passes the body of a successful response to readResponse.
func (c *client) postRequest(ctx context.Context, endpoint string, body []byte, readResponse func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idleTimer := time.AfterFunc(c.idleTimeout, func() { cancel(errIdleTimeout) })
	defer idleTimer.Stop()
	resetIdleTimer := func() { idleTimer.Reset(c.idleTimeout) }

	requestBody := progressReader{Reader: bytes.NewReader(body), afterRead: resetIdleTimer}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.baseURL+"/api/agent/"+endpoint, requestBody)
	if err != nil {
		return err
	}
	request.ContentLength = int64(len(body))
	request.Header.Set("Authorization", "Bearer "+c.apiKey)
	if bytes.HasPrefix(body, []byte(gzipMagic)) {
		request.Header.Set("Content-Encoding", "gzip")
	}
	sentAt := time.Now()
	response, err := c.httpClient.Do(request)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return parseErrorResponse(response)
	}
	c.clockSkewMs.Store(measureClockSkew(response, sentAt).Milliseconds())
	c.updateConnectionState(nil)
	return readResponse(progressReader{Reader: response.Body, afterRead: resetIdleTimer})
}

// measureClockSkew returns how far the Date header of response is ahead of sentAt, or 0 within minClockSkew.
func measureClockSkew(response *http.Response, sentAt time.Time) time.Duration {
	date, err := http.ParseTime(response.Header.Get("Date"))
	if err != nil || date.Sub(sentAt).Abs() <= minClockSkew {
		return 0
	}
	return date.Sub(sentAt)
}

// parseErrorResponse returns a permanentError only if convoy-serve itself rejected the request.
// Any other response may come from a proxy while the server is down, so it can be retried.
func parseErrorResponse(response *http.Response) error {
	var apiErr record.APIError
	data, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBodyBytes))
	isFromServer := record.Unmarshal(data, &apiErr) == nil && apiErr.Kind == record.KindAPIError
	switch {
	case !isFromServer && response.StatusCode == http.StatusRequestEntityTooLarge:
		return errTooLarge
	case !isFromServer:
		return errors.New("unexpected HTTP status " + response.Status)
	case response.StatusCode >= http.StatusInternalServerError:
		return errors.New(apiErr.Message)
	case response.StatusCode == http.StatusUnauthorized:
		apiErr.Hint = "create a key with convoy-serve key add NAME --role worker, and put it in " + KeyVariable
	}
	return permanentError{httpStatus: response.StatusCode, CommandError: apiErr.ToCommandError()}
}

// A progressReader calls afterRead each time a Read returns.
type progressReader struct {
	io.Reader
	afterRead func()
}

func (r progressReader) Read(data []byte) (int, error) {
	defer r.afterRead()
	return r.Reader.Read(data)
}

// decodeInto returns a function that decodes a response body into target.
func decodeInto(target any) func(io.Reader) error {
	return func(body io.Reader) error {
		data, err := io.ReadAll(body)
		if err != nil {
			return err
		}
		return record.Unmarshal(data, target)
	}
}

// updateConnectionState records the result of a request, which is nil for success.
// It reports the first failure and the first success after it, and returns true for those.
func (c *client) updateConnectionState(requestErr error) (changed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	disconnected := requestErr != nil
	if disconnected == c.disconnected {
		return false
	}
	c.disconnected = disconnected
	if disconnected {
		c.reportConnectionChange(exitcode.TempFail.Errorf("%s: %w; trying again", c.baseURL, requestErr))
	} else {
		c.reportConnectionChange(errors.New(c.baseURL + ": connected again"))
	}
	return true
}

// retryRequest calls sendRequest with exponential backoff and jitter, until it succeeds
// or returns a permanentError, or ctx is canceled.
func (c *client) retryRequest(ctx context.Context, sendRequest func() error) error {
	for delay := minRetryDelay; ; delay = min(2*delay, c.idleTimeout/8) {
		err := sendRequest()
		_, isPermanent := errors.AsType[permanentError](err)
		if err == nil || isPermanent {
			return err
		}
		if ctx.Err() == nil && c.updateConnectionState(err) {
			delay = minRetryDelay
		}
		select {
		case <-time.After(delay/2 + rand.N(delay/2)):
		case <-ctx.Done():
			unreachableErr := exitcode.TempFail.Errorf("cannot reach %s: %w", c.baseURL, err)
			if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
				return unreachableErr.Hintf("use a host name that the certificate lists; if it is self-signed, pass it with --ca")
			}
			return unreachableErr
		}
	}
}
