package spawn

// This file defines the steps of a run. One goroutine owns a run from its order to its
// run-end: only that goroutine numbers the run's records and calls its driver. A step starts
// processes with startProcess and waits with handleNextEvent, so that heartbeats, controls
// and the lease are handled in the same way during every step.

import (
	"bytes"
	"errors"
	"time"

	"convoy/lib/execution/sourceguard"
	"convoy/lib/execution/supervise"
	"convoy/lib/execution/worktree"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// A run is the state of one order while it is executed.
type run struct {
	RunRequest
	stage    *stage
	controls *mailbox[record.Control]
	released bool // a release control has arrived; guarded by stage.mu

	// The result.
	start     record.RunStart
	end       record.RunEnd // end.Reason is set as soon as the end is decided
	startedAt time.Time
	spawnErr  error // why the agent could not start

	// The output.
	redaction     redaction
	recordCount   int64
	recordBuffer  bytes.Buffer // encoded records that are not in queue yet
	encoder       *record.Encoder
	queue         *outputQueue
	reportedUsage record.Usage // the usage in the last heartbeat
	startedLate   bool         // the run-start was emitted before the agent started

	// The event loop.
	timer      *time.Timer
	lease      lease
	foreground *childProcess // the process of the current step: the agent, the setup or git
	holdsSlot  bool
	finalizing bool // only cleanup remains, which no control can interrupt

	hostSlot *supervise.RunLock // the CONVOY_SLOT of the processes that the run has started, if any

	confinement confinement

	// The worktree, if the order has one.
	tree       *worktree.Tree
	lockHolder *childProcess // holds the worktree's lock from the first git command to the last
	jobBegun   bool          // tree.BeginJob has succeeded for the agent, so tree.FinishJob is due

	reviewedCommit string // the commit whose diff is in the prompt of a review

	// The agent.
	agent             *agent                  // nil before and after runAgent
	agentExit         *supervise.Exit         // nil until the agent's process tree is gone
	parser            *adapter.OutputParser   // nil until the agent has started, and for plain text output
	deferredControls  []record.Control        // controls that arrived before the agent started
	openRequests      map[string]record.Event // requests that wait for a user's answer, by approval ID
	loopDetector      *policy.LoopDetector    // set with parser
	watchdog          supervise.Watchdog
	outputReceived    bool // output has arrived since the last watchdog update
	cancelRequested   bool // the driver asked the agent to stop, so the agent's exit is not the end reason
	shutdownRequested bool // the turn is done, and the agent has been told to exit
	agentExiting      bool // the supervisor is terminating the agent's process tree
	unreachableMarker supervise.UnreachableMarker
	sourceGuard       *sourceguard.Guard // nil unless the agent has a worktree and reports tool calls
}

// errRunEnded is returned by a step that stopped because the run's end was decided.
var errRunEnded = errors.New("the run was ended")

func newRun(s *stage, request RunRequest) *run {
	r := &run{
		RunRequest: request,
		stage:      s,
		controls:   newMailbox[record.Control](),
		startedAt:  time.Now(),
		queue:      s.writer.newQueue(),
	}
	r.encoder = record.NewEncoder(&r.recordBuffer)
	r.lease = newLease(&r.Order, r.startedAt)
	return r
}

// executeSteps executes the whole run, and emits its run-end last. runtimeErr is the error
// from looking up the order's runtime, if any; the run then only reports that error.
func (r *run) executeSteps(runtimeErr error) {
	r.timer = time.NewTimer(time.Hour) // handleNextEvent resets it before each use
	defer r.timer.Stop()
	r.beginRedaction()

	r.runStep(func() error { return r.prepareOrder(runtimeErr) })
	r.handleControls()
	r.runStep(r.acquireSlot)
	if r.Batch != nil {
		r.runStep(r.lockWorktree)
		r.runStep(r.runMerge) // this ends the run
	} else if r.Worktree != "" {
		r.runStep(r.lockWorktree)
		r.runStep(r.prepareWorktree)
		r.runStep(r.runSetup)
		r.runStep(r.beginPrerequisiteMerge)
		r.runStep(r.beginWorktreeJob)
		r.runStep(r.revertProtectedFiles)
		r.runStep(r.prepareReview)
	}
	r.runStep(r.runAgentWithCheckLock)

	// These steps run however the run has ended. Each does nothing if the step that it
	// completes or undoes was skipped.
	r.finalizing = true
	r.removeRestoredFiles()
	r.finalizeWorktree()
	r.verifyPrerequisiteMerge()
	r.reportProtectedFiles()
	r.emitPatch()
	r.verifyReviewedCommit()
	r.checkSourceCheckout()
	r.reportSandbox()
	r.unlockWorktree()
	r.hostSlot.Release()
	r.releaseSlot()
	r.emitRunEnd()
}

// runStep calls step unless the run has ended. If step returns an error and no other end was
// decided meanwhile, the run ends with that error as its spawn error.
func (r *run) runStep(step func() error) {
	if r.hasEnded() {
		return
	}
	if err := step(); err != nil && !r.hasEnded() {
		r.failWithSpawnError(err)
	}
}

// hasEnded reports whether the run's end is decided. Its processes may still be running.
func (r *run) hasEnded() bool { return r.end.Reason != "" }

// setEnd decides the run's end, unless it is already decided.
func (r *run) setEnd(end record.RunEnd) {
	if !r.hasEnded() {
		r.end = end
	}
}

// acquireSlot waits until fewer than maxActiveRuns runs are active.
func (r *run) acquireSlot() error {
	r.holdsSlot = r.waitForChannel(r.stage.freeSlots)
	if !r.holdsSlot {
		return errRunEnded
	}
	return nil
}

func (r *run) releaseSlot() {
	if r.holdsSlot {
		r.stage.freeSlots <- struct{}{}
	}
}
