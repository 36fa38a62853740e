// Package codexexec runs "codex exec --json" and parses its output. Each turn is one process, which
// cannot request approval. Convoy's modes map to Codex's sandboxes.
package codexexec

import (
	"cmp"
	"fmt"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/codex"
)

// Runtime runs Codex non-interactively.
var Runtime = adapter.Runtime{
	Name:        "codex-exec",
	Command:     "codex",
	InstallHint: codex.InstallHint,
	Capabilities: adapter.Capabilities{
		Modes:  []string{record.ModePlan, record.ModeEdit, record.ModeAuto},
		Resume: true,
		Files:  true,
	},
	MatchesOutput: matchesOutput,
	NewReader:     newReader,
	Launch:        buildLaunch,
	SandboxAccess: codex.GetSandboxAccess,
	NativeArgs:    codex.BuildNativeArgs,
}

var sandboxByMode = map[string]string{
	record.ModePlan: "read-only",
	record.ModeEdit: "workspace-write",
	record.ModeAuto: "danger-full-access",
}

// maxArgumentBytes limits the quoted system prompt. Linux allows 128 KiB for one argument.
const maxArgumentBytes = 120 << 10

func matchesOutput(line []byte) bool {
	var e event
	if record.Unmarshal(line, &e) != nil {
		return false
	}
	return e.Type == "thread.started" && e.ThreadID != "" || strings.HasPrefix(e.Type, "item.") && e.Item.Type != ""
}

// isThreadID reports whether id has the length and the characters of a UUID.
func isThreadID(id string) bool {
	return len(id) == 36 && strings.Trim(id, "0123456789abcdefABCDEF-") == ""
}

func buildLaunch(job adapter.Job) (adapter.Launch, error) {
	// Codex silently starts a new thread if the session ID is not a UUID.
	if job.SessionID != "" && !isThreadID(job.SessionID) {
		return adapter.Launch{}, &record.Failure{
			Class:   record.ClassTransient,
			Code:    record.CodeSessionLost,
			Message: fmt.Sprintf("session %q is not the id of a Codex thread", job.SessionID),
		}
	}
	prompt, images, err := codex.SaveAttachments(job, job.Run, job.Prompt, job.Files)
	if err != nil {
		return adapter.Launch{}, err
	}
	mode := cmp.Or(job.Mode, record.ModeEdit)
	// With "on-request", Codex requests approval for what the sandbox would block. The request
	// is denied automatically, which lets the reader record a denial.
	approval := "on-request"
	if mode == record.ModeAuto {
		approval = "never"
	}
	args := []string{
		"exec", "--json", "--color", "never", "--skip-git-repo-check",
		"--sandbox", sandboxByMode[mode],
		"-c", "approval_policy=" + approval,
		"-c", "approvals_reviewer=user",
	}
	if mode == record.ModePlan { // a command that Codex's rules allow would run outside the sandbox
		args = append(args, "--ignore-rules")
	}
	if job.Model != "" {
		args = append(args, "--model="+job.Model)
	}
	if instructions := codex.BuildDeveloperInstructions(job); instructions != "" {
		// A JSON string is a valid TOML string, except that TOML requires DEL to be escaped.
		quoted := strings.ReplaceAll(string(record.Marshal(instructions)), "\x7f", `\u007f`)
		if len(quoted) > maxArgumentBytes {
			return adapter.Launch{}, fmt.Errorf("the system prompt has %d bytes when quoted, and the limit of codex-exec is %d KiB; use -r codex",
				len(quoted), maxArgumentBytes>>10)
		}
		args = append(args, "-c", "developer_instructions="+quoted)
	}
	args = append(args, job.Args...)
	if job.SessionID != "" {
		args = append(args, "resume", job.SessionID)
	}
	for _, path := range images {
		args = append(args, "--image="+path)
	}
	return adapter.Launch{Args: append(args, "--", "-"), Stdin: []byte(prompt)}, nil
}
