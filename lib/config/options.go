package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// maxTerminalSize is the largest value of --cols and --rows.
const maxTerminalSize = 10_000

// RunOptions are the settings of one run as a user specifies them: as flags, in a
// profile, or as keys of convoy-send --jsonl.
type RunOptions struct {
	Runtime         string    `short:"r" json:"runtime,omitempty" toml:"runtime" placeholder:"NAME" help:"Agent to run: claude-code (the default), codex, opencode, cursor, shell, or another from convoy-ls runtimes."`
	Cwd             string    `short:"C" json:"cwd,omitempty" toml:"cwd" placeholder:"DIR" help:"Working directory (default: the current directory)."`
	Model           string    `json:"model,omitempty" toml:"model" placeholder:"NAME" help:"Model name, as the runtime expects it."`
	Mode            string    `json:"mode,omitempty" toml:"mode" placeholder:"MODE" help:"What the agent may do without approval: plan, ask, edit (the default) or auto."`
	Allow           List      `sep:"none" json:"allow,omitempty" toml:"allow" placeholder:"RULE" help:"Allow matching requests, such as 'command:go test *' or 'edit:docs/**'."`
	IgnoreDenials   bool      `json:"ignoreDenials,omitempty" toml:"ignore_denials" help:"Do not fail a run because an approval request was not answered."`
	SystemPrompt    string    `json:"systemPrompt,omitempty" toml:"system_prompt" placeholder:"TEXT" help:"Append TEXT to the agent's system prompt."`
	Env             List      `sep:"none" json:"env,omitempty" toml:"env" placeholder:"NAME[=VALUE]" help:"Set an environment variable for the run. Its value is not written to the log."`
	Timeout         *Duration `json:"timeout,omitempty" toml:"timeout" placeholder:"TIME" help:"Terminate a run after TIME (default: 2h; 0 disables the timeout)."`
	NoOutputTimeout *Duration `json:"noOutputTimeout,omitempty" toml:"no_output_timeout" placeholder:"TIME" help:"Terminate a run that produces no output for TIME (0 disables the timeout)."`
	MaxRepeats      *int      `json:"maxRepeats,omitempty" toml:"max_repeats" placeholder:"N" help:"End a run that repeats a tool call with the same result this many times (default: 20; 0 for never)."`
	Expand          bool      `json:"expand,omitempty" toml:"expand" help:"Let the agent expand a slash command in the prompt."`
	Grace           *Duration `json:"grace,omitempty" toml:"grace" placeholder:"TIME" help:"Delay between SIGTERM and SIGKILL (default: 5s)."`
	PTY             bool      `name:"pty" json:"pty,omitempty" toml:"pty" help:"Run on a pseudo-terminal, which convoy-attach can connect to."`
	Cols            int       `json:"cols,omitempty" toml:"cols" placeholder:"N" help:"Width of the pseudo-terminal (default: 120)."`
	Rows            int       `json:"rows,omitempty" toml:"rows" placeholder:"N" help:"Height of the pseudo-terminal (default: 30)."`
	Sandbox         bool      `json:"sandbox,omitempty" toml:"sandbox" help:"Confine the agent, its setup and its checks to the run's directory: see convoy-sandbox(7)."`
	SandboxRead     List      `sep:"none" json:"sandboxRead,omitempty" toml:"sandbox_read" placeholder:"PATH" help:"Let the sandbox read PATH. Implies --sandbox."`
	SandboxWrite    List      `sep:"none" json:"sandboxWrite,omitempty" toml:"sandbox_write" placeholder:"PATH" help:"Let the sandbox write PATH. Implies --sandbox."`
	Args            []string  `kong:"-" json:"args,omitempty" toml:"args"` // on a command line, the arguments after --
}

// Options extend RunOptions with the settings that only a queued message has.
type Options struct {
	RunOptions
	Agent       string       `json:"agent,omitempty" toml:"agent" placeholder:"NAME" help:"Run the built-in agent with the definition that convoy-agent deployed as NAME."`
	Queue       string       `json:"queue,omitempty" toml:"queue" placeholder:"NAME" help:"Queue to put the thread in (default: default)."`
	Attempts    int          `json:"attempts,omitempty" toml:"attempts" placeholder:"N" help:"Number of consecutive failures that make the thread dead (default: 3; 1 for a script)."`
	AskTimeout  *Duration    `json:"askTimeout,omitempty" toml:"ask_timeout" placeholder:"TIME" help:"Deny an approval request that is not answered within TIME (default: 12h)."`
	Priority    *int64       `json:"priority,omitempty" toml:"priority" placeholder:"N" help:"Threads with a higher priority start first (default: 0)."`
	Check       string       `json:"check,omitempty" toml:"check" placeholder:"CMD" help:"Complete the message only when CMD succeeds. If it fails, the agent receives its output and continues."`
	CheckLock   string       `json:"checkLock,omitempty" toml:"check_lock" placeholder:"NAME" help:"Run the check only while no other check with this lock name runs on the host."`
	Rounds      int          `json:"rounds,omitempty" toml:"rounds" placeholder:"N" help:"Maximum number of turns in which the agent must pass the check and the review (default: 3)."`
	Review      string       `json:"review,omitempty" toml:"review" placeholder:"RUNTIME" help:"Complete the message only when a new session of RUNTIME approves the diff. Its findings go to the agent."`
	ReviewModel string       `json:"reviewModel,omitempty" toml:"review_model" placeholder:"NAME" help:"Model of the reviewer."`
	Worktree    WorktreeBase `json:"worktree,omitempty" toml:"worktree" help:"Give the thread its own git worktree and branch, from HEAD or from --worktree=BASE."`
	Setup       string       `json:"setup,omitempty" toml:"setup" placeholder:"CMD" help:"Command that prepares a new worktree."`
	AllowEmpty  bool         `json:"allowEmpty,omitempty" toml:"allow_empty" help:"Let a worktree thread succeed without changing anything."`
	Protect     List         `sep:"none" json:"protect,omitempty" toml:"protect" placeholder:"GLOB" help:"Protect these files too: the check must also pass without the branch's changes to them."`
	NoProtect   bool         `json:"noProtect,omitempty" toml:"no_protect" help:"Accept changes to tests and build files without a second check."`
	Merge       MergeTarget  `json:"merge,omitempty" toml:"merge" help:"Merge the thread's branch when it passes: onto the branch that it was sent from, or onto --merge=BRANCH."`
	Fallback    string       `json:"fallback,omitempty" toml:"fallback" placeholder:"RUNTIME" help:"Switch to RUNTIME at a usage limit, instead of waiting."`
	FailOnQuota bool         `json:"failOnQuota,omitempty" toml:"fail_on_quota" help:"Fail at a usage limit, instead of waiting."`
	MaxCost     Dollars      `json:"maxCost,omitempty" toml:"max_cost" placeholder:"USD" help:"Stop the thread when its cost reaches USD."`
	MaxTokens   Count        `json:"maxTokens,omitempty" toml:"max_tokens" placeholder:"N" help:"Stop the thread when it has used N tokens, such as 5M."`
}

// Apply copies the options that are set in o to s and env. Rules are added to those in s.Allow.
func (o RunOptions) Apply(s *record.Settings, env map[string]string) error {
	mode := strings.ToLower(o.Mode)
	if !slices.Contains([]string{"", record.ModePlan, record.ModeAsk, record.ModeEdit, record.ModeAuto}, mode) {
		return exitcode.Usage.Errorf("unknown mode %q", o.Mode).Hintf("the modes are plan, ask, edit and auto")
	}
	if o.Cols < 0 || o.Cols > maxTerminalSize {
		return exitcode.Usage.Errorf("invalid --cols value %d: must be from 1 to %d", o.Cols, maxTerminalSize)
	}
	if o.Rows < 0 || o.Rows > maxTerminalSize {
		return exitcode.Usage.Errorf("invalid --rows value %d: must be from 1 to %d", o.Rows, maxTerminalSize)
	}
	if o.Cwd != "" {
		cwd, err := filepath.Abs(ExpandHome(o.Cwd))
		if err != nil {
			return fmt.Errorf("directory %s: %w", o.Cwd, err)
		}
		s.Cwd = cwd
	}
	s.Runtime = cmp.Or(o.Runtime, s.Runtime)
	s.Model = cmp.Or(o.Model, s.Model)
	s.Mode = cmp.Or(mode, s.Mode)
	s.SystemPrompt = cmp.Or(o.SystemPrompt, s.SystemPrompt)
	s.TimeoutMs = cmp.Or(o.Timeout.ToSettingMs(), s.TimeoutMs)
	s.NoOutputTimeoutMs = cmp.Or(o.NoOutputTimeout.ToSettingMs(), s.NoOutputTimeoutMs)
	s.GraceMs = cmp.Or(o.Grace.ToSettingMs(), s.GraceMs)
	if o.MaxRepeats != nil {
		if *o.MaxRepeats < 0 || *o.MaxRepeats == 1 {
			return exitcode.Usage.Errorf("invalid --max-repeats value %d: must be at least 2, or 0 for no limit", *o.MaxRepeats)
		}
		s.MaxRepeats = cmp.Or(*o.MaxRepeats, -1)
	}
	s.Expand = o.Expand || s.Expand
	s.IgnoreDenials = o.IgnoreDenials || s.IgnoreDenials
	s.PTY = o.PTY || s.PTY
	s.Cols = cmp.Or(o.Cols, s.Cols)
	s.Rows = cmp.Or(o.Rows, s.Rows)
	if len(o.Args) > 0 {
		s.Args = o.Args
	}
	s.Allow = appendMissing(s.Allow, o.Allow)
	variables, err := parseEnvOptions(o.Env)
	maps.Copy(env, variables)
	return cmp.Or(err, o.applySandboxOptions(s))
}

// Apply copies the options that are set in o to s and env, except Queue and Priority, which are not settings.
func (o Options) Apply(s *record.Settings, env map[string]string) error {
	if o.Attempts < 0 {
		return exitcode.Usage.Errorf("invalid --attempts value %d: must be at least 1", o.Attempts)
	}
	if o.Rounds < 0 {
		return exitcode.Usage.Errorf("invalid --rounds value %d: must be at least 1", o.Rounds)
	}
	if err := o.Merge.applyTo(s); err != nil {
		return err
	}
	s.Check = cmp.Or(o.Check, s.Check)
	s.CheckLock = cmp.Or(o.CheckLock, s.CheckLock)
	s.Rounds = cmp.Or(o.Rounds, s.Rounds)
	if o.Review != "" && s.Review != "" && o.Review != s.Review {
		s.ReviewModel = "" // it names a model of the previous reviewer
	}
	s.Review = cmp.Or(o.Review, s.Review)
	s.ReviewModel = cmp.Or(o.ReviewModel, s.ReviewModel)
	s.Worktree = cmp.Or(string(o.Worktree), s.Worktree)
	s.Setup = cmp.Or(o.Setup, s.Setup)
	s.AllowEmpty = o.AllowEmpty || s.AllowEmpty
	s.NoProtect = o.NoProtect || s.NoProtect && len(o.Protect) == 0
	for _, pattern := range o.Protect {
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			return exitcode.Usage.Errorf("invalid --protect pattern %q", pattern).Hintf("give a glob such as 'fixtures/**'")
		}
	}
	s.Protect = appendMissing(s.Protect, o.Protect)
	s.Fallback = cmp.Or(o.Fallback, s.Fallback)
	s.FailOnQuota = o.FailOnQuota || s.FailOnQuota
	s.MaxCostUSD = cmp.Or(float64(o.MaxCost), s.MaxCostUSD)
	s.MaxTokens = cmp.Or(int64(o.MaxTokens), s.MaxTokens)
	s.Attempts = cmp.Or(o.Attempts, s.Attempts)
	s.Agent = cmp.Or(o.Agent, s.Agent)
	s.AskTimeoutMs = cmp.Or(o.AskTimeout.ToSettingMs(), s.AskTimeoutMs)
	return o.RunOptions.Apply(s, env)
}

// appendMissing returns list followed by the values that it lacks. It does not modify list.
func appendMissing(list, values []string) []string {
	for _, value := range values {
		if !slices.Contains(list, value) {
			list = append(slices.Clip(list), value)
		}
	}
	return list
}

// parseEnvOptions parses the values of --env. NAME without =VALUE takes its value from the
// current environment. Errors never include a value, which may be a secret.
func parseEnvOptions(options []string) (map[string]string, error) {
	env := map[string]string{}
	for _, option := range options {
		name, value, hasValue := strings.Cut(option, "=")
		if name == "" || strings.ContainsRune(option, 0) {
			return nil, exitcode.Usage.Errorf("--env must be NAME or NAME=VALUE, and must not contain NUL")
		}
		if !hasValue {
			value, hasValue = os.LookupEnv(name)
		}
		if !hasValue {
			return nil, exitcode.Usage.Errorf("--env %s: the environment variable is not set", name).
				Hintf("export it, or write --env %s=VALUE", name)
		}
		env[name] = value
	}
	return env, nil
}
