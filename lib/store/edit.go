package store

// This file changes the configuration and the unfinished messages of a thread that is not running.

import (
	"cmp"
	"context"
	"slices"

	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
)

// An Edit is a change to a thread. A field with its zero value changes nothing.
type Edit struct {
	// Message is the id of the message that Prompt, Needs and At apply to. By default, Prompt
	// applies to the last unfinished message, and the others to the first.
	Message        string
	Prompt         string
	ExpectedPrompt string   // the edit fails if the message has another prompt
	Needs          []string // replaces the prerequisites unless it is nil
	At             record.Time
	Host           string
	Configure      func(*ThreadConfig) error // as in Draft; it is called for the thread and for each message
}

// EditThread applies edit to the named thread, entirely or not at all.
func (db *DB) EditThread(ctx context.Context, name string, edit *Edit) (view *Thread, err error) {
	err = db.runTransaction(ctx, durableCommit, func(tx *tx) {
		if len(edit.Needs) > 0 {
			tx.lockDependencyGraph()
		}
		if t := tx.lockExistingThread(name); t != nil {
			tx.setError(tx.applyEdit(t, edit))
			view = tx.describeThreads(t)[0]
		}
	})
	return view, err
}

// GetEditablePrompt returns the id and the prompt of the message whose prompt an Edit with this messageID would replace.
func (db *DB) GetEditablePrompt(ctx context.Context, name, messageID string) (id, prompt string, err error) {
	err = db.runTransaction(ctx, asyncCommit, func(tx *tx) {
		t := tx.lockExistingThread(name)
		if t == nil {
			return
		}
		messages, err := tx.selectEditedMessages(t, messageID)
		tx.setError(err)
		m, err := selectPromptMessage(t, messages)
		tx.setError(err)
		if err == nil {
			id = m.id
			tx.queryRows(`SELECT prompt FROM messages WHERE id = $1`, id).scanOne(&prompt)
		}
	})
	return id, prompt, err
}

func (tx *tx) applyEdit(t *thread, edit *Edit) error {
	messages, err := tx.selectEditedMessages(t, edit.Message)
	if err != nil {
		return err
	}
	if len(messages) == 0 && (edit.Needs != nil || edit.At != 0) {
		return newNothingQueuedError(t)
	}
	prerequisites, err := tx.resolvePrerequisites(t, edit.Needs)
	if err != nil {
		return err
	}
	if edit.Host != "" {
		tx.setError(t.pinToHost(edit.Host))
	}
	if edit.Prompt != "" {
		tx.setError(tx.replacePrompt(t, messages, edit))
	}
	if edit.Needs != nil {
		tx.replacePrerequisites(t, messages, prerequisites)
	}
	if edit.At != 0 {
		tx.setError(tx.replaceStartTime(t, messages, edit.At))
	}
	if edit.Configure != nil {
		tx.setError(tx.reconfigureThread(t, func(config *ThreadConfig) error {
			config.prerequisites = prerequisites
			return edit.Configure(config)
		}))
	}
	tx.saveThreadConfig(t)
	tx.rescheduleAndSave(t)
	tx.notifyOnCommit(QueueTopic)
	return nil
}

// loadUnfinishedMessages returns the messages of t that are pending, or that convoy-retry would requeue, oldest first.
func (tx *tx) loadUnfinishedMessages(t *thread) []*message {
	var messages []*message
	if t.isFinished() && !t.hasSucceeded() {
		messages = slices.Concat(tx.loadMessages(t, record.StateFailed, noLimit), tx.loadMessages(t, record.StateCancelled, noLimit))
		messages = slices.DeleteFunc(messages, func(m *message) bool { return m.seq < t.retryFrom })
	}
	messages = append(messages, tx.loadMessages(t, record.StatePending, noLimit)...)
	slices.SortFunc(messages, func(a, b *message) int { return cmp.Compare(a.seq, b.seq) })
	return messages
}

// selectEditedMessages returns the unfinished messages of t or, if messageID is not "", only that one.
func (tx *tx) selectEditedMessages(t *thread, messageID string) ([]*message, error) {
	if t.isLeased() {
		return nil, exitcode.Conflict.Errorf("thread %s is running, so it cannot be edited", t.name).
			Hintf("convoy-pause --wait holds it after this message, and convoy-cancel stops it")
	}
	messages := tx.loadUnfinishedMessages(t)
	if messageID == "" {
		return messages, nil
	}
	index := slices.IndexFunc(messages, func(m *message) bool { return m.id == messageID })
	if index < 0 {
		return nil, exitcode.NoResult.Errorf("thread %s has no queued message %q", t.name, sanitizeText(messageID)).
			Hintf("convoy-ls messages lists them")
	}
	return messages[index : index+1], nil
}

// selectPromptMessage returns the last of messages, if its prompt is still to be run.
func selectPromptMessage(t *thread, messages []*message) (*message, error) {
	if len(messages) == 0 {
		return nil, newNothingQueuedError(t)
	}
	m := messages[len(messages)-1]
	if m.phase != record.PhaseTurn {
		return nil, exitcode.Conflict.Errorf("thread %s has already answered its prompt, and is in phase %s", t.name, m.phase).
			Hintf("convoy-send -t gives it a new message")
	}
	return m, nil
}

func newNothingQueuedError(t *thread) error {
	return exitcode.NoResult.Errorf("thread %s has no queued message", t.name).Hintf("convoy-send -t gives it a new one")
}

// replacePrompt also rewrites the message's user-message event, so that transcripts, summaries
// and searches have the prompt that is run. A warning tells those who follow the log.
func (tx *tx) replacePrompt(t *thread, messages []*message, edit *Edit) error {
	m, err := selectPromptMessage(t, messages)
	if err != nil {
		return err
	}
	var previous string
	var files []record.File
	tx.queryRows(`SELECT prompt, files FROM messages WHERE id = $1`, m.id).scanOne(&previous, jsonColumn{&files})
	if edit.ExpectedPrompt != "" && previous != edit.ExpectedPrompt {
		return exitcode.Conflict.Errorf("another command has edited the prompt of thread %s", t.name)
	}
	if previous == edit.Prompt {
		return nil
	}
	line := append(record.Marshal(newUserMessageEvent(m.id, edit.Prompt, files)), '\n')
	tx.execSQL(`UPDATE messages SET prompt = $2 WHERE id = $1`, m.id, toBlob(edit.Prompt))
	tx.execSQL(`UPDATE log SET events = $3 WHERE thread = $1 AND seq = $2 AND run = ''`, t.id, m.seq-1, line)
	tx.logEvent(t, "", &record.Event{Head: record.Head{Kind: record.KindWarning}, Code: "edited", Message: "the prompt of message " + m.id + " was edited"})
	if !tx.hasRows(`SELECT 1 FROM messages WHERE thread = $1 AND seq < $2`, t.id, m.seq) {
		t.title = formatTitle(edit.Prompt)
	}
	return nil
}

// replacePrerequisites removes the prerequisites of messages, and gives the first one those in prerequisites.
func (tx *tx) replacePrerequisites(t *thread, messages []*message, prerequisites []*thread) {
	for _, m := range messages {
		tx.execSQL(`DELETE FROM needs WHERE thread = $1 AND message = $2`, t.id, m.id)
		tx.execSQL(`UPDATE messages SET prerequisites = $2 WHERE id = $1`, m.id, toBlob("null"))
	}
	tx.insertPrerequisites(t, messages[0], prerequisites)
}

// replaceStartTime makes the first of messages wait until at, and ends the delays of the others.
func (tx *tx) replaceStartTime(t *thread, messages []*message, at record.Time) error {
	first := messages[0]
	isSuspended := first.run != "" && first.due > tx.getTime() && first.reason != record.WaitBackoff && first.reason != record.WaitDelay
	switch {
	case t.isFinished():
		return exitcode.Conflict.Errorf("--at: thread %s has ended", t.name).Hintf("convoy-retry queues it again")
	case isSuspended:
		return exitcode.Conflict.Errorf("--at: thread %s has started, and waits with reason %s", t.name, first.reason)
	}
	for _, m := range messages {
		tx.execSQL(`UPDATE messages SET reason = '', due = 0 WHERE id = $1`, m.id)
	}
	if at > tx.getTime() {
		tx.execSQL(`UPDATE messages SET reason = 'delay', due = $2 WHERE id = $1`, first.id, at)
	}
	return nil
}

// reconfigureThread applies configure to t and to each of its unfinished messages.
func (tx *tx) reconfigureThread(t *thread, configure func(*ThreadConfig) error) error {
	for _, m := range tx.loadUnfinishedMessages(t) {
		configured := *t
		configured.settings = m.settings
		configured.env = m.env
		if _, err := configured.applyConfig(false, configure); err != nil {
			return err
		}
		phase := policy.SelectEditPhase(m.phase, m.settings, configured.settings)
		tx.execSQL(`UPDATE messages SET settings = $2, env = $3, phase = $4 WHERE id = $1`,
			m.id, jsonColumn{&configured.settings}, jsonColumn{&configured.env}, phase)
		if m.reason == record.WaitApproval && configured.settings.Check != m.settings.Check {
			// An approval would complete the message without the new check.
			tx.execSQL(`UPDATE messages SET reason = '', due = 0 WHERE id = $1`, m.id)
		}
	}
	if err := tx.reconfigureMergeCheck(t, configure); err != nil {
		return err
	}
	if _, err := t.applyConfig(false, configure); err != nil {
		return err
	}
	return tx.checkAgentDeployed(t.settings.Agent)
}

// reconfigureMergeCheck applies configure to the check of the completed message that a merge of t
// would take. The other settings of that message stay those with which it ran.
func (tx *tx) reconfigureMergeCheck(t *thread, configure func(*ThreadConfig) error) error {
	if !t.hasSucceeded() || t.checkout.Branch == "" {
		return nil
	}
	m := tx.findMergedMessage(t)
	configured := *t
	configured.settings = m.settings
	configured.env = m.env
	if _, err := configured.applyConfig(false, configure); err != nil {
		return err
	}
	m.settings.Check = configured.settings.Check
	m.settings.CheckLock = configured.settings.CheckLock
	m.settings.Setup = configured.settings.Setup
	m.settings.TimeoutMs = configured.settings.TimeoutMs
	tx.execSQL(`UPDATE messages SET settings = $2, env = $3 WHERE id = $1`, m.id, jsonColumn{&m.settings}, jsonColumn{&configured.env})
	return nil
}

// pinToHost makes t run only on host, unless it has a worktree elsewhere.
func (t *thread) pinToHost(host string) error {
	if host != t.host && t.checkout.WorktreeDir != "" {
		return exitcode.Usage.Errorf("thread %s has its worktree on %s, so it cannot move to %s", t.name, t.host, host)
	}
	t.host = host
	t.pinned = true
	return ValidateName("host", host)
}
