// Package spawn is the second stage of the pipeline. It executes orders: it starts and
// supervises agents, speaks their protocols, and prints their raw output. Every order gets one
// run-start and one run-end. The run-end is printed only when the run's processes are gone, or
// when its agent is kept for the thread's next run.
//
// run.go lists the steps of a run, process.go starts their processes, and event_loop.go is
// where they wait.
package spawn

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"

	"convoy/lib/config"
	"convoy/lib/execution/supervise"
	"convoy/lib/record"
	"convoy/lib/runtime"
	"convoy/lib/textutil"
)

// maxActiveRuns is how many runs may have processes at once. Further runs wait, and emit heartbeats.
const maxActiveRuns = 1000

// whyOutputClosed cancels a run whose records cannot be written any more. It is reported as a
// shutdown, but uses the forced grace period.
const whyOutputClosed = "hang-up"

// Options configure Run and RunOnce.
type Options struct {
	Runtimes     map[string]config.Runtime // this machine's runtime definitions
	Database     string                    // this machine's database, including any password
	ConfigPath   string                    // the config file, which a sandbox hides
	ReportError  func(error)               // called for each invalid input line
	OutputClosed <-chan struct{}           // closed when the output has no reader any more

	// The timeouts in Defaults and the variables in Env apply where an order has none. The sandbox settings are added to its own.
	Defaults record.Settings
	Env      map[string]string
}

// A stage is the state that all runs share.
type stage struct {
	Options
	writer       *outputWriter
	pool         supervise.Pool
	freeSlots    chan struct{} // a semaphore: each active run has received one value
	host         string
	inheritedEnv []string
	databaseEnv  map[string]string // the variables that were removed from inheritedEnv

	mu           sync.Mutex
	runs         map[string]*run
	warmAgents   map[string]*agent // by thread
	activeCount  int               // runs and warm processes
	shuttingDown bool              // new runs are cancelled before they start
	closing      bool              // done is closed as soon as activeCount is zero
	done         chan struct{}
}

func newStage(out io.Writer, opts Options) *stage {
	databaseEnv := extractDatabaseVariables(opts.Database) // this must precede os.Environ
	s := &stage{
		Options:      opts,
		writer:       newOutputWriter(out),
		freeSlots:    make(chan struct{}, maxActiveRuns),
		host:         supervise.GetHostName(),
		inheritedEnv: os.Environ(),
		databaseEnv:  databaseEnv,
		runs:         map[string]*run{},
		warmAgents:   map[string]*agent{},
		done:         make(chan struct{}),
	}
	for range maxActiveRuns {
		s.freeSlots <- struct{}{}
	}
	return s
}

// Run executes the orders and controls that it reads from in. It returns when all runs have
// ended after the end of the input, or after ctx is canceled, which cancels them.
func Run(ctx context.Context, in io.Reader, out io.Writer, opts Options) error {
	s := newStage(out, opts)
	s.pool.Prefork()
	readResult := make(chan error, 1)
	go func() {
		passthrough := s.writer.newQueue()
		readResult <- record.Read(record.NewLineReader(in, nil), opts.ReportError, func(line *record.Line) error {
			return s.handleInputLine(line, passthrough)
		})
		// No lease renewal can arrive after the end of the input.
		s.beginClosing(record.WhyLeaseLost, func(r *run) bool { return r.Follow })
	}()
	err := s.waitUntilDone(ctx)
	select {
	case readErr := <-readResult:
		return cmp.Or(err, readErr)
	default:
		return err
	}
}

// waitUntilDone returns when the stage is closed and all its records are written. It shuts the
// stage down if ctx is canceled or the output fails.
func (s *stage) waitUntilDone(ctx context.Context) (err error) {
	defer s.pool.Close()
	canceled := ctx.Done()
	outputClosed := s.OutputClosed
	writeFailed := s.writer.failed
	for {
		why := whyOutputClosed
		select {
		case <-s.done:
			return cmp.Or(s.writer.Close(), err)
		case <-canceled:
			canceled = nil
			why = record.WhyShutdown
		case <-outputClosed:
			outputClosed = nil
			err = syscall.EPIPE
		case <-writeFailed:
			writeFailed = nil
		}
		s.mu.Lock()
		s.shuttingDown = true
		s.mu.Unlock()
		s.beginClosing(why, func(*run) bool { return true })
	}
}

func newCancelControl(why string) record.Control {
	return record.Control{Head: record.Head{Kind: record.KindCancel}, Why: why}
}

// beginClosing cancels each run for which shouldCancel returns true, terminates the warm
// processes, and lets the stage end once nothing is active.
func (s *stage) beginClosing(why string, shouldCancel func(*run) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.runs {
		if shouldCancel(r) {
			r.controls.putItem(newCancelControl(why))
		}
	}
	s.closing = true
	for thread := range s.warmAgents {
		s.evictWarmProcessLocked(thread, true)
	}
	s.closeIfIdleLocked()
}

// decrementActiveLocked records that one run or warm process has ended. The caller holds s.mu.
func (s *stage) decrementActiveLocked() {
	s.activeCount--
	s.closeIfIdleLocked()
}

func (s *stage) closeIfIdleLocked() {
	if s.activeCount > 0 || !s.closing {
		return
	}
	select {
	case <-s.done:
	default:
		close(s.done)
	}
}

// handleInputLine starts an order or routes a control. It copies any other record to passthrough.
func (s *stage) handleInputLine(line *record.Line, passthrough *outputQueue) error {
	switch line.Kind {
	case record.KindRun:
		var order record.Order
		if err := line.Decode(&order); err != nil {
			return err
		}
		definition, runtimeErr := runtime.Find(order.Runtime, s.Runtimes)
		started := s.startRun(RunRequest{Order: order, Runtime: definition}, runtimeErr)
		if started == nil {
			return line.Errorf("run %s is already in progress", textutil.FormatOneLine(order.Run, 80))
		}
	case record.KindAnswer, record.KindSteer, record.KindCancel, record.KindInput, record.KindResize, record.KindLease, record.KindRelease:
		var control record.Control
		if err := line.Decode(&control); err != nil {
			return err
		}
		s.routeControl(control)
	default:
		for passthrough.isFull() {
			<-passthrough.drained
		}
		passthrough.enqueueRecords(append(slices.Clip(line.JSON), '\n'))
	}
	return nil
}

func (s *stage) routeControl(control record.Control) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.runs[control.Run]
	if control.Kind == record.KindRelease {
		if r != nil {
			r.released = true
		}
		s.evictWarmProcessLocked(control.Thread, false)
	} else if r != nil {
		r.controls.putItem(control)
	}
}

// startRun executes request in a new goroutine. It returns nil if a run with the same ID is
// in progress. If runtimeErr is not nil, the run only reports that error.
func (s *stage) startRun(request RunRequest, runtimeErr error) *run {
	s.applyDefaults(&request.Order)
	runID := request.Run
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.runs[runID] != nil {
		return nil
	}
	r := newRun(s, request)
	if s.shuttingDown {
		r.controls.putItem(newCancelControl(record.WhyShutdown))
	}
	s.runs[runID] = r
	s.activeCount++
	go func() {
		r.executeSteps(runtimeErr)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.runs, runID)
		s.decrementActiveLocked()
	}()
	return r
}

func (s *stage) applyDefaults(order *record.Order) {
	order.Run = cmp.Or(order.Run, record.NewID())
	order.TimeoutMs = cmp.Or(order.TimeoutMs, s.Defaults.TimeoutMs)
	order.NoOutputTimeoutMs = cmp.Or(order.NoOutputTimeoutMs, s.Defaults.NoOutputTimeoutMs)
	order.GraceMs = cmp.Or(order.GraceMs, s.Defaults.GraceMs)
	order.Sandbox = order.Sandbox || s.Defaults.Sandbox
	order.SandboxRead = slices.Concat(order.SandboxRead, s.Defaults.SandboxRead)
	order.SandboxWrite = slices.Concat(order.SandboxWrite, s.Defaults.SandboxWrite)
	if len(s.Env) > 0 {
		env := maps.Clone(s.Env)
		maps.Copy(env, order.Env)
		order.Env = env
	}
}
