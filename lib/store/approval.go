package store

// This file stores the approval requests that wait for a user, and delivers the answers.

import (
	"cmp"
	"context"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

const defaultAskTimeout = 12 * time.Hour

// An approval is a row of the approvals table.
type approval struct {
	id        string
	run       string // "" for the request of a durable step or of changes, which outlives its run
	decision  string // "" while the request is open
	decidedBy string
	request   record.Event
}

// openApproval stores a request of the active run r, unless spawn has answered it or no answer could reach r.
func (tx *tx) openApproval(t *thread, r *run, request *record.Event) {
	if request.Decision != "" || request.ApprovalID == "" || r.worker == "" {
		return
	}
	timeout := cmp.Or(tx.getAskTimeout(t), defaultAskTimeout)
	tx.execSQL(`INSERT INTO approvals VALUES ($1, $2, $3, $4, $5, '', '', $6) ON CONFLICT (id) DO NOTHING`,
		sanitizeText(request.ApprovalID), t.id, r.id, tx.getTime(), tx.getTime().Add(timeout), jsonColumn{request})
	tx.notifyOnCommit(QueueTopic)
}

// getAskTimeout returns the --ask-timeout of the message that t is processing, or 0.
func (tx *tx) getAskTimeout(t *thread) time.Duration {
	m := tx.findFirstMessage(t, record.StateStreaming)
	if m == nil {
		return 0
	}
	return record.DurationFromMs(m.settings.AskTimeoutMs)
}

func (tx *tx) hasOpenApproval(t *thread) bool {
	return tx.hasRows(`SELECT 1 FROM approvals WHERE thread = $1 AND decision = ''`, t.id)
}

// saveVerdict closes the request with this id, if it is an open request of t.
func (tx *tx) saveVerdict(t *thread, id string, verdict record.Verdict) {
	decision := cmp.Or(verdict.Decision, record.DecisionDeny)
	rowCount := tx.execSQL(`UPDATE approvals SET decision = $3, decided_by = $4 WHERE id = $1 AND thread = $2 AND decision = ''`,
		sanitizeText(id), t.id, sanitizeText(decision), sanitizeText(verdict.By))
	if rowCount > 0 {
		tx.notifyOnCommit(QueueTopic)
	}
}

// resolveApproval closes a request, and logs and returns its approval-resolved event.
func (tx *tx) resolveApproval(t *thread, runID, id string, verdict record.Verdict, reason string) *record.Event {
	tx.saveVerdict(t, id, verdict)
	event := &record.Event{
		Head:       record.Head{Kind: record.KindApprovalResolved, Run: runID},
		ApprovalID: id,
		Verdict:    verdict,
		Text:       reason,
		Durable:    runID == "",
	}
	tx.logEvent(t, runID, event)
	return event
}

// closeApprovals denies the open requests of r, which is ending.
func (tx *tx) closeApprovals(t *thread, r *run) {
	ids := tx.queryRows(`SELECT id FROM approvals WHERE thread = $1 AND decision = '' AND run = $2 ORDER BY created, id`, t.id, r.id).collectStrings()
	for _, id := range ids {
		tx.resolveApproval(t, r.id, id, record.Verdict{Decision: record.DecisionDeny, By: record.ByRunEnd}, "")
	}
}

// lockApproval returns the request with this id and its locked thread, or two nils.
func (tx *tx) lockApproval(id string) (*thread, *approval) {
	t := tx.queryThread(`SELECT `+threadColumns+` FROM threads WHERE id = (SELECT thread FROM approvals WHERE id = $1) FOR UPDATE`, id)
	if t == nil {
		return nil, nil
	}
	a := &approval{id: id}
	found := tx.queryRows(`SELECT run, decision, decided_by, request FROM approvals WHERE id = $1`, id).
		scanOne(&a.run, &a.decision, &a.decidedBy, jsonColumn{&a.request})
	if !found {
		return nil, nil
	}
	return t, a
}

// lockOnlyOpenApproval is like lockApproval, for the open request of the named thread. It fails
// tx if that thread exists and does not have exactly one.
func (tx *tx) lockOnlyOpenApproval(threadName string) (*thread, *approval) {
	t := tx.lockThreadByName(threadName)
	if t == nil {
		return nil, nil
	}
	ids := tx.queryRows(`SELECT id FROM approvals WHERE thread = $1 AND decision = ''`, t.id).collectStrings()
	switch len(ids) {
	case 1:
		return tx.lockApproval(ids[0])
	case 0:
		tx.setError(exitcode.NoResult.Errorf("thread %s has no open request", t.name).Hintf("convoy-ls approvals lists those that are open"))
	default:
		tx.setError(exitcode.Conflict.Errorf("thread %s has %d open requests", t.name, len(ids)).Hintf("give the ID of one, as convoy-ls approvals lists it"))
	}
	return nil, nil
}

// answerApproval resolves the open request a, delivers the answer to its run or step, and saves t.
func (tx *tx) answerApproval(t *thread, a *approval, verdict record.Verdict, reason string) *record.Event {
	event := tx.resolveApproval(t, a.run, a.id, verdict, reason)
	switch {
	case a.request.Type == record.RequestChanges && event.Durable:
		tx.answerChangesRequest(t, &a.request, event)
	case event.Durable:
		tx.answerApprovalStep(t, event)
	default:
		tx.enqueueControl(t, record.KindAnswer, record.Control{ApprovalID: a.id, Verdict: verdict, Text: reason})
	}
	tx.saveThread(t)
	event.Thread = t.name
	event.Seq = t.seq
	event.At = tx.getTime()
	return event
}

// AnswerRequest answers a request with words, the arguments of convoy-answer, and returns the approval-resolved event.
// id may also name a thread that has one open request.
func (db *DB) AnswerRequest(ctx context.Context, id string, words []string) (event *record.Event, err error) {
	err = db.runTransaction(ctx, durableCommit, func(tx *tx) {
		t, a := tx.lockApproval(sanitizeText(id))
		if a == nil {
			t, a = tx.lockOnlyOpenApproval(id)
		}
		switch {
		case a == nil:
			tx.setError(exitcode.NoResult.Errorf("no request or hook %q", textutil.TruncateUTF8(id, maxNameBytes)).
				Hintf("convoy-ls approvals and convoy-ls steps --state waiting list those that are open"))
		case a.decidedBy == record.ByRunEnd:
			tx.setError(exitcode.Conflict.Errorf("request %s is closed: its run ended, or the agent withdrew it", id))
		case a.decision != "":
			tx.setError(exitcode.Conflict.Errorf("request %s is already answered: %s, by %s", id, a.decision, a.decidedBy))
		default:
			verdict, reason, err := a.request.ParseAnswer(words)
			tx.setError(err)
			event = tx.answerApproval(t, a, verdict, reason)
		}
	})
	return event, err
}

// listGrantedRequests returns the requests of t that were answered with "always".
func (tx *tx) listGrantedRequests(t *thread) (requests []record.Event) {
	rows := tx.queryRows(`SELECT request FROM approvals WHERE thread = $1 AND decision = 'always'`, t.id)
	for _, request := range collectRows(rows, func(event *record.Event) []any { return []any{jsonColumn{event}} }) {
		requests = append(requests, *request)
	}
	return requests
}

// An Approval is the listing record of an open request.
type Approval struct {
	record.Event
	ExpiresAt record.Time `json:"expiresAt,omitempty"`
}

// ListApprovals lists the open requests that match filter, oldest first. It ignores filter.State.
func (db *DB) ListApprovals(ctx context.Context, filter Filter) (approvals []*Approval, err error) {
	filter.State = ""
	err = db.runQueries(ctx, func(tx *tx) {
		where, args := filter.buildWhereClause(tx, "", "a.created")
		rows := tx.queryRows(`SELECT a.request, t.name, a.created, a.due FROM approvals a JOIN threads t ON t.id = a.thread `+
			where+` AND a.decision = '' ORDER BY a.created, a.id`, args...)
		approvals = collectRows(rows, func(a *Approval) []any { return []any{jsonColumn{&a.Event}, &a.Thread, &a.At, &a.ExpiresAt} })
	})
	for _, a := range approvals {
		if a.ExpiresAt >= Forever {
			a.ExpiresAt = 0
		}
	}
	return approvals, err
}
