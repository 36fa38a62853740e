package store

// A wait is a step that ends because of an external event: a deadline, an answer, or the end of
// another thread. The transaction that suspends a run also checks whether its wait has ended,
// and the transaction that ends a wait also resumes its thread, so no wake-up is lost.

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// waitReasons maps the type of each step that is a wait to the reason of its waiting thread.
var waitReasons = map[string]string{
	record.StepSleep:    record.WaitDelay,
	record.StepHook:     record.WaitHook,
	record.StepApproval: record.WaitHook,
	record.StepWait:     record.WaitDependency,
}

// beginWait sets the deadline of a step that is starting, and opens its hook or request. It does nothing unless the step is a wait.
func (tx *tx) beginWait(t *thread, step *Step, call StepCall) {
	if waitReasons[step.Type] == "" {
		return
	}
	step.State = record.StepWaiting
	step.Until = 0
	if call.Timeout != 0 || step.Type == record.StepSleep {
		step.Until = tx.getTime().Add(call.Timeout)
	}
	switch step.Type {
	case record.StepHook:
		step.Token = call.Token
		var owner string
		tokenInUse := tx.queryRows(`SELECT t.name FROM steps s JOIN threads t ON t.id = s.thread
			WHERE s.token = $1 AND s.token <> '' AND s.state = 'waiting'`, step.Token).scanOne(&owner)
		if tokenInUse {
			tx.setError(exitcode.Conflict.Errorf("thread %s is already waiting for hook %s", owner, step.Token).
				Hintf("choose another token, or convoy-cancel that thread"))
		}
	case record.StepApproval:
		tx.openDurableApproval(t, step, *call.Request)
	}
}

// openDurableApproval stores the request of step without a run, so that it stays open when the run ends.
// If no user can be asked, it denies the request immediately.
func (tx *tx) openDurableApproval(t *thread, step *Step, request record.Event) {
	timeout := tx.getAskTimeout(t)
	if timeout == 0 && request.ToolCallID != "" { // a script has no default timeout, but the built-in agent does, like other agents
		timeout = defaultAskTimeout
	}
	if step.Until == 0 && timeout > 0 {
		step.Until = tx.getTime().Add(timeout)
	}
	step.Token = fmt.Sprintf("%s.%d", step.Run, t.seq)
	request.Head = record.Head{Kind: record.KindApprovalRequest, Run: step.Run}
	request.ApprovalID = step.Token
	request.Durable = true
	tx.execSQL(`INSERT INTO approvals VALUES ($1, $2, '', $3, $4, '', '', $5)`,
		step.Token, t.id, tx.getTime(), cmp.Or(step.Until, Forever), jsonColumn{&request})
	if timeout < 0 || t.worker == "" {
		request.Verdict = record.Verdict{Decision: record.DecisionDeny, By: record.ByNobody}
		step.State = record.StepExpired
		step.Output = record.Marshal(&request)
		tx.execSQL(`UPDATE steps SET output = $2 WHERE id = $1`, step.ID, step.Output)
		tx.saveVerdict(t, step.Token, request.Verdict)
	}
	tx.logEvent(t, step.Run, &request)
	tx.notifyOnCommit(QueueTopic)
}

// repeatOpenRequest logs the open request of step again, because the run that logged it was retracted.
func (tx *tx) repeatOpenRequest(t *thread, step *Step) {
	if step.Type != record.StepApproval || step.IsRecorded() {
		return
	}
	if _, a := tx.lockApproval(step.Token); a != nil {
		a.request.Run = step.Run
		tx.logEvent(t, step.Run, &a.request)
	}
}

// answerApprovalStep ends the step that waits for answer, and resumes t.
func (tx *tx) answerApprovalStep(t *thread, answer *record.Event) {
	step := tx.findStep(`token = $1 AND token <> '' AND state = 'waiting' AND thread = $2`, answer.ApprovalID, t.id)
	if step == nil {
		return
	}
	state := record.StepCompleted
	if answer.By != record.ByUser {
		state = record.StepExpired
	}
	step.Run = ""
	tx.endStep(t, step, state, record.Marshal(answer))
	tx.resumeThread(t)
}

// AnswerHook completes the hook that has this token with text. It returns nil if no hook has ever had the token.
func (db *DB) AnswerHook(ctx context.Context, token string, text []byte) (answered *record.Step, err error) {
	const latestHook = `token = $1 AND token <> '' AND type = 'hook' ORDER BY state = 'waiting' DESC, started DESC LIMIT 1`
	if len(text) > MaxStepOutputBytes {
		return nil, exitcode.Usage.Errorf("the answer is over %d MiB", MaxStepOutputBytes>>20)
	}
	token = sanitizeText(token)
	err = db.runTransaction(ctx, durableCommit, func(tx *tx) {
		answered = nil
		t := tx.queryThread(`SELECT `+threadColumns+` FROM threads WHERE id = (SELECT thread FROM steps WHERE `+latestHook+`) FOR UPDATE`, token)
		if t == nil {
			return
		}
		step := tx.findStep(`thread = $2 AND `+latestHook, token, t.id)
		switch {
		case step == nil:
		case step.State == record.StepCompleted:
			tx.setError(exitcode.Conflict.Errorf("hook %s is already answered", step.Token))
		case step.State == record.StepFailed:
			tx.setError(exitcode.Conflict.Errorf("hook %s is closed: its script has ended", step.Token))
		case step.State == record.StepExpired || tx.isPastDeadline(step):
			tx.setError(exitcode.Conflict.Errorf("hook %s has timed out", step.Token))
		default:
			step.Run = ""
			tx.endStep(t, step, record.StepCompleted, text)
			tx.resumeThread(t)
			answered = &step.Step
			answered.Head = record.Head{Kind: record.KindStep, Thread: t.name, Seq: t.seq, At: tx.getTime()}
		}
	})
	return answered, err
}

func (tx *tx) isPastDeadline(step *Step) bool { return step.Until != 0 && step.Until <= tx.getTime() }

// A StepWait holds the options of AwaitStep.
type StepWait struct {
	Thread         string // for a step of type record.StepWait, the thread that must finish
	Message        string // if set, only this message of Thread must finish
	ExitsOnSuspend bool   // the run exits when it is suspended, so it need not be stopped
}

// The results of AwaitStep.
const (
	WaitFinished  = iota // the step has ended, or the thread that it waits for has finished
	WaitSuspended        // the run is being suspended, and must not continue
	WaitPolling          // the run cannot be suspended now, so it must call AwaitStep again
)

// AwaitStep reloads the waiting step and, if its wait has not ended, suspends the run.
func (db *DB) AwaitStep(ctx context.Context, runID string, step *Step, wait StepWait) (result int, err error) {
	err = db.withActiveRun(ctx, asyncCommit, runID, func(tx *tx, t *thread, r *run) {
		if stored := tx.findStep(`id = $1`, step.ID); stored != nil {
			*step = *stored
		}
		result = tx.awaitStep(t, r, step, wait)
	})
	return result, err
}

func (tx *tx) awaitStep(t *thread, r *run, step *Step, wait StepWait) int {
	isSuspending := r.cancelReason == record.WhySuspend
	switch {
	case step.IsRecorded() && isSuspending:
		return WaitSuspended
	case step.IsRecorded():
		return WaitFinished
	case step.Type == record.StepWait && !tx.registerThreadWait(t, step, wait):
		return WaitFinished
	case tx.isPastDeadline(step) && step.Type != record.StepApproval: // the reaper denies an expired request
		state := record.StepExpired
		if step.Type == record.StepSleep {
			state = record.StepCompleted
		}
		step.Run = r.id
		tx.endStep(t, step, state, nil)
		return WaitFinished
	case !wait.ExitsOnSuspend && (r.worker == "" || !isSuspending && tx.hasRunningToolCall(t)):
		return WaitPolling
	}
	tx.suspendAtStep(t, r, step, wait.ExitsOnSuspend)
	return WaitSuspended
}

// hasRunningToolCall reports whether the built-in agent has a running tool call that is not itself
// blocked in a wait. Suspending the run would kill that call, and the next run would repeat it.
func (tx *tx) hasRunningToolCall(t *thread) bool {
	calls := tx.querySteps(`SELECT `+stepColumns+` FROM steps WHERE thread = $1 AND state = 'running' AND type = 'tool'`, t.id)
	return slices.ContainsFunc(calls, func(call *Step) bool {
		return !tx.hasRows(`SELECT 1 FROM steps
			WHERE thread = $1 AND state = 'waiting' AND taken AND (due = 0 OR due > $2) AND name LIKE $3 ESCAPE '\'`,
			t.id, tx.getTime(), toLikePattern(call.Path()+"/*"))
	})
}

// suspendAtStep suspends r until the deadline of step or of an earlier parallel wait.
func (tx *tx) suspendAtStep(t *thread, r *run, step *Step, exitsByItself bool) {
	until := cmp.Or(step.Until, Forever)
	if step.Type == record.StepApproval { // at the deadline, the reaper's denial resumes the thread
		until = Forever
	}
	if !exitsByItself { // a parallel wait can be killed before it calls AwaitStep
		earliestDeadline := Forever
		tx.queryRows(`SELECT due FROM steps WHERE thread = $1 AND state = 'waiting' AND taken AND type <> 'approval' AND due > $2
			ORDER BY due LIMIT 1`, t.id, tx.getTime()).scanOne(&earliestDeadline)
		until = min(until, earliestDeadline)
	}
	if r.cancelReason == record.WhySuspend {
		// A parallel wait has suspended the run, and may have ended since. Never postpone the due time.
		tx.execSQL(`UPDATE messages SET due = $2 WHERE thread = $1 AND state = 'streaming' AND due > $2`, t.id, until)
		return
	}
	if exitsByItself && r.cancelReason == "" {
		r.cancelReason = record.WhySuspend // with a reason set, suspendRun sends no cancel
	}
	tx.suspendRun(t, r, waitReasons[step.Type], until)
	tx.saveRun(r)
}

// registerThreadWait arranges for wait.Thread to resume t, and reports whether step must still wait.
// A thread or message that finished after the deadline of step counts as unfinished.
func (tx *tx) registerThreadWait(t *thread, step *Step, wait StepWait) bool {
	awaited := tx.lockExistingThread(wait.Thread)
	if awaited == nil {
		return false
	}
	result := MessageResult{Done: awaited.isFinished()}
	if wait.Message != "" {
		result = tx.loadMessageResult(wait.Message)
	}
	switch {
	case result.Done:
		return tx.isPastDeadline(step) && tx.getFinishTime(awaited, result.LastEnd) > step.Until
	case awaited.id == t.id:
		tx.setError(exitcode.Usage.Errorf("a script cannot wait for its own thread, %s", t.name).Hintf("send to another thread, with -t"))
	case step.Until == 0 && tx.isWaitingFor(awaited, t):
		tx.setError(exitcode.Usage.Errorf("thread %s waits for this one, %s, so they would deadlock", awaited.name, t.name).
			Hintf("wait only for the threads that the script has sent to"))
	}
	tx.execSQL(`UPDATE steps SET awaits = $2 WHERE id = $1`, step.ID, awaited.id)
	return true
}

// getFinishTime returns when end was stored or, if end is nil, when t last changed.
func (tx *tx) getFinishTime(t *thread, end *record.RunEnd) record.Time {
	finishTime := t.updated
	if end != nil {
		tx.queryRows(`SELECT at FROM log WHERE thread = $1 AND run = $2 AND NOT late ORDER BY id DESC LIMIT 1`, t.id, end.Run).scanOne(&finishTime)
	}
	return finishTime
}

// isWaitingFor reports whether the script of waiter waits for target without a timeout, directly or transitively.
func (tx *tx) isWaitingFor(waiter, target *thread) bool {
	return tx.hasRows(`WITH RECURSIVE chain (id) AS (SELECT id FROM threads WHERE id = $1 UNION
			SELECT s.awaits FROM chain JOIN steps s ON s.thread = chain.id AND s.state = 'waiting' WHERE s.awaits <> '' AND s.due = 0)
		SELECT 1 FROM chain WHERE id = $2`, waiter.id, target.id)
}

// finalizeWaits must follow whenever messages of t get a final state.
func (tx *tx) finalizeWaits(t *thread) {
	tx.resumeWaitingScripts(t)
	tx.closeWaitsOfEndedMessages(t)
}

// resumeWaitingScripts resumes the scripts that wait for t, which then check their condition again.
func (tx *tx) resumeWaitingScripts(t *thread) {
	const whereAwaiting = ` WHERE awaits = $1 AND awaits <> ''`
	// Such scripts are rare, and RETURNING makes SQLite create a temporary table.
	if !tx.hasRows(`SELECT 1 FROM steps`+whereAwaiting, t.id) {
		return
	}
	for _, id := range tx.queryRows(`UPDATE steps SET awaits = ''`+whereAwaiting+` RETURNING thread`, t.id).collectStrings() {
		if waiter := tx.lockThread(id); waiter != nil {
			tx.resumeThread(waiter)
		}
	}
}

// closeWaitsOfEndedMessages fails the open waits of the messages that have ended. It also fails
// the expired waits of unsuccessful messages, so that a retry waits again instead of replaying the timeout.
func (tx *tx) closeWaitsOfEndedMessages(t *thread) {
	for _, step := range tx.querySteps(`SELECT `+stepColumns+` FROM steps WHERE thread = $1 AND state IN ('waiting', 'expired')`, t.id) {
		var messageState string
		tx.queryRows(`SELECT state FROM messages WHERE id = $1`, step.Message).scanOne(&messageState)
		hasExpired := step.IsRecorded()
		switch {
		case messageState == record.StatePending || messageState == record.StateStreaming:
			continue
		case hasExpired && messageState == record.StateCompleted:
			continue
		case hasExpired:
			step.ErrorText = "no answer before the timeout"
		default:
			step.ErrorText = "its message ended first"
			if step.Type == record.StepApproval {
				tx.resolveApproval(t, "", step.Token, record.Verdict{Decision: record.DecisionDeny, By: record.ByRunEnd}, "")
			}
		}
		step.Run = ""
		tx.endStep(t, step, record.StepFailed, nil)
	}
}
