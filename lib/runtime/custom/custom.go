// Package custom runs any CLI that the configuration describes. A run succeeds if the CLI
// exits with status 0, unless its output reports an error.
package custom

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"uuid"

	"convoy/lib/config"
	"convoy/lib/runtime/adapter"
)

// JSON and Text parse the output of a configured CLI. Define adds Launch and Capabilities.
var (
	JSON = adapter.Runtime{Name: "custom-json", NewReader: newJSONReader}
	Text = adapter.Runtime{Name: "custom-text", NewReader: newTextReader, PlainTextOutput: true}
)

// Define returns the runtime that table describes, and table with its defaults applied.
// The returned table has no Args. The runtime's Launch supplies them, because a resumed
// session may use ResumeArgs instead.
func Define(name string, table config.Runtime) (*adapter.Runtime, config.Runtime) {
	table.SessionMode = table.GetSessionMode()
	table.Output = cmp.Or(table.Output, config.OutputText)
	runtime := JSON
	if table.Output == config.OutputText {
		runtime = Text
	}
	runtime.Capabilities.Resume = table.SessionMode != config.SessionNone
	if !runtime.Capabilities.Resume {
		table.SessionIDFields = nil
	} else if len(table.SessionIDFields) == 0 {
		table.SessionIDFields = []string{"session_id", "sessionId", "thread_id", "conversation_id"}
	}
	runtime.Launch = definition{name, table}.buildLaunch
	table.Args = nil
	return &runtime, table
}

// A definition is the table [runtimes.NAME] of a configured CLI.
type definition struct {
	name string
	config.Runtime
}

// maxArgumentBytes is Linux's limit on one argument, excluding its terminating NUL.
const maxArgumentBytes = 128<<10 - 1

func (d definition) buildLaunch(job adapter.Job) (adapter.Launch, error) {
	launch := adapter.Launch{Buffered: d.Output == config.OutputJSON}
	argTemplates := d.Args
	sessionID := job.SessionID
	switch {
	case d.SessionMode == config.SessionNone:
		sessionID = ""
	case sessionID != "" && len(d.ResumeArgs) > 0:
		argTemplates = d.ResumeArgs
	case sessionID == "" && d.SessionMode == config.SessionAlways:
		sessionID = uuid.NewV4().String()
		launch.SessionID = sessionID
	}
	prompt := escapeLeadingDash(job.Prompt)
	replacer := strings.NewReplacer(config.SessionPlaceholder, sessionID, config.PromptPlaceholder, prompt)
	for _, template := range argTemplates {
		launch.Args = append(launch.Args, replacer.Replace(template))
	}
	if strings.HasPrefix(job.Model, "-") || strings.HasPrefix(sessionID, "-") {
		return launch, fmt.Errorf("runtime %s would parse a model or session that begins with - as a flag (model %q, session %q)",
			d.name, job.Model, sessionID)
	}
	if config.HasPlaceholder(argTemplates, config.SessionPlaceholder) || d.SessionArg == "" {
		sessionID = "" // It is not passed with a flag.
	}
	if d.SystemPromptArg != "" {
		job.SystemPrompt = job.BuildSystemPrompt()
	}
	for _, option := range []struct{ description, configKey, flag, value string }{
		{"a model", "model_arg", d.ModelArg, job.Model},
		{"a session", "session_arg", d.SessionArg, sessionID},
		{"a system prompt", "system_prompt_arg", d.SystemPromptArg, escapeLeadingDash(job.SystemPrompt)},
	} {
		if option.value == "" {
			continue
		}
		if option.flag == "" {
			return launch, fmt.Errorf("runtime %s cannot be given %s: its definition has no %s",
				d.name, option.description, option.configKey)
		}
		launch.Args = append(launch.Args, option.flag, option.value)
	}
	launch.Args = append(launch.Args, job.Args...)
	if d.Input == config.InputStdin {
		launch.Stdin = []byte(job.Prompt)
	} else if !config.HasPlaceholder(argTemplates, config.PromptPlaceholder) {
		launch.Args = append(launch.Args, prompt)
	}
	return launch, d.validateArgs(launch.Args, prompt)
}

// validateArgs returns an error if the operating system would reject one of args.
func (d definition) validateArgs(args []string, prompt string) error {
	index := slices.IndexFunc(args, isInvalidArgument)
	if index < 0 {
		return nil
	}
	const format = "runtime %s takes %s as an argument, which must be under 128 KiB and have no NUL%s"
	if d.Input == config.InputStdin || !strings.Contains(args[index], prompt) {
		return fmt.Errorf(format, d.name, "the system prompt or another setting", "")
	}
	return fmt.Errorf(format, d.name, "the prompt", `; set input = "stdin" in its definition`)
}

func isInvalidArgument(arg string) bool {
	return len(arg) > maxArgumentBytes || strings.ContainsRune(arg, 0)
}

// escapeLeadingDash prepends a space to text if a CLI would otherwise parse it as a flag.
// Not every CLI supports the "--" separator.
func escapeLeadingDash(text string) string {
	if strings.HasPrefix(text, "-") {
		return " " + text
	}
	return text
}
