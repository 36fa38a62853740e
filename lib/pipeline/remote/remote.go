// Package remote runs the pipeline with its first and last stages on a server. Orders come from
// convoy-serve, convoy-spawn and convoy-normalize run locally, and their records are uploaded.
// Any request may be interrupted and retried without losing or duplicating an order, control or record.
package remote

import (
	"cmp"
	"context"
	"crypto/x509"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"convoy/lib/config"
	"convoy/lib/pipeline"
	"convoy/lib/record"
)

// KeyVariable is the environment variable that holds the worker's API key. Agents do not inherit it.
const KeyVariable = "CONVOY_API_KEY"

// shortRetryTimeout is how long a request is retried when no run's output depends on it.
const shortRetryTimeout = 2 * time.Second

// Options configure a remote worker.
type Options struct {
	URL, Key    string
	RootCAs     *x509.CertPool // nil selects the system's
	Session     record.RemoteSession
	Config      config.Flags                // passed to convoy-spawn
	Sandbox     bool                        // passed to convoy-spawn
	Cwd         string                      // if not "", the working directory of every run
	Runtimes    map[string]string           // maps an order's runtime to the one that replaces it
	OnReady     func(*record.RemoteSession) // called once the worker is registered; may be nil
	OnRunEnd    func(*record.RunEnd)        // called for each run-end that the server has stored
	ReportError func(error)
}

type worker struct {
	Options
	*client
	spawnStdin io.WriteCloser

	// Only the goroutine that called Run uses these.
	attempt      int64
	activeOrders map[string]*activeOrder // by thread name

	// Only uploadRecords uses this. It is set once a proxy has rejected a batch as too large.
	hasSizeLimit bool

	ackMu       sync.Mutex
	pendingAcks []int64 // the seq of each control that the next heartbeat acknowledges
	ackAdded    chan struct{}
}

func newWorker(opts Options) (*worker, error) {
	client, err := newClient(opts)
	if err != nil {
		return nil, err
	}
	opts.Session.Kind = record.KindSession
	opts.Session.Session = record.NewID()
	return &worker{
		Options:      opts,
		client:       client,
		activeOrders: map[string]*activeOrder{},
		ackAdded:     make(chan struct{}, 1),
	}, nil
}

// Run registers a worker, and executes its orders until the server ends the session or a stage exits.
// Canceling ctx shuts the worker down cleanly.
func Run(ctx context.Context, opts Options) error {
	w, err := newWorker(opts)
	if err != nil {
		return err
	}
	if err := w.postSessionState("register", &w.Session); err != nil {
		return err
	}
	w.Session.Attempt = 0
	w.reportConnectionChange = w.ReportError
	w.idleTimeout = 4 * record.DurationFromMs(w.Session.KeepAliveIntervalMs())
	if w.OnReady != nil {
		w.OnReady(&w.Session)
	}
	pipelineErr := w.runPipeline(ctx)
	disconnectErr := w.postSessionState("disconnect", &record.RemoteSession{})
	return cmp.Or(pipelineErr, disconnectErr)
}

// postSessionState sends the session's state to endpoint, and decodes the reply into response.
func (w *worker) postSessionState(endpoint string, response *record.RemoteSession) error {
	retryCtx, cancel := context.WithTimeout(context.Background(), shortRetryTimeout)
	defer cancel()
	return w.retryRequest(retryCtx, func() error {
		return w.postRequest(context.Background(), endpoint, w.encodeSessionState(false), decodeInto(response))
	})
}

// runPipeline runs the local stages, the order stream, the upload and the heartbeats until all have ended.
func (w *worker) runPipeline(shutdownCtx context.Context) error {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, KeyVariable+"=") })
	spawnCmd := pipeline.NewStageCommand("convoy-spawn", w.Config.FormatArgs()...)
	spawnCmd.Env = env
	if w.Sandbox {
		spawnCmd.Args = append(spawnCmd.Args, "--sandbox")
	}
	normalizeCmd := pipeline.NewStageCommand("convoy-normalize")
	normalizeCmd.Env = env
	records, normalizeStdout, err := os.Pipe()
	if err != nil {
		return err
	}
	w.spawnStdin, err = pipeline.StartStages(normalizeStdout, spawnCmd, normalizeCmd)
	_ = normalizeStdout.Close()
	if err != nil {
		return err
	}

	uploadCtx, cancelUpload := context.WithCancel(context.Background())
	defer cancelUpload()
	streamCtx, cancelStream := context.WithCancel(uploadCtx)
	defer cancelStream()
	var spawnErr, uploadErr error
	var goroutines sync.WaitGroup
	goroutines.Go(func() {
		spawnErr = pipeline.WaitForStage(spawnCmd)
		cancelStream()
	})
	goroutines.Go(func() {
		uploadErr = w.uploadRecords(uploadCtx, records, cancelStream)
		cancelStream()
	})
	goroutines.Go(func() { w.sendHeartbeats(streamCtx) })
	streamErr := w.streamOrders(streamCtx, shutdownCtx)
	_ = w.spawnStdin.Close()
	cancelStream()

	// The upload of the remaining records is retried for one more lease duration.
	uploadDeadline := time.AfterFunc(record.DurationFromMs(w.Session.LeaseMs), cancelUpload)
	defer uploadDeadline.Stop()
	goroutines.Wait()
	normalizeErr := pipeline.WaitForStage(normalizeCmd)
	return cmp.Or(streamErr, uploadErr, normalizeErr, spawnErr)
}
