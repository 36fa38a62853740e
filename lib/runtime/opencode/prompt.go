package opencode

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

type prompt struct {
	Parts   []promptPart `json:"parts"`
	Agent   string       `json:"agent,omitempty"`
	Model   *model       `json:"model,omitempty"`
	System  string       `json:"system,omitempty"`
	NoReply bool         `json:"noReply,omitempty"` // join a running turn, but do not start one
}

type model struct {
	ProviderID string `json:"providerID"`
	ModelID    string `json:"modelID"`
}

type promptPart struct {
	Type     string         `json:"type"`
	Text     *string        `json:"text,omitempty"`
	Metadata *steerMetadata `json:"metadata,omitempty"`
	Mime     string         `json:"mime,omitempty"`
	Filename string         `json:"filename,omitempty"`
	URL      string         `json:"url,omitempty"`
}

// newPrompt returns a message with the job's settings. Every message must carry them, because each
// model call uses the settings of the newest message.
func newPrompt(job adapter.Job, agent, text string, files []record.File) (prompt, error) {
	p := prompt{Parts: []promptPart{{Type: "text", Text: &text}}, Agent: agent, System: job.BuildSystemPrompt()}
	if provider, id, ok := strings.Cut(job.Model, "/"); ok {
		p.Model = &model{provider, id}
	}
	if job.Mode == record.ModePlan {
		p.System = strings.TrimSpace(p.System + "\n\nThis run is read only: change nothing, and give your plan as your answer.")
	}
	for _, file := range files {
		mime := file.MediaType
		switch {
		case mime == "application/pdf", strings.HasPrefix(mime, "image/") && mime != "image/svg+xml":
		case utf8.Valid(file.Data):
			mime = "text/plain" // the only text type whose content OpenCode passes to the model
		default:
			path, err := job.WriteTempFile(file.Name, file.Data)
			if err != nil {
				return p, err
			}
			text += "\n\nAttached file: " + path // p.Parts[0] points to text
			continue
		}
		p.Parts = append(p.Parts, promptPart{
			Type:     "file",
			Mime:     mime,
			Filename: file.Name,
			URL:      "data:" + mime + ";base64," + base64.StdEncoding.EncodeToString(file.Data),
		})
	}
	return p, nil
}
