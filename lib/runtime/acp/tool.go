package acp

import (
	"cmp"
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// A toolCall is the merged state of a tool call's updates. Its arguments may arrive late, and its
// tool-input event is delayed until then.
type toolCall struct {
	update
	name              string // the first title
	emittedOutput     string // the output that has been reported as progress
	inputEmitted      bool
	approvalRequested bool
}

var actionByKind = map[string]string{
	"read":    record.ActionRead,
	"edit":    record.ActionEdit,
	"delete":  record.ActionEdit,
	"move":    record.ActionEdit,
	"search":  record.ActionSearch,
	"execute": record.ActionCommand,
	"fetch":   record.ActionFetch,
}

// toolArguments has the argument names that agents commonly use. The protocol defines none.
type toolArguments struct {
	Command  string     `json:"command"`
	Cwd      string     `json:"cwd"`
	Workdir  string     `json:"workdir"`
	FilePath string     `json:"filePath"`
	File     string     `json:"file_path"`
	Path     string     `json:"path"`
	URL      string     `json:"url"`
	Agent    string     `json:"subagent_type"`
	Diff     string     `json:"diff"`
	Files    []struct { // of a patch
		Path     string `json:"filePath"`
		MovePath string `json:"movePath"`
	} `json:"files"`
	Todos []struct {
		Content string `json:"content"`
		Status  string `json:"status"`
	} `json:"todos"`
}

// mergeUpdate copies the fields that are set in u.
func (c *toolCall) mergeUpdate(u *update) {
	c.name = cmp.Or(c.name, u.Title)
	c.Title = cmp.Or(u.Title, c.Title)
	c.Kind = cmp.Or(u.Kind, c.Kind)
	if len(u.Locations) > 0 {
		c.Locations = u.Locations
	}
	if u.Content != nil {
		c.Content = u.Content
	}
	if len(u.RawInput) > len("null") {
		c.RawInput = u.RawInput
	}
}

// buildEvent returns the call's event and its decoded arguments. If the agent reports no target,
// the event has none: the title is free text, which no permission rule may match.
func (c *toolCall) buildEvent() (e record.Event, args toolArguments) {
	_ = record.Unmarshal(c.RawInput, &args) // the input can be any JSON value
	e = record.Event{
		ToolCallID: c.ToolCallID,
		ToolName:   cmp.Or(c.name, c.Kind, "tool"),
		Action:     cmp.Or(actionByKind[c.Kind], record.ActionOther),
		InputJSON:  cmp.Or(string(c.RawInput), "{}"),
	}
	switch {
	case args.Agent != "" && e.Action == record.ActionOther:
		e.Action, e.Target = record.ActionAgent, args.Agent
	case e.Action == record.ActionCommand:
		e.Target = args.Command
	case e.Action == record.ActionFetch:
		e.Target = args.URL
	case e.Action != record.ActionOther:
		paths := c.collectPaths(&args)
		if len(paths) > 0 {
			e.Target = paths[0]
		}
		if len(paths) > 1 {
			e.Targets = paths
		}
		e.Diff = cmp.Or(args.Diff, c.formatDiff())
	}
	return e, args
}

// collectPaths returns the distinct paths that the call accesses, in sorted order.
func (c *toolCall) collectPaths(args *toolArguments) []string {
	var paths []string
	if len(c.Locations) == 0 {
		paths = append(paths, cmp.Or(args.FilePath, args.File, args.Path))
	}
	for _, location := range c.Locations {
		paths = append(paths, location.Path)
	}
	for _, block := range c.Content {
		paths = append(paths, block.Path)
	}
	for _, file := range args.Files {
		paths = append(paths, file.Path, file.MovePath)
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
}

func (c *toolCall) formatDiff() string {
	var diff strings.Builder
	for _, block := range c.Content {
		if block.Type == "diff" {
			diff.WriteString(adapter.FormatUnifiedDiff(block.Path, block.OldText, block.NewText))
		}
	}
	return diff.String()
}

func (c *toolCall) joinText() string {
	var texts []string
	for _, block := range c.Content {
		if block.Content.Text != "" {
			texts = append(texts, block.Content.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// maxOpenCalls limits the number of tool calls that are tracked. The oldest is dropped first.
const maxOpenCalls = 1000

func (r *reader) getToolCall(id string) *toolCall {
	if i := slices.IndexFunc(r.toolCalls, func(c *toolCall) bool { return c.ToolCallID == id }); i >= 0 {
		return r.toolCalls[i]
	}
	r.turn.EndBlocks(false)
	c := &toolCall{update: update{ToolCallID: id}}
	r.toolCalls = append(r.toolCalls[max(0, len(r.toolCalls)-maxOpenCalls):], c)
	return c
}

// emitToolInput emits the tool-input event of c once. It waits until the target is known, unless
// force is true.
func (r *reader) emitToolInput(c *toolCall, force bool) {
	if c.inputEmitted {
		return
	}
	e, args := c.buildEvent()
	if !force && e.Target == "" {
		return
	}
	c.inputEmitted = true
	r.turn.Emit(record.KindToolInput, e)
	if len(args.Todos) > 0 {
		var plan record.Event
		for _, todo := range args.Todos {
			plan.Steps = append(plan.Steps, newPlanStep(todo.Content, todo.Status))
		}
		r.turn.Emit(record.KindPlanProgress, plan)
	}
}

// flushToolCalls emits the delayed tool-input events, and stops tracking all calls.
func (r *reader) flushToolCalls() {
	for _, c := range r.toolCalls {
		r.emitToolInput(c, true)
	}
	r.toolCalls = nil
}

// handleToolUpdate applies u to its tool call. It returns the call if u completes it successfully
// and it never requested approval, and otherwise nil.
func (r *reader) handleToolUpdate(u *update) *toolCall {
	c := r.getToolCall(u.ToolCallID)
	c.mergeUpdate(u)
	r.emitToolInput(c, u.Status != "pending" && u.Status != "")
	e := record.Event{ToolCallID: c.ToolCallID}
	text := c.joinText()
	if u.Status != "completed" && u.Status != "failed" {
		e.Text = strings.TrimPrefix(text, c.emittedOutput)
		if e.Text != "" && c.inputEmitted {
			c.emittedOutput = text
			r.turn.Emit(record.KindToolProgress, e)
		}
		return nil
	}
	r.toolCalls = slices.DeleteFunc(r.toolCalls, func(other *toolCall) bool { return other == c })
	denied := u.Status == "failed" && (strings.Contains(text, "rejected") || strings.Contains(text, "refused"))
	r.pendingRequests.InferVerdicts(c.ToolCallID, denied)

	// OpenCode reports the status "completed" even for a failed command or an unknown tool.
	var output struct {
		Metadata struct {
			Exit record.RawJSON `json:"exit"`
			Diff string         `json:"diff"`
		} `json:"metadata"`
	}
	_ = record.Unmarshal(u.RawOutput, &output) // the output can be any JSON value
	switch exit := string(output.Metadata.Exit); {
	case u.Status == "failed" || exit == "null" || c.Title == "Invalid Tool":
		e.ErrorText = cmp.Or(text, string(u.RawOutput), "failed")
	case exit != "" && exit != "0":
		e.ErrorText = strings.TrimSpace("exit status " + exit + "\n" + text)
	case text == "" && len(u.RawOutput) > 0:
		e.OutputJSON = string(u.RawOutput)
	default:
		e.OutputJSON = string(record.Marshal(text))
	}
	if e.ErrorText != "" {
		r.turn.Emit(record.KindToolError, e)
		return nil
	}
	e.Diff = cmp.Or(output.Metadata.Diff, c.formatDiff())
	r.turn.Emit(record.KindToolOutput, e)
	if c.approvalRequested {
		return nil
	}
	return c
}

// A permissionRequest holds the options that a reply can select, and the command that the request
// is for, if any.
type permissionRequest struct {
	options []permissionOption
	command string
}

// handlePermissionRequest emits an approval-request for m. The request's description of the tool
// call overrides earlier updates, because it may ask for more than they showed, such as access
// outside the working directory.
func (r *reader) handlePermissionRequest(m *message) {
	r.detectNewTurn()
	u := m.Params.ToolCall
	c := r.getToolCall(u.ToolCallID)
	if !c.inputEmitted {
		c.mergeUpdate(u)
		r.emitToolInput(c, true)
	}
	_, callArgs := c.buildEvent()
	requested := *c
	requested.mergeUpdate(u)
	if requested.Kind != c.Kind {
		requested.name = u.Title
	}
	e, args := requested.buildEvent()
	if e.Action == record.ActionCommand && e.Target != "" {
		dir := cmp.Or(args.Workdir, callArgs.Workdir, args.Cwd, callArgs.Cwd)
		e.Target = adapter.FormatCommandTarget(r.turn.Start.Cwd, dir, e.Target)
	} else if e.Action == record.ActionOther {
		e.Target = u.Title
	}
	c.approvalRequested = true
	m.needsVerdict = true
	r.pendingRequests.RequestApproval(m.ID, e, permissionRequest{m.Params.Options, args.Command})
}
