// Package codex drives "codex app-server" and parses its output. It also has the code that is
// shared with "codex exec": error classification, tool call events and attachments.
package codex

import (
	"fmt"
	"path/filepath"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

// InstallHint is the command that installs Codex.
const InstallHint = "npm install -g @openai/codex"

// Runtime runs Codex as a long-lived process that supports approval requests and steering.
var Runtime = adapter.Runtime{
	Name:        "codex",
	Command:     "codex",
	InstallHint: InstallHint,
	Capabilities: adapter.Capabilities{
		Modes:    []string{record.ModePlan, record.ModeAsk, record.ModeEdit, record.ModeAuto},
		Resume:   true,
		Fork:     true,
		Ask:      true,
		Question: true,
		Steer:    true,
		Files:    true,
		Warm:     true,
	},
	MatchesOutput: matchesOutput,
	NewReader:     func(turn *adapter.Turn) adapter.Reader { return newReader(turn) },
	Launch:        buildLaunch,
	SandboxAccess: GetSandboxAccess,
	NativeArgs:    BuildNativeArgs,
}

// planProfile is the name of the permission profile for mode plan. Codex runs a command that its
// own rules allow outside the sandbox, unless the profile denies access to some file. The profile
// therefore denies access to an empty temporary file.
const planProfile = "convoy-plan"

func buildLaunch(job adapter.Job) (adapter.Launch, error) {
	args := []string{"app-server"}
	if job.Mode == record.ModePlan {
		deniedPath, err := job.WriteTempFile("hidden", nil)
		if err != nil {
			return adapter.Launch{}, err
		}
		filesystem := fmt.Sprintf(`permissions.%s.filesystem={":root"="read",%s="deny"}`, planProfile, record.Marshal(deniedPath))
		args = append(args, "-c", "default_permissions="+planProfile, "-c", filesystem)
	}
	return adapter.Launch{Args: append(args, job.Args...), Driver: &driver{}}, nil
}

// BuildNativeArgs returns the arguments that open sessionID in Codex's own interface.
func BuildNativeArgs(sessionID string) []string { return []string{"resume", "--", sessionID} }

func matchesOutput(line []byte) bool {
	var m message
	if record.Unmarshal(line, &m) != nil {
		return false
	}
	return m.Result.CodexHome != "" || m.Method != "" && m.Params.ThreadID != ""
}

// SaveAttachments writes files to temporary files whose names start with id. It returns the paths
// of the images, which Codex accepts as input, and prompt with the path of every other file
// appended.
func SaveAttachments(job adapter.Job, id, prompt string, files []record.File) (text string, images []string, err error) {
	for i, file := range files {
		// Codex splits the value of --image at commas.
		name := strings.ReplaceAll(filepath.Base(file.Name), ",", "_")
		path, err := job.WriteTempFile(fmt.Sprintf("%s-%d-%s", id, i+1, name), file.Data)
		if err != nil {
			return "", nil, fmt.Errorf("attachment %s: %w", file.Name, err)
		}
		switch file.MediaType {
		case "image/png", "image/jpeg", "image/gif", "image/webp":
			images = append(images, path)
		default:
			prompt += fmt.Sprintf("\n\nThe attached file %q is at %s", file.Name, path)
		}
	}
	return prompt, images, nil
}

// An AnswerBuilder concatenates the final messages of a turn. A turn can have several, because
// Codex sends a non-blocking question as a final message, and the user must see it.
type AnswerBuilder struct{ text []byte }

// Add appends the text of a complete message if phase is "final_answer". A message of any other
// phase discards the answer so far.
func (a *AnswerBuilder) Add(phase, text string) {
	if phase != "final_answer" || len(a.text) > adapter.MaxTextBytes {
		a.Reset()
	}
	if len(a.text) > 0 {
		a.text = append(a.text, "\n\n"...)
	}
	if phase == "final_answer" {
		a.text = append(a.text, text...)
	}
}

// Reset discards the answer to an earlier prompt.
func (a *AnswerBuilder) Reset() { a.text = a.text[:0] }

func (a *AnswerBuilder) String() string { return string(a.text) }

// ComputeUsageDelta returns the increase of a thread's cumulative usage from previous to total.
// Codex resets the count when the context window overflows, and then all of total is new.
func ComputeUsageDelta(total, previous record.Usage) record.Usage {
	if total.InputTokens < previous.InputTokens {
		return total
	}
	return total.Subtract(previous)
}
