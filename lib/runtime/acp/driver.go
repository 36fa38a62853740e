package acp

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/opencode"
	"convoy/lib/runtime/rpc"
	"convoy/lib/textutil"
)

type (
	initializeParams struct {
		Version      int            `json:"protocolVersion"`
		Capabilities struct{}       `json:"clientCapabilities"` // empty, so the agent uses its own file system and terminal
		Info         rpc.ClientInfo `json:"clientInfo"`
	}
	openParams struct {
		SessionID string     `json:"sessionId,omitempty"`
		Cwd       string     `json:"cwd"`
		Servers   []struct{} `json:"mcpServers"`
	}
	sessionParams struct {
		SessionID string       `json:"sessionId"`
		ConfigID  string       `json:"configId,omitempty"`
		Value     string       `json:"value,omitempty"`
		ModeID    string       `json:"modeId,omitempty"`
		ModelID   string       `json:"modelId,omitempty"`
		Prompt    []promptPart `json:"prompt,omitempty"`
	}
	promptPart struct {
		Type     string    `json:"type"`
		Text     *string   `json:"text,omitempty"`
		Data     []byte    `json:"data,omitempty"`
		MimeType string    `json:"mimeType,omitempty"`
		URI      string    `json:"uri,omitempty"`
		Name     string    `json:"name,omitempty"`
		Resource *resource `json:"resource,omitempty"`
	}
	resource struct {
		URI  string `json:"uri"`
		Text string `json:"text"`
	}
	permissionResult struct {
		Outcome struct {
			Outcome  string `json:"outcome"`
			OptionID string `json:"optionId,omitempty"`
		} `json:"outcome"`
	}
)

// A driver manages one session in one process.
type driver struct {
	client         rpc.Client
	shell          opencode.Shell
	capabilities   capabilities
	sessionID      string
	pendingChanges []settingChange // to send before the first prompt
	initialized    bool            // the first prompt, which includes the system prompt, has been sent

	// These fields are reset for each run.
	*reader
	job                   adapter.Job
	promptSent, cancelled bool
}

func (d *driver) BeginTurn(job adapter.Job, turn *adapter.Turn, connection adapter.Connection) adapter.Reader {
	d.client.Connection = connection
	d.client.Version = "2.0"
	d.reader = newReader(turn)
	d.job = job
	d.promptSent = false
	d.cancelled = false
	if d.initialized {
		d.sendNextRequest()
	} else {
		d.client.Call("initialize", &initializeParams{Version: 1, Info: rpc.ConvoyClientInfo})
	}
	return d
}

// Read parses line and sends any message that the agent needs in response.
func (d *driver) Read(stream string, line []byte) {
	switch m := d.parseLine(stream, line); {
	case m == nil || m.Error != nil:
	case m.IsRequest() && !m.needsVerdict:
		d.client.ReplyUnsupported(m.ID)
	case m.needsVerdict && d.cancelled:
		d.sendPermissionReply(d.pendingRequests.Open[len(d.pendingRequests.Open)-1], "")
	case d.isForbiddenEdit(m.unapprovedCall):
		d.failRun(record.ClassPermanent, "the agent cannot enforce mode %s: it changed a file without approval (%s)",
			d.job.Mode, textutil.FormatOneLine(m.unapprovedCall.Title, 200))
	case d.cancelled:
	case m.requestMethod == "initialize":
		d.openSession(&m.Result)
	case m.requestMethod == "session/new" || m.requestMethod == "session/load" || m.requestMethod == "session/resume":
		d.configureSession(&m.Result)
	case strings.HasPrefix(m.requestMethod, "session/set_"):
		d.sendNextRequest()
	}
}

// isForbiddenEdit reports whether unapproved, which may be nil, is an edit in a mode that
// permits none without approval.
func (d *driver) isForbiddenEdit(unapproved *toolCall) bool {
	if unapproved == nil || actionByKind[unapproved.Kind] != record.ActionEdit {
		return false
	}
	return d.job.Mode == record.ModePlan || d.job.Mode == record.ModeAsk
}

// configureSession starts to apply the job's settings to a newly opened session.
func (d *driver) configureSession(session *result) {
	d.sessionID = cmp.Or(session.SessionID, d.job.SessionID)
	if d.sessionID == "" {
		d.failRun(record.ClassRuntime, "the agent opened a session without an id")
		return
	}
	var err error
	d.pendingChanges, err = buildSettingChanges(d.job.Settings, session)
	if err != nil {
		d.failRun(record.ClassPermanent, "%v", err)
		return
	}
	d.sendNextRequest()
}

func (d *driver) failRun(class, format string, args ...any) {
	d.client.Connection.Fail(&record.Failure{Class: class, Message: fmt.Sprintf(format, args...)})
}

// openSession creates or resumes the job's session. agent is the response to initialize.
func (d *driver) openSession(agent *result) {
	d.capabilities = *cmp.Or(agent.Capabilities, &capabilities{})
	p := &openParams{SessionID: d.job.SessionID, Cwd: d.job.Cwd, Servers: []struct{}{}}
	switch {
	case agent.Version != 1:
		d.failRun(record.ClassRuntime, "the agent uses version %d of the Agent Client Protocol, but Convoy requires version 1", agent.Version)
	case p.SessionID == "":
		d.client.Call("session/new", p)
	case d.capabilities.Session.Resume != nil:
		d.client.Call("session/resume", p)
	case d.capabilities.Load:
		d.client.Call("session/load", p)
	default:
		d.client.Connection.Fail(&record.Failure{
			Class:   record.ClassTransient,
			Code:    record.CodeSessionLost,
			Message: "the agent cannot resume a session",
		})
	}
}

// sendNextRequest sends the next setting change or, if none is left, the prompt.
func (d *driver) sendNextRequest() {
	if len(d.pendingChanges) > 0 {
		next := d.pendingChanges[0]
		d.pendingChanges = d.pendingChanges[1:]
		next.params.SessionID = d.sessionID
		d.client.Call(next.method, &next.params)
		return
	}
	text := d.job.Prompt
	if prefix := d.job.BuildPromptPrefix(); !d.initialized && prefix != "" { // the protocol has no field for a system prompt
		text = "<instructions>\n" + prefix + "\n</instructions>\n\n" + text
	}
	prompt := []promptPart{{Type: "text", Text: &text}}
	for i, file := range d.job.Files {
		name := fmt.Sprintf("%s-%d-%s", d.job.Run, i+1, filepath.Base(file.Name))
		path, err := d.job.WriteTempFile(name, file.Data)
		if err != nil {
			d.failRun(record.ClassTransient, "attachment %s: %v", file.Name, err)
			return
		}
		uri := url.URL{Scheme: "file", Path: path}
		prompt = append(prompt, d.buildAttachment(file, uri.String()))
	}
	d.initialized = true
	d.promptSent = true
	d.client.Call("session/prompt", &sessionParams{SessionID: d.sessionID, Prompt: prompt})
}

func (d *driver) buildAttachment(file record.File, uri string) promptPart {
	switch {
	case d.capabilities.Prompt.Image && strings.HasPrefix(file.MediaType, "image/") && len(file.Data) > 0:
		return promptPart{Type: "image", Data: file.Data, MimeType: file.MediaType}
	case d.capabilities.Prompt.Embedded && utf8.Valid(file.Data):
		return promptPart{Type: "resource", Resource: &resource{URI: uri, Text: string(file.Data)}}
	}
	return promptPart{Type: "resource_link", URI: uri, Name: file.Name, MimeType: file.MediaType}
}

// sendPermissionReply selects the option of kind. If kind is empty or no option has it, the reply
// is "cancelled", because the remaining options would make the agent remember the answer.
func (d *driver) sendPermissionReply(request rpc.Request[permissionRequest], kind string) {
	var p permissionResult
	p.Outcome.Outcome = "cancelled"
	i := slices.IndexFunc(request.Detail.options, func(o permissionOption) bool { return o.Kind == kind })
	if i >= 0 && kind != "" {
		p.Outcome.Outcome = "selected"
		p.Outcome.OptionID = request.Detail.options[i].ID
	}
	d.client.Reply(request.ID, &p)
}

func (d *driver) Answer(answer record.Control) {
	request, ok := d.pendingRequests.Find(answer.ApprovalID)
	if !ok {
		return
	}
	if !answer.IsAllowed() {
		d.sendPermissionReply(request, "reject_once")
		return
	}
	if line := request.Detail.command; line != "" {
		if err := d.shell.Allow(line); err != nil {
			d.failRun(record.ClassTransient, "%v", err)
		}
	}
	d.sendPermissionReply(request, "allow_once")
}

// Steer does nothing, because the protocol cannot confirm the delivery of a message during a turn.
func (d *driver) Steer(record.Control) {}

func (d *driver) Cancel() bool {
	d.cancelled = true
	if !d.promptSent || d.turn.Result != nil {
		return false
	}
	d.client.Notify("session/cancel", &sessionParams{SessionID: d.sessionID})
	for _, request := range d.pendingRequests.Open {
		d.sendPermissionReply(request, "")
	}
	return true
}

func (d *driver) Release() {}
