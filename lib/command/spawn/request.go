package spawn

// This file turns a command line with a prompt or a command into the request for a single run.

import (
	"cmp"
	"io"
	"os"

	"convoy/lib/config"
	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/pipeline/spawn"
	"convoy/lib/record"
	"convoy/lib/runtime"
	"convoy/lib/runtime/shell"
)

// maxPromptBytes keeps the run-start record within record.MaxLineBytes, however the prompt is escaped.
const maxPromptBytes = 32 << 20

// buildRunRequest returns the run that the command line describes. Flags take
// precedence over CONVOY_* variables, which take precedence over the profile.
func (c *command) buildRunRequest(cfg *config.Config) (spawn.RunRequest, error) {
	request := spawn.RunRequest{Env: map[string]string{}, Scope: c.Scope, IfBusy: supervise.IfBusyRefuse}
	if err := c.selectRuntime(cfg, &request); err != nil {
		return request, err
	}
	if c.Replace {
		if c.Scope == "" {
			return request, exitcode.Usage.Errorf("--replace needs --scope")
		}
		request.IfBusy = supervise.IfBusyReplace
	}
	profile := getApplicableProfileOptions(cfg, &request)
	variables := cfg.EnvironmentOptions.RunOptions
	if len(request.Runtime.Capabilities.Modes) == 0 {
		profile.Mode = ""
		variables.Mode = ""
	}
	flags := c.RunOptions
	if request.Command != nil {
		flags.Args = nil // They are the command itself.
	}
	for _, layer := range []config.RunOptions{profile, variables, flags} {
		if err := layer.Apply(&request.Settings, request.Env); err != nil {
			return request, err
		}
	}
	if err := c.configureStdin(&request); err != nil {
		return request, err
	}
	err := c.readPrompt(&request)
	return request, err
}

// selectRuntime sets request.Runtime and, for a plain command, request.Command.
func (c *command) selectRuntime(cfg *config.Config, request *spawn.RunRequest) error {
	name := cmp.Or(c.Runtime, cfg.EnvironmentOptions.Runtime, cfg.Profile.Runtime)
	switch {
	case c.Prompt != nil:
		if name == "" && c.PTY { // The default agent cannot run on a terminal.
			name = shell.Runtime.Name
		}
	case c.Args == nil && (c.Runtime == "" || c.Runtime == shell.Runtime.Name):
		name = shell.Runtime.Name // --pty alone starts an interactive shell.
	case len(c.Args) == 0 || c.Runtime != "":
		return exitcode.Usage.Errorf("nothing to run").Hintf("write -r RUNTIME PROMPT [-- ARGS], or -- COMMAND [ARGS]")
	default:
		request.Runtime = runtime.NewPlainCommand(c.Args)
		request.Command = c.Args
		return nil
	}
	var err error
	request.Runtime, err = runtime.Find(name, cfg.Runtimes)
	return err
}

// getApplicableProfileOptions returns the profile's options, without those that were meant for
// a runtime other than request.Runtime.
func getApplicableProfileOptions(cfg *config.Config, request *spawn.RunRequest) config.RunOptions {
	profile := cfg.Profile.RunOptions
	profile.Cwd = cfg.ProfileDir()
	if request.Command != nil {
		profile.Cwd = ""
		profile.PTY = false
	}
	profileRuntime, _ := runtime.Find(profile.Runtime, cfg.Runtimes)
	isSameRuntime := profileRuntime.ConfiguredName == request.Runtime.ConfiguredName
	isScript := request.Runtime.Capabilities.Script
	// A profile that names no runtime applies to every agent.
	if isSameRuntime || (profile.Runtime == "" && !isScript) {
		return profile
	}
	profile.Model = ""
	profile.Args = nil
	if isScript {
		profile.SystemPrompt = ""
	} else {
		profile.PTY = false
	}
	return profile
}

// configureStdin applies --stdin to request.
func (c *command) configureStdin(request *spawn.RunRequest) error {
	inheritsByDefault := request.Command != nil || request.PTY
	switch {
	case c.Stdin != "" && !request.Runtime.Capabilities.Script:
		return exitcode.Usage.Errorf("runtime %s needs its stdin for itself", request.Runtime.ConfiguredName).
			Hintf("--stdin is for -r shell and plain commands")
	case c.Stdin == "closed" && request.PTY:
		return exitcode.Usage.Errorf("--stdin closed cannot be used with --pty").Hintf("--stdin open sends no input to the terminal")
	case c.Stdin == "inherit", c.Stdin == "" && inheritsByDefault:
		request.Stdin = os.Stdin
	}
	request.OpenStdin = c.Stdin == "open"
	return nil
}

// readPrompt sets request.Prompt from the argument, or from stdin if the argument is "-".
func (c *command) readPrompt(request *spawn.RunRequest) error {
	if c.Prompt == nil {
		return nil
	}
	request.Prompt = *c.Prompt
	if request.Prompt == "-" {
		data, err := io.ReadAll(io.LimitReader(os.Stdin, maxPromptBytes+1))
		if err != nil {
			return err
		}
		request.Prompt = string(data)
	}
	if len(request.Prompt) > maxPromptBytes {
		return exitcode.Usage.Errorf("the prompt is longer than %d MiB", maxPromptBytes>>20)
	}
	if len(record.TrimLine([]byte(request.Prompt))) == 0 && !request.PTY {
		return exitcode.Usage.Errorf("the prompt is empty")
	}
	return nil
}
