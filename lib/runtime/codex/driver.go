package codex

import (
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/rpc"
)

// granularApprovalPolicy is the approval policy of every mode except auto, and is used with a
// read-only sandbox. Codex reads files by running commands, which the sandbox permits without
// approval. It requests approval for every patch and for every command that the sandbox blocks, and
// Convoy decides those requests as it does for any other agent. The policy "untrusted" would
// request approval even for cat, and with "on-request" a blocked command fails without Convoy
// seeing it.
const granularApprovalPolicy = `{"granular":{"sandbox_approval":true,"rules":true,"skill_approval":true,` +
	`"request_permissions":true,"mcp_elicitations":true}}`

type (
	initializeParams struct {
		ClientInfo   rpc.ClientInfo `json:"clientInfo"`
		Capabilities struct {
			ExperimentalAPI bool `json:"experimentalApi"`
		} `json:"capabilities"`
	}
	threadParams struct {
		ThreadID     string          `json:"threadId,omitempty"`
		ExcludeTurns bool            `json:"excludeTurns,omitempty"`
		Cwd          string          `json:"cwd"`
		Model        string          `json:"model,omitempty"`
		Instructions string          `json:"developerInstructions,omitempty"`
		Sandbox      string          `json:"sandbox"`
		Config       map[string]bool `json:"config"`
	}
	turnParams struct {
		ThreadID       string         `json:"threadId"`
		TurnID         string         `json:"turnId,omitempty"`
		ExpectedTurnID string         `json:"expectedTurnId,omitempty"`
		ClientID       string         `json:"clientUserMessageId,omitempty"`
		Input          []inputPart    `json:"input,omitempty"`
		Approval       record.RawJSON `json:"approvalPolicy,omitempty"`
		Reviewer       string         `json:"approvalsReviewer,omitempty"`
		Permissions    string         `json:"permissions,omitempty"`
		Sandbox        *sandboxPolicy `json:"sandboxPolicy,omitempty"`
	}
	sandboxPolicy struct {
		Type string `json:"type"`
	}
	inputPart struct {
		Type string  `json:"type"`
		Text *string `json:"text,omitempty"`
		Path string  `json:"path,omitempty"`
	}
)

// A driver manages one Codex thread in one process. Its first three fields last as long as the
// process, and the others are reset for each run.
type driver struct {
	client      rpc.Client
	initialized bool
	threadID    string

	*reader
	job               adapter.Job
	promptSent        bool
	cancelled         bool
	pendingSteers     []record.Control  // steering messages received before the turn started
	unconfirmedSteers map[string]string // Convoy's message IDs, by the client ID that Codex will echo
	turnStarted       bool
}

func (d *driver) BeginTurn(job adapter.Job, turn *adapter.Turn, connection adapter.Connection) adapter.Reader {
	*d = driver{
		client:            d.client,
		initialized:       d.initialized,
		threadID:          d.threadID,
		reader:            newReader(turn),
		job:               job,
		unconfirmedSteers: map[string]string{},
	}
	d.client.Connection = connection
	d.sendNextRequest()
	return d
}

// sendNextRequest sends the next request of the sequence initialize, open thread, start turn.
func (d *driver) sendNextRequest() {
	switch {
	case d.cancelled:
	case !d.initialized:
		p := initializeParams{ClientInfo: rpc.ConvoyClientInfo}
		p.Capabilities.ExperimentalAPI = true // for questions
		d.client.Call("initialize", &p)
	case d.threadID == "":
		d.openThread()
	default:
		d.startTurn()
	}
}

// openThread starts or resumes the job's thread with a read-only sandbox. A writable sandbox
// would mark the project as trusted in the user's config, so each turn sets its own instead.
func (d *driver) openThread() {
	p := threadParams{
		Cwd:          d.job.Cwd,
		Model:        d.job.Model,
		Instructions: BuildDeveloperInstructions(d.job),
		Sandbox:      "read-only",
		Config: map[string]bool{
			"features.default_mode_request_user_input": true,
			"suppress_unstable_features_warning":       true,
		},
	}
	method := "thread/start"
	if d.job.SessionID != "" {
		method = "thread/resume"
		p.ThreadID = d.job.SessionID
		p.ExcludeTurns = true
	} else if d.job.ForkFrom != "" {
		method = "thread/fork"
		p.ThreadID = d.job.ForkFrom
		p.ExcludeTurns = true
	}
	d.client.Call(method, &p)
}

// startTurn sends the job's prompt, with the sandbox and approval policy for its mode.
func (d *driver) startTurn() {
	input, err := d.buildInput(d.job.Run, d.job.Prompt, d.job.Files)
	if err != nil {
		d.client.Connection.Fail(&record.Failure{Class: record.ClassTransient, Message: err.Error()})
		return
	}
	p := turnParams{ThreadID: d.threadID, Input: input, Approval: record.RawJSON(granularApprovalPolicy), Reviewer: "user"}
	switch d.job.Mode {
	case record.ModePlan:
		p.Permissions = planProfile
	case record.ModeAuto:
		p.Approval = record.RawJSON(`"never"`)
		p.Sandbox = &sandboxPolicy{"dangerFullAccess"}
	default:
		p.Sandbox = &sandboxPolicy{"readOnly"}
	}
	d.promptSent = true
	d.client.Call("turn/start", &p)
	d.client.Call("account/read", &struct{}{})
}

func (d *driver) buildInput(id, prompt string, files []record.File) ([]inputPart, error) {
	text, images, err := SaveAttachments(d.job, id, prompt, files)
	input := []inputPart{{Type: "text", Text: &text}}
	for _, path := range images {
		input = append(input, inputPart{Type: "localImage", Path: path})
	}
	return input, err
}

// Read parses line and sends any message that Codex needs in response.
func (d *driver) Read(stream string, line []byte) {
	switch m := d.parseLine(stream, line); {
	case m == nil || m.Error != nil:
	case m.IsRequest() && !m.needsVerdict:
		d.client.ReplyUnsupported(m.ID)
	case m.requestMethod == "initialize":
		d.initialized = true
		d.client.Notify("initialized", nil)
		d.sendNextRequest()
	case m.requestMethod == "thread/start" || m.requestMethod == "thread/resume" || m.requestMethod == "thread/fork":
		d.threadID = m.Result.Thread.ID
		if d.threadID == "" {
			d.client.Connection.Fail(&record.Failure{
				Class:   record.ClassRuntime,
				Message: "Codex opened a thread without an id; check its version",
			})
			return
		}
		d.sendNextRequest()
	case m.Method == "turn/started" && m.Params.ThreadID == d.threadID:
		d.turnStarted = true
		if d.job.Mode == record.ModePlan {
			// Only this process defines planProfile. If the thread kept it, no other could open the thread.
			d.client.Call("thread/settings/update", &turnParams{ThreadID: d.threadID, Sandbox: &sandboxPolicy{"readOnly"}})
		}
		d.sendPendingControls()
	case m.Params.Item != nil && d.unconfirmedSteers[m.Params.Item.ClientID] != "":
		// The response to turn/steer means only that the message is queued. This echo means that it
		// is in the thread's history.
		d.client.Connection.ConfirmDelivery(d.unconfirmedSteers[m.Params.Item.ClientID])
		delete(d.unconfirmedSteers, m.Params.Item.ClientID)
	}
}

// sendPendingControls sends the cancellation or the steering messages, which Codex accepts only
// after the turn has started.
func (d *driver) sendPendingControls() {
	if !d.turnStarted || d.turn.Result != nil {
		return
	}
	if d.cancelled {
		d.client.Call("turn/interrupt", &turnParams{ThreadID: d.threadID, TurnID: d.turnID})
		return
	}
	for _, steer := range d.pendingSteers {
		id := d.job.Run + "-" + steer.Message
		if input, err := d.buildInput(id, steer.Text, steer.Files); err == nil {
			d.unconfirmedSteers[id] = steer.Message
			d.client.Call("turn/steer", &turnParams{ThreadID: d.threadID, ExpectedTurnID: d.turnID, ClientID: id, Input: input})
		}
	}
	d.pendingSteers = nil
}

func (d *driver) Answer(answer record.Control) {
	if pending, ok := d.pendingRequests.Find(answer.ApprovalID); ok {
		d.client.Reply(pending.ID, pending.Detail.buildReply(answer.Verdict))
	}
}

func (d *driver) Steer(steer record.Control) {
	if !d.cancelled {
		d.pendingSteers = append(d.pendingSteers, steer)
		d.sendPendingControls()
	}
}

func (d *driver) Cancel() bool {
	d.cancelled = true
	d.sendPendingControls()
	return d.promptSent && d.turn.Result == nil
}

func (d *driver) Release() {}
