package opencode

// The driver sends HTTP requests one at a time, in the order in which they were queued, and only
// after the event stream is open.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/textutil"
)

type driver struct {
	client     httpClient
	shell      Shell
	stop       context.CancelFunc
	currentRun atomic.Pointer[driverRun]

	markConnected func()                // lets the first task run
	lastTaskDone  chan struct{}         // closed when the newest task has ended
	streamError   atomic.Pointer[error] // why the stream ended

	// Only queued tasks access these fields.
	session, agent string
}

// A driverRun is the driver's state for one run.
type driverRun struct {
	*reader
	driver         *driver
	job            adapter.Job
	connection     adapter.Connection
	denialMessages []string // the messages of the denials since the last prompt
	cancelled      atomic.Bool
	finished       atomic.Bool
}

func newDriver(dir, password string, shell Shell) *driver {
	ctx, stop := context.WithCancel(context.Background())
	ready := make(chan struct{})
	return &driver{
		client:        httpClient{ctx: ctx, dir: dir, password: password},
		shell:         shell,
		stop:          stop,
		lastTaskDone:  ready,
		markConnected: sync.OnceFunc(func() { close(ready) }),
	}
}

func (d *driver) BeginTurn(job adapter.Job, turn *adapter.Turn, connection adapter.Connection) adapter.Reader {
	r := &driverRun{reader: newReader(turn), driver: d, job: job, connection: connection}
	d.currentRun.Store(r)
	r.enqueueTask(func() error {
		if err := d.streamError.Load(); err != nil {
			return *err
		}
		if err := r.openSession(); err != nil {
			return err
		}
		return r.sendPrompt(job.Prompt, job.Files, "")
	})
	return r
}

// enqueueTask runs task in the background after all earlier tasks. Its error fails the run.
func (r *driverRun) enqueueTask(task func() error) {
	previousDone := r.driver.lastTaskDone
	done := make(chan struct{})
	r.driver.lastTaskDone = done
	go func() {
		defer close(done)
		<-previousDone
		if r.driver.client.ctx.Err() == nil {
			r.failRun(task())
		}
	}()
}

// isStopped reports whether the run is finished or cancelled, so that its outcome is final.
func (r *driverRun) isStopped() bool { return r.finished.Load() || r.cancelled.Load() }

// failRun fails the run with err, unless err is nil, the run is stopped or the driver is released.
// The failure is transient unless err wraps a *record.Failure.
func (r *driverRun) failRun(err error) {
	if err == nil || r.isStopped() || r.driver.client.ctx.Err() != nil {
		return
	}
	failure, ok := errors.AsType[*record.Failure](err)
	if !ok {
		failure = &record.Failure{Class: record.ClassTransient, Message: err.Error()}
	}
	r.connection.Fail(failure)
}

// recordRequest records an HTTP request as a line of stdin, and returns its encoded body.
func (r *driverRun) recordRequest(method, path string, body any) []byte {
	data := record.Marshal(body)
	line := record.Marshal(recordedRequest[record.RawJSON]{Method: method, Path: path, Body: data})
	r.connection.RecordInput(r.driver.client.redactPassword(line))
	return data
}

func (r *driverRun) recordAndSend(method, path string, body, result any) error {
	return r.driver.client.callEndpoint(method, path, r.recordRequest(method, path, body), result)
}

type session struct {
	ID         string `json:"id,omitempty"`
	Title      string `json:"title,omitempty"`
	Directory  string `json:"directory,omitempty"`
	Permission []rule `json:"permission,omitempty"`
}

// openSession resumes or creates the job's session, and adds the rules that enforce its mode.
func (r *driverRun) openSession() error {
	d := r.driver
	found, err := d.findSession(r.job.SessionID)
	if err != nil {
		return err
	}
	var agents []agent
	if err := d.client.callEndpoint("GET", "/agent", nil, &agents); err != nil {
		return err
	}
	// The default agent is listed first.
	i := slices.IndexFunc(agents, func(a agent) bool { return a.Mode != "subagent" && !a.Hidden })
	if i < 0 {
		return &record.Failure{Class: record.ClassPermanent, Message: "OpenCode's config has no visible primary agent"}
	}
	var rules []rule
	if r.job.Mode != record.ModeAuto {
		rules, err = buildSessionRules(agents[i], agents, found.Permission)
		if err != nil {
			return &record.Failure{Class: record.ClassPermanent, Message: err.Error()}
		}
	}
	if found.ID == "" {
		// Without a title, OpenCode generates one with a model call whose usage no event reports.
		title := cmp.Or(r.job.Thread, textutil.FormatOneLine(r.job.Prompt, 60), "Convoy")
		err = r.recordAndSend("POST", "/session", session{Title: title, Permission: rules}, &found)
	} else if len(rules) > 0 {
		err = r.recordAndSend("PATCH", "/session/"+found.ID, session{Permission: rules}, nil)
	}
	d.session = found.ID
	d.agent = agents[i].Name
	return err
}

func (d *driver) findSession(id string) (found session, err error) {
	if id == "" {
		return found, nil
	}
	lost := &record.Failure{
		Class:   record.ClassTransient,
		Code:    record.CodeSessionLost,
		Message: fmt.Sprintf("OpenCode has no session %q", id),
	}
	if !strings.HasPrefix(id, "ses") || strings.Contains(id, "/") {
		return found, lost
	}
	err = d.client.callEndpoint("GET", "/session/"+id, nil, &found)
	if errors.Is(err, errNotFound) {
		return found, lost
	}
	// A session always runs in the directory where it was created, and the event stream of any
	// other directory omits its events.
	sessionDir, _ := os.Stat(found.Directory)
	jobDir, _ := os.Stat(d.client.dir)
	if err == nil && found.Directory != d.client.dir && !os.SameFile(jobDir, sessionDir) {
		lost.Message += " in this directory: it belongs to " + found.Directory
		return found, lost
	}
	return found, err
}

// sendPrompt starts a turn. If steerID is the ID of a steering message, the prompt joins the
// running turn instead.
func (r *driverRun) sendPrompt(text string, files []record.File, steerID string) error {
	p, err := newPrompt(r.job, r.driver.agent, text, files)
	if err != nil || r.driver.session == "" || r.isStopped() {
		return err
	}
	if steerID != "" {
		p.NoReply = true
		p.Parts[0].Metadata = &steerMetadata{steerID}
	}
	return r.recordAndSend("POST", "/session/"+r.driver.session+"/prompt_async", p, nil)
}

// maxRetryDelay is the longest that OpenCode may wait before a retry. It would otherwise sleep for
// hours at a usage limit, and such waits belong in Convoy's queue.
const maxRetryDelay = 2 * time.Minute

// Read parses line and queues any request that the server needs in response.
func (r *driverRun) Read(stream string, line []byte) {
	d := r.driver
	if d.client.port == 0 && stream == record.Stdout && bytes.HasPrefix(line, []byte(listeningPrefix)) {
		if _, err := fmt.Sscanf(string(line), listeningPrefix+"http://127.0.0.1:%d", &d.client.port); err != nil {
			r.failRun(&record.Failure{
				Class:   record.ClassPermanent,
				Message: "OpenCode must listen on 127.0.0.1, but printed: " + textutil.FormatOneLine(string(line), 200),
			})
		} else {
			go d.forwardEvents()
		}
	}
	r.reader.Read(stream, line)
	for _, id := range r.delivered {
		r.connection.ConfirmDelivery(id)
	}
	r.delivered = nil
	if r.scheduledRetry != nil && time.Until(time.UnixMilli(int64(r.scheduledRetry.RetryAt))) < maxRetryDelay {
		r.scheduledRetry = nil
	}
	if failure := cmp.Or(r.externalGrant, r.scheduledRetry); failure != nil && !r.isStopped() {
		r.failRun(failure)
		d.Cancel()
	}
	r.finished.Store(r.turn.IsDone())
	r.sendDenials()
	if r.needsPrompt {
		lines := append(slices.Compact(r.denialMessages), "Go on with the task, without the calls that were denied.")
		text := strings.Join(lines, "\n")
		r.needsPrompt = false
		r.denialMessages = nil
		r.enqueueTask(func() error { return r.sendPrompt(text, nil, "") })
	}
}

func (d *driver) forwardEvents() {
	err := d.client.streamEvents(func(line []byte) {
		d.currentRun.Load().connection.RecordOutput(line)
		d.markConnected()
	})
	d.streamError.Store(&err)
	d.currentRun.Load().failRun(err)
}

func (d *driver) Answer(answer record.Control) {
	r := d.currentRun.Load()
	i := slices.IndexFunc(r.requests, func(q *pendingRequest) bool { return q.approvalID == answer.ApprovalID })
	if i < 0 {
		return
	}
	switch q := r.requests[i]; {
	case q.questionCount > 0:
		// Dismissing a question would end the turn.
		fallback := cmp.Or(answer.Text, "No answer is available. Use your own judgement.")
		answers := slices.Repeat([][]string{{fallback}}, q.questionCount)
		for i, text := range answer.Answers[:min(len(answer.Answers), len(answers))] {
			answers[i] = []string{text}
		}
		r.sendReply(q, reply{Answers: answers})
	case answer.IsAllowed():
		if line := q.allowlistEntry; line != nil {
			r.enqueueTask(func() error { return d.shell.Allow(*line) })
		}
		r.sendReply(q, reply{Reply: replyOnce})
	default:
		q.denialMessage = cmp.Or(answer.Text, "This call was denied. Do not try it again in another way.")
		r.denialMessages = append(r.denialMessages, q.denialMessage)
	}
	r.sendDenials()
}

// sendDenials sends the denials that are ready. A rejection also rejects the other permission
// requests of the session, so it is delayed until they are all decided. A rejection with a message
// lets the turn continue, but the implicit rejections have no message and stop it.
func (r *driverRun) sendDenials() {
	for _, q := range r.requests {
		if q.denialMessage != "" && q.sentReply == "" && r.canReject(q.session) {
			r.sendReply(q, reply{Reply: replyReject, Message: q.denialMessage})
		}
	}
}

// canReject reports whether every permission request of session is decided, and no rejection
// has been sent for any of them.
func (r *driverRun) canReject(session string) bool {
	return !slices.ContainsFunc(r.requests, func(q *pendingRequest) bool {
		if q.session != session || q.questionCount > 0 {
			return false
		}
		undecided := q.sentReply == "" && q.denialMessage == ""
		return undecided || q.sentReply == replyReject
	})
}

func (r *driverRun) sendReply(q *pendingRequest, body reply) {
	q.sentReply = cmp.Or(body.Reply, replyOnce)
	path := q.getReplyPath()
	data := r.recordRequest("POST", path, body)
	r.enqueueTask(func() error {
		if err := r.driver.client.callEndpoint("POST", path, data, nil); !errors.Is(err, errNotFound) {
			return err
		}
		return nil // the request has been withdrawn in the meantime
	})
}

func (d *driver) Steer(steer record.Control) {
	r := d.currentRun.Load()
	r.enqueueTask(func() error {
		_ = r.sendPrompt(steer.Text, steer.Files, steer.Message) // an unconfirmed message goes into the next run
		return nil
	})
}

// Cancel aborts the turn, which also ends its commands. It returns false before the first reply,
// when nothing is running and the server could process the abort before the prompt.
func (d *driver) Cancel() bool {
	r := d.currentRun.Load()
	r.cancelled.Store(true)
	if r.reply == nil {
		return false
	}
	path := "/session/" + r.mainSession + "/abort"
	r.enqueueTask(func() error {
		_ = r.recordAndSend("POST", path, struct{}{}, nil) // if this fails, spawn still signals the process
		return nil
	})
	return true
}

func (d *driver) Release() {
	d.stop()
	d.markConnected()
}
