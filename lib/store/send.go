package store

// This file adds messages to threads.

import (
	"cmp"
	"context"
	"maps"

	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
)

// maxKeyBytes is the maximum length of an idempotency key.
const maxKeyBytes = 1000

// A ThreadConfig is what a thread's messages inherit from it. The agent_versions table stores it
// as JSON, so its keys are part of the database format.
type ThreadConfig struct {
	IsNew    bool              `json:"New"` // the thread does not exist yet
	Settings record.Settings   `json:"Settings"`
	Env      map[string]string `json:"Env"`
	Queue    string            `json:"Queue"`
	Priority int64             `json:"Priority"`
	IsScript bool              `json:"Solo"` // its prompts are scripts

	HasWorktree   bool      `json:"-"` // the base of its worktree is already determined
	Host          string    `json:"-"` // the host to which it is pinned, or ""
	prerequisites []*thread // those of the message that is being sent
}

// A Draft is a message to send.
type Draft struct {
	Thread       string // "" creates a thread that is named by its id
	Prompt       string
	Files        []record.File
	Key          string
	Steer        bool
	At           record.Time
	Needs        []string
	Session      string
	Fork         string  // the thread from whose conversation and branch a new thread begins
	Fresh        bool    // start a new session
	Host         string  // pins the thread to this host
	Worker       *Worker // leases the thread, unless it is already leased
	DenyRequests bool    // deny this message's requests without asking, unless its settings have an ask timeout

	Delegator *Delegator // the agent that sends the message, if any

	// Configure applies the sender's options to the thread's configuration. It can be called more than once.
	Configure func(*ThreadConfig) error
}

// A SendResult is the message that a Draft created, or the error for which it was rejected.
type SendResult struct {
	Message
	Err error
}

// Send queues drafts in one transaction. A rejected draft does not affect the others.
func (db *DB) Send(ctx context.Context, drafts ...*Draft) (results []SendResult, err error) {
	err = db.runTransaction(ctx, durableCommit, func(tx *tx) {
		results = results[:0]
		for _, draft := range drafts {
			sent, err := tx.sendDraft(draft)
			results = append(results, SendResult{Message: sent, Err: err})
		}
	})
	return results, err
}

// sendDraft queues draft. If it returns an error, it has written nothing and tx can continue.
func (tx *tx) sendDraft(draft *Draft) (Message, error) {
	if err := cmp.Or(ValidateName("thread", draft.Thread), ValidateName("host", draft.Host), validateKey(draft.Key)); err != nil {
		return Message{}, err
	}
	if draft.Key != "" {
		if existing := tx.findMessageByKey(draft); existing != nil {
			existing.Repeated = true
			return *existing, nil
		}
	}
	if len(draft.Needs) > 0 || draft.Fork != "" || draft.Session != "" {
		tx.lockDependencyGraph()
	}
	var t *thread
	if draft.Thread != "" {
		t = tx.lockThreadByName(draft.Thread)
	}
	if t != nil && t.isInternal {
		return Message{}, exitcode.Usage.Errorf("thread %s is a merge queue, which takes no prompts", t.name)
	}
	isNew := t == nil
	if isNew {
		t = tx.newThread(draft.Thread)
	}
	if err := tx.admitDelegation(t, isNew, draft.Delegator); err != nil {
		return Message{}, err
	}
	needs := draft.Needs
	if draft.Fork != "" {
		forkNeeds, err := tx.beginFork(t, isNew, draft)
		if err != nil {
			return Message{}, err
		}
		needs = append(forkNeeds, needs...)
	}
	prerequisites, err := tx.resolvePrerequisites(t, needs)
	if err != nil {
		return Message{}, err
	}
	isScript, err := t.applyDraftConfig(isNew && draft.Fork == "", draft, prerequisites)
	if err != nil {
		return Message{}, err
	}
	if err := tx.checkAgentDeployed(t.settings.Agent); err != nil {
		return Message{}, err
	}
	if draft.Session != "" && t.isLeased() {
		return Message{}, exitcode.Conflict.Errorf("thread %s is running, so it cannot change its session", t.name).Hintf("convoy-wait waits for it")
	}
	if err := tx.checkSessionUnused(t, draft.Session); err != nil {
		return Message{}, err
	}
	if draft.Host != "" {
		if err := t.pinToHost(draft.Host); err != nil {
			return Message{}, err
		}
	}

	t.title = cmp.Or(t.title, formatTitle(draft.Prompt))
	if isNew {
		tx.insertThread(t)
	} else {
		tx.saveThreadConfig(t)
		tx.resetForNewMessage(t)
	}
	tx.saveDelegation(t, draft.Delegator)
	return tx.enqueueMessage(t, draft, isScript, prerequisites), nil
}

// enqueueMessage adds the validated draft to t, and saves t.
func (tx *tx) enqueueMessage(t *thread, draft *Draft, isScript bool, prerequisites []*thread) Message {
	m := &message{id: record.NewID(), isScript: isScript, isFresh: draft.Fresh, settings: t.settings, env: t.env}
	if draft.DenyRequests && !isScript {
		m.settings.AskTimeoutMs = cmp.Or(m.settings.AskTimeoutMs, -1)
	}
	if draft.At > tx.getTime() {
		m.reason = record.WaitDelay
		m.due = draft.At
	}
	if draft.Session != "" {
		tx.saveSession(t, t.settings.Runtime, draft.Session, "")
	}
	tx.insertMessage(t, m, record.StatePending, draft)
	tx.insertPrerequisites(t, m, prerequisites)
	if draft.Steer && !m.isFresh && m.due == 0 && !m.hasPrerequisites {
		tx.steerActiveRun(t, m, draft)
	}
	if draft.Worker != nil && !t.isLeased() {
		t.worker = draft.Worker.ID
		t.due = tx.getTime().Add(draft.Worker.Lease)
	}
	tx.rescheduleAndSave(t)
	return Message{
		Head:     record.Head{Kind: KindMessage, Thread: t.name, Seq: m.seq, At: tx.getTime()},
		Message:  m.id,
		State:    record.StatePending,
		Key:      draft.Key,
		Prompt:   draft.Prompt,
		Runtime:  m.settings.Runtime,
		Queue:    t.queue,
		Until:    m.due,
		Paused:   t.reason == record.WaitPaused,
		Settings: m.settings,
	}
}

func validateKey(key string) error {
	if len(key) > maxKeyBytes || key != sanitizeText(key) {
		return exitcode.Usage.Errorf("a key is one line of at most %d bytes, with single spaces and no control characters", maxKeyBytes)
	}
	return nil
}

// applyConfig changes the configuration of t in memory, and reports whether its prompts are scripts.
func (t *thread) applyConfig(isNew bool, configure func(*ThreadConfig) error) (isScript bool, err error) {
	config := ThreadConfig{
		IsNew:    isNew,
		Settings: t.settings,
		Env:      map[string]string{},
		Queue:    t.queue,
		Priority: t.priority,
	}
	config.HasWorktree = t.checkout.WorktreeDir != "" || t.hasForkBranch()
	if t.pinned {
		config.Host = t.host
	}
	maps.Copy(config.Env, t.env)
	if err := configure(&config); err != nil {
		return false, err
	}
	if err := cmp.Or(ValidateName("queue", config.Queue), ValidateName("runtime", config.Settings.Runtime)); err != nil {
		return false, err
	}
	t.settings = config.Settings
	t.env = config.Env
	t.queue = config.Queue
	t.priority = config.Priority
	return config.IsScript, nil
}

// resetForNewMessage clears the failure state of a thread that is finished or being cancelled.
// After it, convoy-retry ignores the messages that failed or were cancelled earlier.
func (tx *tx) resetForNewMessage(t *thread) {
	r := tx.findRun(t.run)
	isBeingCancelled := r != nil && r.cancelReason == record.WhyUser
	if !t.isFinished() && !isBeingCancelled {
		return
	}
	t.retryFrom = t.seq + 1
	if t.state == record.StateDead {
		if m := tx.findFirstMessage(t, record.StatePending); m != nil {
			t.retryFrom = m.seq
		}
		t.state = record.StateIdle
	}
	t.resetFailures()
}

// insertMessage logs the user-message event of m, and stores m with the key, prompt and files of draft.
func (tx *tx) insertMessage(t *thread, m *message, state string, draft *Draft) {
	tx.logEvent(t, "", newUserMessageEvent(m.id, draft.Prompt, draft.Files))
	m.seq = t.seq
	m.phase = record.PhaseTurn
	tx.insertMessageRow(t, m, state, draft)
}

func (tx *tx) insertMessageRow(t *thread, m *message, state string, draft *Draft) {
	tx.execSQL(`INSERT INTO messages (id, thread, seq, key, created, state, run, reason, due, phase, is_script, settings, env, feedback, prompt, files, is_fresh)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)`,
		m.id, t.id, m.seq, draft.Key, tx.getTime(), state, m.run, m.reason, m.due, m.phase, m.isScript,
		jsonColumn{&m.settings}, jsonColumn{&m.env}, toBlob(""), toBlob(draft.Prompt), jsonColumn{&draft.Files}, m.isFresh)
}

func newUserMessageEvent(messageID, prompt string, files []record.File) *record.Event {
	event := &record.Event{Head: record.Head{Kind: record.KindUserMessage}, Message: messageID, Text: prompt}
	for _, file := range files {
		event.Files = append(event.Files, record.File{Name: file.Name, MediaType: file.MediaType})
	}
	return event
}

// steerActiveRun sends m to the running agent, if that has the same configuration.
// The message stays pending until the runtime confirms that it has received it.
func (tx *tx) steerActiveRun(t *thread, m *message, draft *Draft) {
	running := tx.findFirstMessage(t, record.StateStreaming)
	if running != nil && policy.IsAgent(running.phase) && !m.isScript && m.hasSameConfig(running) {
		tx.enqueueControl(t, record.KindSteer, record.Control{Message: m.id, Text: draft.Prompt, Files: draft.Files})
	}
}
