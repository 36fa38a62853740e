package enqueue

// This file builds the drafts of a sender that may choose a task, but not its settings.

import (
	"cmp"
	"maps"
	"reflect"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
	"convoy/lib/runtime"
	"convoy/lib/store"
)

// A Task is the part of a Request that a delegating agent controls.
type Task struct {
	Prompt, Thread, Runtime string
	Needs                   []string
}

// FixedSettings are the settings of all delegated tasks.
type FixedSettings struct {
	cfg      *config.Config
	options  config.Options
	defaults record.Settings // of a task that names no runtime
}

// NewFixedSettings validates options together with the profile of cfg.
func NewFixedSettings(cfg *config.Config, options config.Options) (*FixedSettings, error) {
	thread := &store.ThreadConfig{IsNew: true, Env: map[string]string{}}
	definition, err := applyOptionLayers(cfg, thread, []config.Options{options})
	if err != nil {
		return nil, err
	}
	if thread.IsScript {
		return nil, newScriptRuntimeError(definition)
	}
	return &FixedSettings{cfg: cfg, options: options, defaults: thread.Settings}, nil
}

func newScriptRuntimeError(definition runtime.Definition) error {
	return exitcode.Usage.Errorf("runtime %s would run a delegated prompt as a script", definition.ConfiguredName)
}

// BuildDraft returns the draft of task. The store rejects it if its thread exists with other settings.
func (f *FixedSettings) BuildDraft(task Task, delegator store.Delegator) (*store.Draft, error) {
	batch := NewBatch(f.cfg)
	draft, err := batch.BuildDraft(&Request{Prompt: task.Prompt, Thread: task.Thread, Needs: task.Needs})
	if err != nil {
		return nil, err
	}
	draft.Delegator = &delegator
	draft.Configure = func(thread *store.ThreadConfig) error {
		if thread.IsNew {
			return f.configureNewThread(batch, thread, draft, task.Runtime)
		}
		actual := getComparableSettings(thread.Settings)
		expected := *thread
		expected.IsNew = true
		expected.HasWorktree = false
		expected.Env = map[string]string{}
		// A limit that the options do not set cannot be looser than they are.
		expected.Settings = record.Settings{MaxCostUSD: actual.MaxCostUSD, MaxTokens: actual.MaxTokens}
		if err := f.configureNewThread(batch, &expected, draft, cmp.Or(task.Runtime, actual.Runtime)); err != nil {
			return err
		}
		if !reflect.DeepEqual(actual, getComparableSettings(expected.Settings)) || !maps.Equal(thread.Env, expected.Env) || thread.Queue != expected.Queue {
			return exitcode.Conflict.Errorf("thread %s has another runtime or other settings than this message would have", task.Thread).
				Hintf("send it to a new thread")
		}
		return nil
	}
	return draft, nil
}

func (f *FixedSettings) configureNewThread(batch *Batch, thread *store.ThreadConfig, draft *store.Draft, runtimeName string) error {
	definition, err := runtime.Find(cmp.Or(runtimeName, f.defaults.Runtime), f.cfg.Runtimes)
	if err != nil {
		return err
	}
	isDefault := definition.ConfiguredName == f.defaults.Runtime
	if !isDefault {
		if err := f.validateOtherRuntime(definition); err != nil {
			return err
		}
	}
	options := f.options
	options.Runtime = definition.ConfiguredName
	if err := configureThread(f.cfg, thread, draft, []config.Options{options}); err != nil {
		return err
	}
	if !isDefault {
		clearRuntimeSpecificSettings(&thread.Settings, definition)
	}
	return batch.checkouts.configureDraftWorktree(thread, record.Settings{}, draft)
}

// validateOtherRuntime returns an error if definition could be less restricted than the default runtime.
// A runtime that the config file defines can have arguments that disable its permission checks.
func (f *FixedSettings) validateOtherRuntime(definition runtime.Definition) error {
	capabilities := definition.Capabilities
	var reason string
	switch {
	case capabilities.Script:
		return newScriptRuntimeError(definition)
	case definition.ConfiguredName != definition.Name || definition.Config.Extends != "" || len(capabilities.Modes) == 0:
		reason = "the config file defines it"
	case capabilities.Steps:
		reason = "it has access to the database"
	case len(f.defaults.Args) > 0 || f.defaults.Agent != "":
		reason = "the settings include arguments or an agent definition for " + f.defaults.Runtime
	default:
		return nil
	}
	return exitcode.Usage.Errorf("a delegated task cannot select runtime %s, because %s", definition.ConfiguredName, reason).Hintf("omit the runtime")
}

// getComparableSettings returns settings without the parts that depend on when the thread was sent or run.
func getComparableSettings(settings record.Settings) record.Settings {
	if policy.IsOnFallback(settings) {
		settings = policy.SwapRuntimes(settings)
	}
	settings.SourceBranch = ""
	settings.Repository = ""
	var stored record.Settings // In stored settings, an empty list is nil.
	if err := record.Unmarshal(record.Marshal(&settings), &stored); err != nil {
		return settings
	}
	return stored
}
