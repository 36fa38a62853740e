package spawn

// This file keeps an agent process warm, that is, running between two runs of its thread.
//
// A warm process keeps its scope and its last deadline, so it cannot outlive the lease. It is
// reused only for an order that would have started an identical process.

import (
	"cmp"
	"maps"
	"reflect"

	"convoy/lib/execution/supervise"
	"convoy/lib/record"
)

// maxBacklogBytes is how much of a warm process's output is read between runs. After that,
// its writes block until the next run.
const maxBacklogBytes = 4 << 20

// A warmRequest asks monitorWarmProcess to hand its process over to a run, or to terminate it.
type warmRequest struct {
	handover chan bool // receives whether the process is reusable; nil requests termination
	forced   bool      // terminate with the forced grace period
}

// cacheWarmProcess keeps the agent for the thread's next order, and reports whether it could.
func (r *run) cacheWarmProcess() bool {
	a := r.agent
	turn := r.parser.Turn
	orderAllowsReuse := r.Follow && r.Thread != "" && r.Worktree == ""
	runtimeAllowsReuse := r.Runtime.Capabilities.Warm && a.launch.Driver != nil
	if !orderAllowsReuse || !runtimeAllowsReuse || turn.Result.Outcome != record.Succeeded || a.midLine {
		return false
	}
	s := r.stage
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing || r.released {
		return false
	}
	s.evictWarmProcessLocked(r.Thread, false)
	a.order.SessionID = cmp.Or(turn.SessionID, r.start.SessionID)
	a.warmRequests = make(chan warmRequest, 1)
	r.transferHostSlot(a)
	s.warmAgents[r.Thread] = a
	s.activeCount++
	go s.monitorWarmProcess(a, a.warmRequests)
	return true
}

// evictWarmProcessLocked terminates the warm process of thread, if any. The caller holds s.mu.
func (s *stage) evictWarmProcessLocked(thread string, forced bool) {
	if a := s.warmAgents[thread]; a != nil {
		delete(s.warmAgents, thread)
		a.warmRequests <- warmRequest{forced: forced}
	}
}

// monitorWarmProcess reads the output of a until a is handed over or gone. Even if the process
// exits, a stays in s.warmAgents until its one request arrives, so that every request is answered.
func (s *stage) monitorWarmProcess(a *agent, requests <-chan warmRequest) {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.decrementActiveLocked()
	}()
	backlogBytes := 0
	reusable := true
	exited := false
	for requests != nil || !exited {
		processEvents := a.process.Events
		driverOutput := a.driverOutput
		if exited || reusable && backlogBytes > maxBacklogBytes {
			processEvents = nil
			driverOutput = nil
		}
		var event supervise.Event
		select {
		case request := <-requests:
			if request.handover != nil {
				reusable = reusable && !a.hasDriverFailed()
				request.handover <- reusable
				if reusable {
					return
				}
			}
			requests = nil
			reusable = false
			a.terminateProcess(request.forced)
		case event = <-processEvents:
		case line := <-driverOutput:
			event = supervise.Event{Stream: streamDriver, Data: line}
		}
		if event.Exiting || event.Exit != nil {
			reusable = false
		}
		if reusable {
			a.backlog = append(a.backlog, event)
			backlogBytes += len(event.Data)
		}
		if event.Exit != nil {
			exited = true
			a.releaseResources()
		}
	}
}

// hasDriverFailed reports whether the driver has reported a failure since the last run.
func (a *agent) hasDriverFailed() bool {
	return a.driverMessages.containsItem(func(message driverMessage) bool { return message.failure != nil })
}

func (a *agent) terminateProcess(forced bool) {
	exitTimeout := a.getExitTimeout(a.order.Settings)
	gracePeriod := getGracePeriod(a.order.Settings)
	if forced {
		exitTimeout = min(exitTimeout, maxForcedGracePeriod/2)
		gracePeriod = min(gracePeriod, maxForcedGracePeriod)
	}
	a.process.CloseStdin()
	a.process.Terminate(supervise.TerminationCause{Reason: record.ReasonExit}, exitTimeout, gracePeriod)
}

// acquireWarmProcess returns the thread's warm process if it can serve this run. Otherwise it
// terminates that process, waits until it is gone or the run ends, and returns nil.
func (r *run) acquireWarmProcess() *agent {
	s := r.stage
	s.mu.Lock()
	a := s.warmAgents[r.Thread]
	delete(s.warmAgents, r.Thread)
	s.mu.Unlock()
	if a == nil {
		return nil
	}
	var request warmRequest
	if r.canReuseProcessOf(&a.order) {
		request.handover = make(chan bool)
	}
	a.warmRequests <- request
	// The monitor replies without waiting for the process, so this needs no event loop.
	if request.handover != nil && <-request.handover {
		return a
	}
	r.waitForChannel(a.closed)
	return nil
}

// canReuseProcessOf reports whether this run resumes the session of previous with identical settings.
func (r *run) canReuseProcessOf(previous *record.Order) bool {
	return r.Follow &&
		r.SessionID != "" &&
		r.SessionID == previous.SessionID &&
		r.Scope == previous.Scope &&
		r.DB == previous.DB &&
		maps.Equal(r.Env, previous.Env) &&
		reflect.DeepEqual(r.Settings, previous.Settings)
}
