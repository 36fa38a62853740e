package enqueue

// This file merges options into a thread's settings, and rejects settings that could not run.

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"convoy/lib/config"
	"convoy/lib/config/rule"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/runtime"
	"convoy/lib/runtime/agent"
	"convoy/lib/store"
)

// NewSettingsUpdater returns a function that applies options to an existing thread. The thread
// keeps its messages, so the function rejects a change between a script runtime and an agent.
func NewSettingsUpdater(cfg *config.Config, options config.Options) func(*store.ThreadConfig) error {
	return func(thread *store.ThreadConfig) error {
		previous, findErr := runtime.Find(thread.Settings.Runtime, cfg.Runtimes)
		previousSettings := thread.Settings
		if options.Worktree != "" && !thread.HasWorktree { // It means the branch that is checked out now.
			thread.Settings.SourceBranch = ""
		}
		current, err := applyOptionLayers(cfg, thread, []config.Options{options})
		switch {
		case err != nil:
			return err
		case findErr != nil || previous.Capabilities.Script == current.Capabilities.Script:
			return checkoutCache{}.configureWorktree(thread, previousSettings)
		case current.Capabilities.Script:
			err = fmt.Errorf("%s would run a prompt for %s as a script", current.ConfiguredName, previous.ConfiguredName)
		default:
			err = fmt.Errorf("%s would receive a script as its prompt", current.ConfiguredName)
		}
		return exitcode.Usage.Errorf("%w", err).Hintf("convoy-send -t gives the thread a new message, for any runtime")
	}
}

// configureThread applies layers to thread, and verifies that draft can run with the result.
func configureThread(cfg *config.Config, thread *store.ThreadConfig, draft *store.Draft, layers []config.Options) error {
	previousCwd := thread.Settings.Cwd
	definition, err := applyOptionLayers(cfg, thread, layers)
	if err != nil {
		return err
	}
	settings := thread.Settings
	switch {
	case strings.TrimSpace(draft.Prompt) == "" && !settings.PTY:
		return exitcode.Usage.Errorf("the prompt is empty").Hintf("give one in quotes, or check what was piped in")
	case draft.Session != "" && !definition.Capabilities.Resume:
		return exitcode.Usage.Errorf("runtime %s has no sessions", definition.ConfiguredName).Hintf("omit --session")
	}
	if draft.Host == "" && settings.Cwd != previousCwd {
		if err := validateDirectory(settings.Cwd); err != nil {
			return err
		}
	}
	if err := definition.ValidateSettings(settings, draft.Files); err != nil {
		return err
	}
	return validateFallback(cfg, settings, draft.Files)
}

func validateDirectory(path string) error {
	// The trailing slash makes Stat fail unless the path is a directory.
	if _, err := os.Stat(path + "/"); err != nil {
		return exitcode.Usage.Errorf("directory %s: %w", path, errors.Unwrap(err)).
			Hintf("if it is on another machine, name that with --host")
	}
	return nil
}

// applyOptionLayers applies layers to thread in order, validates the result, and returns the
// thread's runtime. For a new thread, or if a profile was named explicitly, the profile and
// then the environment variables are applied before layers.
func applyOptionLayers(cfg *config.Config, thread *store.ThreadConfig, layers []config.Options) (runtime.Definition, error) {
	settings := &thread.Settings
	usesProfile := thread.IsNew || cfg.HasProfileFlag
	if usesProfile {
		layers = slices.Concat([]config.Options{cfg.EnvironmentOptions}, layers)
	}
	definition, err := runtime.Find(selectRuntimeName(cfg, thread, layers), cfg.Runtimes)
	if err != nil {
		return definition, err
	}
	if thread.IsNew {
		settings.Cwd, err = os.Getwd()
		if err != nil {
			return definition, fmt.Errorf("the working directory: %w", err)
		}
	}
	if usesProfile {
		if err := applyProfile(cfg, thread, definition); err != nil {
			return definition, err
		}
	}
	if settings.Runtime != definition.ConfiguredName {
		clearRuntimeSpecificSettings(settings, definition)
	}
	if usesProfile && len(definition.Capabilities.Modes) == 0 {
		layers[0].Mode = "" // The mode from the environment applies only to runtimes that have modes.
	}
	for _, layer := range layers {
		if err := applyOptions(thread, layer); err != nil {
			return definition, err
		}
	}
	settings.Runtime = definition.ConfiguredName
	thread.IsScript = definition.Capabilities.Script
	if err := resolveReviewer(cfg, settings); err != nil {
		return definition, err
	}
	return definition, validateSettings(cfg, *settings, definition)
}

// selectRuntimeName returns the runtime of the last layer that names one, or else that of the
// thread or, for a new thread, of the profile. An empty name selects the default runtime.
func selectRuntimeName(cfg *config.Config, thread *store.ThreadConfig, layers []config.Options) string {
	name := thread.Settings.Runtime
	if thread.IsNew {
		name = getRuntimeName(cfg.Profile.Options)
	}
	for _, layer := range layers {
		name = cmp.Or(getRuntimeName(layer), name)
	}
	if name == "" && slices.ContainsFunc(layers, func(layer config.Options) bool { return layer.PTY }) {
		return record.ShellRuntime // The default runtime does not support --pty.
	}
	return name
}

// getRuntimeName returns the runtime that options name. --agent implies the built-in agent.
func getRuntimeName(options config.Options) string {
	if options.Agent != "" && options.Runtime == "" {
		return agent.Runtime.Name
	}
	return options.Runtime
}

// applyProfile applies the profile's options to thread. It sets the thread's runtime to the one
// that those options are intended for, so that the caller can tell if selected differs from it.
func applyProfile(cfg *config.Config, thread *store.ThreadConfig, selected runtime.Definition) error {
	profile := cfg.Profile.Options
	profile.Cwd = cfg.ProfileDir()
	runtimeName := getRuntimeName(profile)
	profileRuntime, err := runtime.Find(runtimeName, cfg.Runtimes)
	if err == nil && (runtimeName != "" || thread.IsNew) {
		thread.Settings.Runtime = profileRuntime.ConfiguredName
	}
	if runtimeName == "" && !selected.Capabilities.Script { // A profile without a runtime applies to every agent.
		thread.Settings.Runtime = selected.ConfiguredName
	}
	profile.Runtime = ""
	return applyOptions(thread, profile)
}

func applyOptions(thread *store.ThreadConfig, options config.Options) error {
	thread.Queue = cmp.Or(options.Queue, thread.Queue)
	if options.Priority != nil {
		thread.Priority = *options.Priority
	}
	return options.Apply(&thread.Settings, thread.Env)
}

// clearRuntimeSpecificSettings removes the settings that do not carry over to newRuntime.
func clearRuntimeSpecificSettings(settings *record.Settings, newRuntime runtime.Definition) {
	settings.Model = ""
	settings.Args = nil
	settings.Agent = ""
	if len(newRuntime.Capabilities.Modes) == 0 {
		settings.Mode = ""
	}
	if newRuntime.Capabilities.Script {
		settings.SystemPrompt = ""
		settings.Fallback = ""
		return
	}
	settings.PTY = false
	if settings.Fallback == newRuntime.ConfiguredName {
		settings.Fallback = ""
	}
}

// validateSettings rejects settings that are inconsistent, or that the runtime does not support.
func validateSettings(cfg *config.Config, settings record.Settings, definition runtime.Definition) error {
	for _, text := range settings.Allow {
		if _, err := rule.Parse(text); err != nil {
			return err
		}
	}
	switch {
	case settings.Agent != "" && definition.Name != agent.Runtime.Name:
		return exitcode.Usage.Errorf("--agent is for the built-in agent, not for runtime %s", definition.ConfiguredName).
			Hintf("omit -r")
	case settings.Setup != "" && settings.Worktree == "":
		return exitcode.Usage.Errorf("--setup requires a worktree").Hintf("add --worktree")
	case settings.Merge != nil && settings.Worktree == "":
		return exitcode.Usage.Errorf("--merge requires a worktree").Hintf("add --worktree")
	case settings.MaxCostUSD > 0 && !definition.Capabilities.Cost && !definition.Capabilities.Script:
		return newCostUnsupportedError(definition)
	}
	return cmp.Or(definition.ValidateSettings(settings, nil), validateFallback(cfg, settings, nil))
}

// validateFallback verifies that the --fallback runtime, if any, also supports settings and files.
func validateFallback(cfg *config.Config, settings record.Settings, files []record.File) error {
	if settings.Fallback == "" {
		return nil
	}
	fallback, err := runtime.Find(settings.Fallback, cfg.Runtimes)
	switch {
	case err != nil:
	case fallback.Capabilities.Script:
		err = exitcode.Usage.Errorf("%s would run the prompt as a script", fallback.ConfiguredName)
	case settings.MaxCostUSD > 0 && !fallback.Capabilities.Cost:
		err = newCostUnsupportedError(fallback)
	default:
		err = fallback.ValidateSettings(settings, files)
	}
	if err != nil {
		return fmt.Errorf("--fallback: %w", err)
	}
	return nil
}

func newCostUnsupportedError(definition runtime.Definition) error {
	return exitcode.Usage.Errorf("runtime %s reports no cost, so --max-cost cannot limit it", definition.ConfiguredName).
		Hintf("use --max-tokens")
}
