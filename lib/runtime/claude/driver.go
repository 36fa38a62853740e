package claude

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"uuid"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// A driver writes to Claude's stdin. Claude exits if any line there is malformed.
type driver struct {
	job        adapter.Job
	connection adapter.Connection
	reader     *reader

	unconfirmedMessages map[string]string // the IDs of steering messages, by their input UUID
	attachmentCount     int               // the attachments saved so far; it makes their file names unique
}

type userInput struct {
	Type    string `json:"type"`
	UUID    string `json:"uuid"`
	Message struct {
		Role    string       `json:"role"`
		Content []inputBlock `json:"content"`
	} `json:"message"`
	ParentToolUseID *string `json:"parent_tool_use_id"`
	ClientComposed  bool    `json:"client_composed"` // disables the expansion of /command and @file
}

type inputBlock struct {
	Type   string       `json:"type"`
	Text   string       `json:"text,omitempty"`
	Source *imageSource `json:"source,omitempty"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

type controlMessage struct {
	Type      string           `json:"type"`
	RequestID string           `json:"request_id,omitempty"`
	Request   *controlRequest  `json:"request,omitempty"`
	Response  *controlResponse `json:"response,omitempty"`
}

type controlRequest struct {
	Subtype      string `json:"subtype"`
	CancelQueued bool   `json:"cancel_queued"`
}

type controlResponse struct {
	Subtype   string            `json:"subtype"`
	RequestID string            `json:"request_id"`
	Response  *permissionResult `json:"response,omitempty"`
	Error     string            `json:"error,omitempty"`
}

type permissionResult struct {
	Behavior     string         `json:"behavior"`
	Message      string         `json:"message,omitempty"`
	UpdatedInput record.RawJSON `json:"updatedInput,omitempty"`
}

func (d *driver) BeginTurn(job adapter.Job, turn *adapter.Turn, connection adapter.Connection) adapter.Reader {
	d.job = job
	d.connection = connection
	d.unconfirmedMessages = map[string]string{}
	d.reader = newReader(turn)
	d.reader.driver = d
	if _, err := d.sendUserMessage(job.Prompt, job.Files); err != nil {
		connection.Fail(&record.Failure{Class: record.ClassTransient, Message: err.Error()})
	}
	return d.reader
}

// inlineImageTypes are the media types that are sent in the message. Any other attachment is
// saved to a file, whose path is appended to the prompt.
var inlineImageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// sendUserMessage sends prompt and files, and returns the UUID by which Claude refers to the message.
func (d *driver) sendUserMessage(prompt string, files []record.File) (string, error) {
	input := userInput{Type: "user", UUID: uuid.NewV4().String(), ClientComposed: !d.job.Expand}
	input.Message.Role = "user"
	for _, file := range files {
		if slices.Contains(inlineImageTypes, file.MediaType) && len(file.Data) > 0 {
			source := &imageSource{Type: "base64", MediaType: file.MediaType, Data: file.Data}
			input.Message.Content = append(input.Message.Content, inputBlock{Type: "image", Source: source})
			continue
		}
		d.attachmentCount++
		path, err := d.job.WriteTempFile(fmt.Sprintf("%d-%s", d.attachmentCount, filepath.Base(file.Name)), file.Data)
		if err != nil {
			return "", fmt.Errorf("saving attachment %s: %w", file.Name, err)
		}
		prompt += "\n\nAttached file: " + path
	}
	if prompt != "" || len(files) == 0 {
		input.Message.Content = append(input.Message.Content, inputBlock{Type: "text", Text: prompt})
	}
	d.connection.Send(record.Marshal(&input))
	return input.UUID, nil
}

// Steer leaves the message for the next run if this run is ending, or if the message's
// attachments cannot be saved.
func (d *driver) Steer(steer record.Control) {
	if d.reader.turn.IsDone() || d.reader.interrupted {
		return
	}
	if inputUUID, err := d.sendUserMessage(steer.Text, steer.Files); err == nil {
		d.unconfirmedMessages[inputUUID] = steer.Message
	}
}

func (d *driver) confirmDelivery(inputUUID string) {
	if messageID, ok := d.unconfirmedMessages[inputUUID]; ok {
		delete(d.unconfirmedMessages, inputUUID)
		d.connection.ConfirmDelivery(messageID)
	}
}

func (d *driver) Answer(answer record.Control) {
	for requestID, request := range d.reader.openRequests {
		if request.approvalID == answer.ApprovalID {
			delete(d.reader.openRequests, requestID)
			result := buildPermissionResult(request.toolCall, answer)
			d.sendResponse(controlResponse{Subtype: "success", RequestID: requestID, Response: result})
		}
	}
}

// defaultDenialMessage is sent to the model when a denial has no text of its own.
const defaultDenialMessage = "This was not allowed. Do what you can without it, and say what is left."

// buildPermissionResult converts answer to Claude's format. The decision "always" is sent as
// a plain "allow": Convoy stores the grant, so that Claude does not write it to the
// project's settings.
func buildPermissionResult(call toolCall, answer record.Control) *permissionResult {
	if !answer.IsAllowed() {
		return &permissionResult{Behavior: "deny", Message: cmp.Or(answer.Text, defaultDenialMessage)}
	}
	if call.ToolName != "AskUserQuestion" {
		return &permissionResult{Behavior: "allow"}
	}
	_, args := describeToolCall(call)
	var update struct {
		Answers map[string]string `json:"answers"` // by the text of the question
	}
	update.Answers = map[string]string{}
	for i := range min(len(answer.Answers), len(args.Questions)) {
		update.Answers[args.Questions[i].Text] = answer.Answers[i]
	}
	return &permissionResult{Behavior: "allow", UpdatedInput: record.Rewrite(call.Input, update)}
}

func (d *driver) sendResponse(response controlResponse) {
	d.connection.Send(record.Marshal(&controlMessage{Type: "control_response", Response: &response}))
}

// Cancel also cancels the queued steering messages, which Claude would otherwise process next.
func (d *driver) Cancel() bool {
	d.connection.Send(record.Marshal(&controlMessage{
		Type:      "control_request",
		RequestID: uuid.NewV4().String(),
		Request:   &controlRequest{Subtype: "interrupt", CancelQueued: true},
	}))
	return true
}

func (d *driver) Release() {}
