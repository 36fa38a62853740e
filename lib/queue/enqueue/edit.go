package enqueue

// This file converts the flags of convoy-edit to an edit for the store.

import (
	"reflect"
	"slices"
	"strings"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/store"
)

// An EditRequest is a change to a thread, other than to a prompt.
type EditRequest struct {
	config.Options
	Needs config.List           `sep:"none" placeholder:"THREAD" help:"Replace the threads that must succeed first. An empty name removes all of them."`
	At    config.TimeExpression `placeholder:"TIME" help:"Start no sooner than this: 07:00, +2h, or a date and time. +0s removes the delay."`
	Host  string                `placeholder:"NAME" help:"Run only on this host."`
}

// ListCompletions returns the values that shell completion offers for flag.
func (*EditRequest) ListCompletions(flag string) []string { return new(Request).ListCompletions(flag) }

// BuildEdit returns the edit that request specifies.
func BuildEdit(cfg *config.Config, request *EditRequest) (edit *store.Edit, err error) {
	edit = &store.Edit{Host: request.Host}
	if len(request.Needs) > 0 {
		edit.Needs = slices.DeleteFunc(slices.Clone(request.Needs), func(name string) bool { return name == "" })
	}
	options := request.Options
	if len(options.Args) == 0 {
		options.Args = nil
	}
	if cfg.HasProfileFlag || !reflect.ValueOf(options).IsZero() {
		updateSettings := NewSettingsUpdater(cfg, options)
		edit.Configure = func(thread *store.ThreadConfig) error {
			previousCwd := thread.Settings.Cwd
			if err := updateSettings(thread); err != nil || thread.Settings.Cwd == previousCwd || isRemote(thread) {
				return err
			}
			return validateDirectory(thread.Settings.Cwd)
		}
	}
	edit.At, err = resolveStartTime(request.At)
	return edit, err
}

// NormalizeEditedPrompt is normalizePrompt for a prompt that replaces another, and so must not be empty.
func NormalizeEditedPrompt(prompt string) (string, error) {
	prompt, err := normalizePrompt(prompt)
	if err == nil && strings.TrimSpace(prompt) == "" {
		return "", exitcode.Usage.Errorf("the prompt is empty, so nothing is changed").Hintf("convoy-cancel removes a thread's work")
	}
	return prompt, err
}
