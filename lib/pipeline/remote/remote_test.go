package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// newTestWorker returns a worker whose server is handler, on a loopback port.
func newTestWorker(t *testing.T, handler http.HandlerFunc) *worker {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	w, err := newWorker(Options{URL: server.URL, Key: "dummy"})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

type bufferCloser struct{ bytes.Buffer }

func (*bufferCloser) Close() error { return nil }

func TestPlainHTTPIsAcceptedOnlyForLoopback(t *testing.T) {
	for serverURL, expected := range map[string]bool{
		"http://LOCALHOST:7420":  true,
		"http://[::1]:7420":      true,
		"https://convoy.example": true,
		"http://convoy.example":  false,
		"convoy.example":         false,
	} {
		_, err := newClient(Options{URL: serverURL}) // This makes no connection.
		if actual := err == nil; actual != expected {
			t.Errorf("%s: expected accepted=%v, actual error: %v", serverURL, expected, err)
		}
	}
}

func TestOnlyTheServersOwnRejectionIsPermanent(t *testing.T) {
	apiError := string(record.Marshal(record.NewAPIError(exitcode.Conflict.Errorf("rejected"))))
	for _, test := range []struct {
		httpStatus int
		body       string
		expected   bool
	}{
		{http.StatusConflict, apiError, true},
		{http.StatusInternalServerError, apiError, false},
		{http.StatusForbidden, "<html>a proxy's page</html>", false},
	} {
		err := parseErrorResponse(&http.Response{StatusCode: test.httpStatus, Body: io.NopCloser(strings.NewReader(test.body))})
		if _, actual := errors.AsType[permanentError](err); actual != test.expected {
			t.Errorf("status %d: expected permanent=%v, actual %v (%v)", test.httpStatus, test.expected, actual, err)
		}
	}
}

func TestRetryReportsAnOutageOnceAndEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reports []error
		c := &client{idleTimeout: initialIdleTimeout, reportConnectionChange: func(err error) { reports = append(reports, err) }}
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		attemptCount := 0
		err := c.retryRequest(ctx, func() error {
			attemptCount++
			return io.ErrUnexpectedEOF
		})
		if actual := cli.GetExitStatus(err); actual != exitcode.TempFail {
			t.Errorf("expected status %d, actual %d (%v)", exitcode.TempFail, actual, err)
		}
		// Six delays double from 25ms. After those, each is between 625ms and 1.25s.
		if len(reports) != 1 || attemptCount < 13 || attemptCount > 22 {
			t.Errorf("expected 1 report and 13 to 22 attempts, actual %v and %d", reports, attemptCount)
		}
	})
}

func TestResentControlIsForwardedOnceAndAlwaysAcknowledged(t *testing.T) {
	w := newTestWorker(t, http.NotFound)
	var forwarded bufferCloser
	w.spawnStdin = &forwarded
	w.clockSkewMs.Store(5000)
	order := fmt.Sprintf("%s\n", record.Marshal(record.Order{Kind: record.KindRun, Run: "r2", Thread: "a", ExpiresAt: 65_000}))
	const (
		control      = `{"kind":"steer","run":"r2","thread":"a","seq":7}` + "\n"
		staleControl = `{"kind":"cancel","run":"r1","thread":"a","seq":8}` + "\n"
		release      = `{"kind":"release","run":"r2","thread":"a"}` + "\n"
		stopped      = `{"kind":"stopped"}` + "\n"
	)
	// The first connection breaks in the middle of a line.
	if err := w.readOrderStream(strings.NewReader(order + control + release[:10])); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("expected %v, actual %v", io.ErrUnexpectedEOF, err)
	}
	if err := w.readOrderStream(strings.NewReader(control + "\n" + staleControl + release + stopped)); err != nil {
		t.Errorf("expected no error, actual %v", err)
	}

	orderLine, actualControls, _ := strings.Cut(forwarded.String(), "\n")
	var actualOrder record.Order
	if err := record.Unmarshal([]byte(orderLine), &actualOrder); err != nil || actualOrder.ExpiresAt != 60_000 {
		t.Errorf("expected an order that expires at 60000, actual %s (error: %v)", orderLine, err)
	}
	if expected := control + release; actualControls != expected {
		t.Errorf("expected the controls %q, actual %q", expected, actualControls)
	}
	if expected := []int64{7, 7, 8}; !slices.Equal(w.pendingAcks, expected) {
		t.Errorf("expected the acknowledgements %v, actual %v", expected, w.pendingAcks)
	}
	if len(w.activeOrders) != 0 {
		t.Errorf("expected no active order after the release, actual %v", w.activeOrders)
	}
}

func TestUploadSplitsBatchesThatAProxyRejects(t *testing.T) {
	const maxRequestBytes = 30
	var mu sync.Mutex
	var stored bytes.Buffer
	w := newTestWorker(t, func(response http.ResponseWriter, request *http.Request) {
		if request.ContentLength > maxRequestBytes {
			response.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		_, _ = stored.ReadFrom(request.Body)
		fmt.Fprint(response, "[]")
	})
	var expected []byte
	for n := range 20 {
		expected = fmt.Appendf(expected, "{\"n\":%d}\n", n)
	}
	if err := w.uploadRecords(t.Context(), bytes.NewReader(expected), func() {}); err != nil {
		t.Fatalf("expected no error, actual %v", err)
	}
	mu.Lock()
	defer mu.Unlock()
	if !bytes.Equal(stored.Bytes(), expected) {
		t.Errorf("expected the records %q, actual %q", expected, stored.Bytes())
	}
}
