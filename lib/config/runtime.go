package config

import (
	"slices"
	"strings"
)

// The values of a runtime's output key.
const (
	OutputText  = "text"
	OutputJSON  = "json"
	OutputJSONL = "jsonl"
)

// The values of a runtime's input key.
const (
	InputArg   = "arg"
	InputStdin = "stdin"
)

// The values of a runtime's session_mode key.
const (
	SessionAlways   = "always"
	SessionExisting = "existing"
	SessionNone     = "none"
)

// The placeholders that are substituted in args and resume_args.
const (
	SessionPlaceholder = "{sessionId}"
	PromptPlaceholder  = "{prompt}"
)

// Runtime is a [runtimes.NAME] table. If Extends is set or NAME is a built-in runtime, it
// customizes that built-in runtime. Otherwise it defines a custom CLI.
type Runtime struct {
	Extends  string            `toml:"extends"`
	Command  string            `toml:"command"`
	Args     []string          `toml:"args"` // precede a built-in runtime's own arguments
	Env      map[string]string `toml:"env"`
	UnsetEnv []string          `toml:"unset_env"`
	Watchdog Watchdogs         `toml:"watchdog"`

	SandboxRead  []string `toml:"sandbox_read"`
	SandboxWrite []string `toml:"sandbox_write"`
	SandboxEnv   []string `toml:"sandbox_env"` // patterns of the names of inherited credentials

	// These keys apply only to a custom CLI.
	ResumeArgs      []string `toml:"resume_args"`
	Output          string   `toml:"output"`
	Input           string   `toml:"input"`
	ModelArg        string   `toml:"model_arg"`
	SessionArg      string   `toml:"session_arg"`
	SessionMode     string   `toml:"session_mode"`
	SessionIDFields []string `toml:"session_id_fields"`
	SystemPromptArg string   `toml:"system_prompt_arg"`

	location keyLocation
}

// GetSessionMode returns session_mode, which defaults to the most capable mode that the other keys support.
func (r Runtime) GetSessionMode() string {
	switch {
	case r.SessionMode != "":
		return r.SessionMode
	case r.SessionArg != "" || HasPlaceholder(r.Args, SessionPlaceholder):
		return SessionAlways
	case len(r.ResumeArgs) > 0:
		return SessionExisting
	}
	return SessionNone
}

// HasPlaceholder reports whether one of args contains placeholder.
func HasPlaceholder(args []string, placeholder string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, placeholder) })
}

// Watchdogs override the no-output timeouts, for a new and for a resumed session.
type Watchdogs struct {
	Fresh  Watchdog `toml:"fresh"`
	Resume Watchdog `toml:"resume"`
}

// A Watchdog sets the no-output timeout to clamp(overall timeout × Ratio, Min, Max).
// A zero field keeps its default.
type Watchdog struct {
	Ratio float64  `toml:"ratio"`
	Min   Duration `toml:"min"`
	Max   Duration `toml:"max"`
}
