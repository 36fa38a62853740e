package config

// This file validates and normalizes a decoded config file.

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"convoy/lib/config/rule"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

// validateConfig rejects invalid values, and makes paths absolute. A relative path is resolved
// against the config file's directory, so that it does not depend on the working directory.
func (c *Config) validateConfig(root keyLocation) error {
	configDir, err := filepath.Abs(filepath.Dir(c.Path))
	if err != nil {
		return exitcode.Usage.Errorf("config %s: %w", c.Path, err)
	}
	profileNames := slices.Sorted(maps.Keys(c.Profiles))
	if c.DefaultProfile != "" && !slices.Contains(profileNames, c.DefaultProfile) {
		return root.appendKeys("default_profile").newConfigError("no profile %q", c.DefaultProfile).
			Hintf("%s", SuggestName(c.DefaultProfile, profileNames))
	}
	for _, name := range profileNames {
		profile := c.Profiles[name]
		profile.Cwd = makeAbsolute(configDir, profile.Cwd)
		profile.DB = makeAbsolute(configDir, profile.DB)
		if err := profile.validateProfile(root.appendKeys("profiles", name)); err != nil {
			return err
		}
		c.Profiles[name] = profile
	}
	for _, name := range slices.Sorted(maps.Keys(c.Runtimes)) {
		runtime := c.Runtimes[name]
		runtime.location = root.appendKeys("runtimes", name)
		if strings.Contains(runtime.Command, "/") { // otherwise it is looked up in PATH
			runtime.Command = makeAbsolute(configDir, runtime.Command)
		}
		if err := runtime.validateRuntime(); err != nil {
			return err
		}
		c.Runtimes[name] = runtime
	}
	return nil
}

// makeAbsolute expands ~ in path and resolves it against baseDir. It leaves "" and a database URL unchanged.
func makeAbsolute(baseDir, path string) string {
	path = ExpandHome(path)
	if path == "" || filepath.IsAbs(path) || record.IsDatabaseURL(path) {
		return path
	}
	return filepath.Join(baseDir, path)
}

func (p *Profile) validateProfile(location keyLocation) error {
	for _, text := range p.Allow {
		_, err := rule.Parse(text)
		if commandErr, ok := errors.AsType[*exitcode.CommandError](err); ok {
			return location.appendKeys("allow").newConfigError("%v", err).Hintf("%s", commandErr.Hint)
		}
	}
	for key, value := range map[string]int{"cols": p.Cols, "rows": p.Rows, "attempts": p.Attempts} {
		if value < 0 {
			return location.appendKeys(key).newConfigError("invalid value %d: must be at least 1", value)
		}
	}
	return location.appendKeys("mode").normalizeEnum(&p.Mode, record.ModePlan, record.ModeAsk, record.ModeEdit, record.ModeAuto)
}

func (r *Runtime) validateRuntime() error {
	if r.Extends != "" {
		if err := r.ValidateExtension(r.Extends); err != nil {
			return err
		}
	}
	err := cmp.Or(
		r.location.appendKeys("output").normalizeEnum(&r.Output, OutputText, OutputJSON, OutputJSONL),
		r.location.appendKeys("input").normalizeEnum(&r.Input, InputArg, InputStdin),
		r.location.appendKeys("session_mode").normalizeEnum(&r.SessionMode, SessionAlways, SessionExisting, SessionNone),
		r.Watchdog.Fresh.validateLimits(r.location.appendKeys("watchdog", "fresh")),
		r.Watchdog.Resume.validateLimits(r.location.appendKeys("watchdog", "resume")),
	)
	if err != nil {
		return err
	}
	for name, value := range r.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
			return r.NewConfigError("env", "a name must not be empty or contain =, and a name or value must not contain NUL")
		}
	}
	if err := r.validateSessionKeys(); err != nil {
		return err
	}
	if r.Input == InputStdin && HasPlaceholder(slices.Concat(r.Args, r.ResumeArgs), PromptPlaceholder) {
		return r.NewConfigError("input", "stdin cannot be combined with %s in args or resume_args", PromptPlaceholder)
	}
	return nil
}

// validateSessionKeys checks that the CLI can receive and report the session IDs that its session mode needs.
func (r *Runtime) validateSessionKeys() error {
	mode := r.GetSessionMode()
	argsHaveID := HasPlaceholder(r.Args, SessionPlaceholder)
	passesIDOnStart := r.SessionArg != "" || argsHaveID
	// A resumed run uses resume_args if there are any, and otherwise args.
	passesIDOnResume := r.SessionArg != "" ||
		HasPlaceholder(r.ResumeArgs, SessionPlaceholder) ||
		len(r.ResumeArgs) == 0 && argsHaveID
	switch {
	case mode == SessionAlways && !passesIDOnStart:
		return r.NewConfigError("session_mode", "always needs session_arg, or %s in args", SessionPlaceholder)
	case mode != SessionAlways && argsHaveID:
		return r.NewConfigError("args", "%s in args needs session_mode always", SessionPlaceholder).
			Hintf("move it to resume_args")
	case mode != SessionNone && !passesIDOnResume:
		return r.NewConfigError("resume_args", "no argument passes the ID of the session to resume").
			Hintf("put %s in resume_args, or set session_arg", SessionPlaceholder)
	case mode == SessionExisting && cmp.Or(r.Output, OutputText) == OutputText:
		return r.NewConfigError("output", "text output contains no session ID to resume").
			Hintf("set output to json or jsonl, or session_mode to always or none")
	}
	return nil
}

func (w Watchdog) validateLimits(location keyLocation) error {
	if !(w.Ratio >= 0 && w.Ratio <= 1) { // this form also rejects NaN
		return location.appendKeys("ratio").newConfigError("invalid value %v: must be from 0 to 1", w.Ratio)
	}
	if w.Max.Duration != 0 && w.Min.Duration > w.Max.Duration {
		return location.appendKeys("min").newConfigError("%v is greater than max (%v)", w.Min, w.Max)
	}
	return nil
}

// ValidateExtension rejects the keys that define a custom CLI, because r customizes the built-in runtime called builtin.
func (r Runtime) ValidateExtension(builtin string) error {
	isSet := map[string]bool{
		"resume_args":       r.ResumeArgs != nil,
		"output":            r.Output != "",
		"input":             r.Input != "",
		"model_arg":         r.ModelArg != "",
		"session_arg":       r.SessionArg != "",
		"session_mode":      r.SessionMode != "",
		"session_id_fields": r.SessionIDFields != nil,
		"system_prompt_arg": r.SystemPromptArg != "",
	}
	for _, key := range slices.Sorted(maps.Keys(isSet)) {
		if isSet[key] {
			return r.NewConfigError(key, "has no effect on the built-in runtime %s", builtin).
				Hintf("remove the key, or define the CLI under a new name, without extends")
		}
	}
	return nil
}

// NewConfigError returns an error that names the file and line of key in r's table, or
// of the table itself if key is empty.
func (r Runtime) NewConfigError(key, format string, args ...any) *exitcode.CommandError {
	return r.location.appendKeys(strings.Fields(key)...).newConfigError(format, args...)
}
