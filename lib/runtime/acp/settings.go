package acp

import (
	"cmp"
	"fmt"
	"slices"

	"convoy/lib/record"
)

// Each agent names its own modes. These are the common names of modes that are read-only, that
// request approval, and that act without requesting it.
var (
	readOnlyModes    = []string{"plan", "read-only"}
	approvalModes    = []string{"default", "approve", "read-only", "build", "agent"}
	autoApproveModes = []string{
		"auto", "acceptEdits", "autoEdit", "auto_edit", "auto-edit", "smart_approve", "dontAsk",
		"bypassPermissions", "yolo", "full-access",
	}
)

// A settingChange is a request that sets a session's model or mode.
type settingChange struct {
	method string
	params sessionParams
}

// buildSettingChanges returns the requests that apply settings to a newly opened session. A resumed
// session may still have the settings of an earlier run.
func buildSettingChanges(settings record.Settings, session *result) (changes []settingChange, err error) {
	if model := session.findConfigOption("model"); settings.Model != "" && model != nil {
		changes = append(changes, settingChange{"session/set_config_option", sessionParams{ConfigID: model.ID, Value: settings.Model}})
	} else if settings.Model != "" {
		changes = append(changes, settingChange{"session/set_model", sessionParams{ModelID: settings.Model}})
	}

	var current string
	var availableModes []string
	mode := session.findConfigOption("mode")
	if mode != nil {
		_ = record.Unmarshal(mode.Current, &current)
		for _, option := range mode.Options {
			availableModes = append(availableModes, option.Value)
		}
	} else if session.Modes != nil {
		current = session.Modes.Current
		for _, available := range session.Modes.Available {
			availableModes = append(availableModes, available.ID)
		}
	}
	candidates := approvalModes
	if settings.Mode == record.ModePlan {
		candidates = readOnlyModes
	} else if current != "plan" && (settings.Mode == record.ModeAuto || !slices.Contains(autoApproveModes, current)) {
		return changes, nil
	}
	i := slices.IndexFunc(candidates, func(name string) bool { return slices.Contains(availableModes, name) })
	switch {
	case i < 0:
		return nil, fmt.Errorf("the agent cannot enforce mode %s: its available modes are %q",
			cmp.Or(settings.Mode, record.ModeEdit), availableModes)
	case mode != nil:
		return append(changes, settingChange{"session/set_config_option", sessionParams{ConfigID: mode.ID, Value: candidates[i]}}), nil
	default:
		return append(changes, settingChange{"session/set_mode", sessionParams{ModeID: candidates[i]}}), nil
	}
}

// findConfigOption returns the option of category, or nil. An option without a category is matched
// by its ID.
func (r *result) findConfigOption(category string) *configOption {
	if i := slices.IndexFunc(r.ConfigOptions, func(s configOption) bool { return cmp.Or(s.Category, s.ID) == category }); i >= 0 {
		return &r.ConfigOptions[i]
	}
	return nil
}
