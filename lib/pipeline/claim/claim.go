// Package claim is the first stage of the pipeline. It leases threads, prints their orders, and then
// forwards the controls that users store in the database for those runs.
//
// It prints a lease record only after one of the run's own records has reached the database. A lease
// record therefore proves to convoy-spawn that every stage of the pipeline is working.
package claim

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"convoy/lib/config"
	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

const (
	// maxAwaitingApproval is how many runs may wait for a user's answer without occupying a slot.
	maxAwaitingApproval = 32

	// runEndTimeout is how long a stopping worker waits for run-end records after convoy-spawn has exited.
	runEndTimeout = time.Second
)

// ErrHangup reports that the next stage has stopped reading orders.
var ErrHangup = errors.New("the next stage has stopped reading orders")

// A Claimer is a registered worker.
type Claimer struct {
	Worker      *store.Worker
	ReportError func(error)
	// Unfiltered is true if Convoy started the pipeline itself, so that no stage buffers its output.
	Unfiltered bool
	// OnStart, if not nil, is called when Run begins.
	OnStart func()

	db          *store.DB
	cfg         *config.Config
	flags       Flags
	releaseLock func()
	out         *record.Writer

	threads          map[string]*leaseState // the leased threads, by thread ID
	stopAt           record.Time            // from --stop-at, or 0
	stopping         bool                   // the worker cancels its runs, and exits when they have ended
	draining         bool                   // the worker takes no new threads
	exitErr          error                  // the failure that is stopping the worker, if any
	pipelineVerified bool                   // a record of some run has reached the database
	diskFull         bool                   // the database's disk is full
	lastReap         store.ReapResult
	lastReapAt       time.Time
	lastErasureAt    time.Time
	lastHeartbeatAt  time.Time
	lastReportedText string
	printedControls  map[int64]bool // by seq, the controls that a remote worker has not acknowledged yet
}

// New registers a worker. If configure is not nil, it may modify the worker before the registration.
func New(ctx context.Context, db *store.DB, cfg *config.Config, flags Flags, configure func(*store.Worker)) (*Claimer, error) {
	worker, err := flags.buildWorker(cfg)
	if err != nil {
		return nil, err
	}
	c := newClaimer(db, cfg, flags, worker)
	if flags.StopAt != "" {
		stopAt, err := flags.StopAt.ResolveFuture(time.Now())
		if err != nil {
			return nil, exitcode.Usage.Errorf("--stop-at: %w", err)
		}
		c.stopAt = record.TimeOf(stopAt)
	}
	worker.ID = record.NewID()
	if flags.MaxCost > 0 {
		worker.RejectRuntime = c.rejectRuntimeWithoutCost
	}
	if configure != nil {
		configure(worker)
	}
	releaseLock, err := supervise.AcquireWorkerLock(worker.ID)
	if err == nil {
		c.releaseLock = releaseLock
	} else {
		// Without the lock file, other workers detect this worker's death only when its leases expire.
		worker.LockNamespaceID = ""
	}
	if err := db.RegisterWorker(ctx, worker, flags.Force); err != nil {
		c.releaseLock()
		return nil, err
	}
	return c, nil
}

func newClaimer(db *store.DB, cfg *config.Config, flags Flags, worker *store.Worker) *Claimer {
	return &Claimer{
		Worker:          worker,
		ReportError:     func(error) {},
		db:              db,
		cfg:             cfg,
		flags:           flags,
		releaseLock:     func() {},
		threads:         map[string]*leaseState{},
		lastHeartbeatAt: time.Now(),
	}
}

// Close deregisters the worker.
func (c *Claimer) Close() error {
	defer c.releaseLock()
	if err := c.db.DeregisterWorker(context.Background(), c.Worker); err != nil {
		return err
	}
	_ = c.db.EraseDeletedSecrets(context.Background()) // After a failure, the next worker does it.
	return nil
}

// Run prints orders and controls to out until no work is left. When ctx is canceled, it cancels its
// runs and waits for them to end. The caller closes hangup when out has no reader any more; unless
// the worker is stopping by then, Run returns ErrHangup immediately.
func (c *Claimer) Run(ctx context.Context, out io.Writer, hangup <-chan struct{}) error {
	c.out = record.NewWriter(out)
	if c.OnStart != nil {
		c.OnStart()
	}
	timer := time.NewTimer(0)
	shutdownRequested := ctx.Done()
	var shutdownDeadline <-chan time.Time
	for {
		queueChanged := c.db.SubscribeOnce(store.QueueTopic)
		if ctx.Err() != nil {
			c.stopping = true
		}
		if err := c.db.CheckFileIdentity(); err != nil {
			return err
		}
		delay, done, err := c.runIteration(ctx)
		// During a shutdown, convoy-spawn may exit before it reads the last release, so a write may fail.
		flushErr := c.out.Flush()
		if flushErr != nil && !c.stopping && ctx.Err() == nil {
			return cmp.Or(c.exitErr, flushErr)
		}
		if done {
			return c.exitErr
		}
		if err != nil {
			// A database error does not mean that the leases are lost, so the iteration is retried.
			c.reportErrorOnce(err)
			queueChanged = nil
			delay = store.FallbackPollInterval
			if c.stopping && shutdownDeadline == nil {
				shutdownDeadline = time.After(c.Worker.Lease)
			}
		}
		timer.Reset(delay)
		select {
		case <-queueChanged:
		case <-timer.C:
		case <-shutdownRequested:
			shutdownRequested = nil
		case <-hangup:
			if !c.stopping && ctx.Err() == nil && !c.isSpawnStopping(ctx) {
				return ErrHangup
			}
			c.stopping = true
			hangup = nil
			shutdownDeadline = time.After(runEndTimeout)
		case <-shutdownDeadline:
			return cmp.Or(c.exitErr, err)
		}
	}
}

// isSpawnStopping reports whether the database says that this worker's convoy-spawn was told to stop.
func (c *Claimer) isSpawnStopping(ctx context.Context) bool {
	poll, err := c.db.PollWorker(ctx, c.Worker)
	return err == nil && poll.Stopping
}

// reportErrorOnce reports err unless its text equals that of the previous call.
func (c *Claimer) reportErrorOnce(err error) {
	if err.Error() != c.lastReportedText {
		c.lastReportedText = err.Error()
		c.ReportError(err)
	}
}

// runIteration does everything that is due. It returns the maximum delay before the next
// iteration, and whether the worker is done.
func (c *Claimer) runIteration(ctx context.Context) (delay time.Duration, done bool, err error) {
	if err := c.runMaintenance(ctx); err != nil {
		return 0, false, err
	}
	poll, err := c.db.PollWorker(ctx, c.Worker)
	if err != nil {
		return 0, false, err
	}
	c.checkStopConditions(&poll)
	pipelineBroken := c.reconcileLeases(ctx, &poll)
	if pipelineBroken {
		return 0, true, nil
	}

	pastStopAt := c.stopAt != 0 && record.TimeOf(time.Now()) >= c.stopAt
	slots := c.planSlots(pastStopAt)
	if c.stopping || pastStopAt {
		slots.freeCount = 0
		if !c.draining || slots.hasThreadToRelease {
			c.draining = true
			// DrainWorker releases every thread that is between runs, so those that continue start first.
			if len(slots.continuing) == 0 {
				return 0, false, c.db.DrainWorker(ctx, c.Worker)
			}
		}
	}
	if c.diskFull && (len(c.threads) > 0 || poll.HasWork && !c.draining) {
		// The output of a new run could not be stored, so it would lose its lease and be repeated.
		return min(c.getRenewalInterval(), store.FallbackPollInterval), false, nil
	}
	if !poll.HasWork {
		slots.freeCount = 0
	}

	delay = c.scheduleNextPoll(&poll)
	if len(slots.continuing) > 0 || slots.freeCount > 0 {
		startedCount, err := c.startRuns(ctx, slots.continuing, slots.freeCount)
		if startedCount == 0 {
			delay = min(delay, processExitPollInterval)
		}
		return min(delay, c.getRenewalInterval()), false, err
	}
	switch {
	case len(c.threads) > 0:
		return delay, false, nil
	case c.draining:
		return 0, true, nil
	case c.flags.Follow || c.lastReap.AwaitingProcessExit:
		return delay, false, nil
	}
	hasUpcomingWork, err := c.db.HasUpcomingWork(ctx, c.Worker, c.stopAt)
	return delay, !hasUpcomingWork && err == nil, err
}

// checkStopConditions sets c.stopping if the worker has lost its registration or spent its budget,
// or if its convoy-spawn was told to stop.
func (c *Claimer) checkStopConditions(poll *store.WorkerPollResult) {
	if !poll.Registered && c.exitErr == nil {
		c.exitErr = exitcode.Conflict.Errorf("another worker has taken the name %s, or this worker sent no heartbeat for a day", c.Worker.Name)
	}
	if budget := c.describeSpentBudget(poll); budget != "" && !c.stopping {
		c.ReportError(errors.New("stopping: " + budget + "; the rest stays queued"))
		c.stopping = true
	}
	// A draining worker is marked as stopping in the database too, but its runs must continue.
	if !poll.Registered || (poll.Stopping && !c.draining) {
		c.stopping = true
	}
}

// A slotPlan says which runs a worker can start now.
type slotPlan struct {
	continuing         []string // the IDs of the leased threads whose next run is to start
	freeCount          int      // how many more threads the worker may lease
	hasThreadToRelease bool     // a leased thread is between runs, and must not continue
}

// planSlots decides which runs can start. If pastStopAt is true, only checks continue.
func (c *Claimer) planSlots(pastStopAt bool) slotPlan {
	var plan slotPlan
	awaitingApprovalCount := 0
	for id, thread := range c.threads {
		switch {
		case thread.AwaitingApproval:
			awaitingApprovalCount++
		case thread.Run != "": // Its run is in progress.
		case !c.stopping && (!pastStopAt || thread.NextRunIsCheck):
			plan.continuing = append(plan.continuing, id)
		default:
			plan.hasThreadToRelease = true
		}
	}
	plan.freeCount = c.Worker.Jobs - len(c.threads) + min(awaitingApprovalCount, maxAwaitingApproval)
	return plan
}

// startRuns starts the next run of each thread in continuing, leases up to maxNewThreads
// more threads, and prints the orders.
func (c *Claimer) startRuns(ctx context.Context, continuing []string, maxNewThreads int) (startedCount int, err error) {
	claimStartedAt := time.Now()
	claimed, err := c.db.Claim(ctx, c.Worker, continuing, maxNewThreads)
	if err != nil {
		return 0, err
	}
	for i := range claimed {
		order := completeOrder(ctx, c.db, c.cfg, c.Worker, &claimed[i])
		c.threads[order.Scope] = &leaseState{
			ID:            order.Scope,
			Thread:        order.Thread,
			Run:           order.Run,
			LeaseDeadline: order.ExpiresAt,
			renewedAt:     time.Now(),
		}
		setLocalExpiry(ctx, c.db, order, claimStartedAt)
		c.out.Write(order)
	}
	return len(claimed), nil
}
