package opencode

// This file enforces Convoy's modes. Except in mode auto, OpenCode must request approval before it
// changes or fetches anything, even if its config allows that, and it must still deny what its
// config denies.
//
// The last matching rule applies. An agent's rules are the defaults, then the config's, then its
// own. A session's rules follow those, but sub-agents inherit only the session's denials. Convoy
// therefore adds guard rules to the config, which make every agent request approval, and uses the
// session's rules to restore the denials that the guards override.

import (
	"errors"
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

type rule struct {
	Permission string `json:"permission"`
	Pattern    string `json:"pattern"`
	Action     string `json:"action"`
}

type agent struct {
	Name   string `json:"name"`
	Mode   string `json:"mode"`
	Hidden bool   `json:"hidden"`
	Rules  []rule `json:"permission"`
}

// guardPermissions are the permission patterns of the guard rules. The double asterisks make them
// differ from any key in the user's config, so they are appended after its keys and replace none.
// The last pattern matches the tools of MCP servers.
var guardPermissions = []string{"bash**", "edit**", "webfetch**", "websearch**", "**_**"}

// harmlessPermissions do not change anything by themselves.
var harmlessPermissions = []string{
	"read", "glob", "grep", "list", "lsp", "skill", "task", "todowrite", "question",
	"external_directory", "plan_enter", "plan_exit",
}

// EnforceMode returns the wrapper shell and the environment variables that restrict OpenCode to the
// job's mode. The variables override OpenCode's config files, and keep any values that the user has
// set in the same variables. defaults holds JSON members to add to the config, and permissions
// holds JSON members to add to its rules.
func EnforceMode(job adapter.Job, defaults, permissions string) (Shell, []string, error) {
	userRules := job.Getenv("OPENCODE_PERMISSION")
	// OpenCode ignores an invalid value, and would ignore the guard rules with it.
	if userRules != "" && record.Unmarshal([]byte(userRules), &struct{}{}) != nil {
		return Shell{}, nil, errors.New("OPENCODE_PERMISSION is not a JSON object; correct it, or put those rules in opencode.json")
	}
	rules := []string{extractMembers(userRules)}
	if job.Mode != record.ModeAuto {
		for _, guard := range guardPermissions {
			action := "ask"
			// OpenCode does not request approval for a line without a command, such as "> file".
			if guard == guardPermissions[0] && job.Mode == record.ModePlan {
				action = "deny"
			}
			rules = append(rules, `"`+guard+`":"`+action+`"`)
		}
	}
	shell, err := newShell(job)
	config := []string{defaults, extractMembers(job.Getenv("OPENCODE_CONFIG_CONTENT"))}
	if shell.path != "" {
		config = append(config, `"shell":`+string(record.Marshal(shell.path)))
	}
	env := []string{
		"OPENCODE_PERMISSION=" + joinMembers(append(rules, permissions)),
		"OPENCODE_CONFIG_CONTENT=" + joinMembers(config),
	}
	return shell, env, err
}

// extractMembers returns the text between the braces of object. It does not parse the text, because
// member order is significant and the text may have comments and a trailing comma.
func extractMembers(object string) string {
	_, text, _ := strings.Cut(object, "{")
	text = text[:max(0, strings.LastIndex(text, "}"))]
	return strings.TrimSuffix(strings.TrimSpace(text), ",")
}

// joinMembers returns a JSON object with members. For a duplicate key, OpenCode uses the last.
func joinMembers(members []string) string {
	members = slices.DeleteFunc(members, func(text string) bool { return text == "" })
	return "{" + strings.Join(members, "\n,") + "\n}"
}

func (r rule) isGuard() bool { return slices.Contains(guardPermissions, r.Permission) }

// isPermissive reports whether r allows an action with side effects without approval.
func (r rule) isPermissive() bool {
	return r.Action == "allow" && !slices.Contains(harmlessPermissions, r.Permission)
}

// buildSessionRules returns the rules to append to a session whose rules are existing. It returns
// none if existing already ends with them.
func buildSessionRules(primary agent, agents []agent, existing []rule) ([]rule, error) {
	if !slices.ContainsFunc(primary.Rules, rule.isGuard) {
		return nil, errors.New("OPENCODE_PERMISSION did not reach OpenCode, so the mode cannot be enforced; " +
			"if a wrapper sets it, put those rules in opencode.json")
	}
	var rules []rule
	addRule := func(r rule) {
		if !r.isPermissive() {
			rules = append(rules, r)
			return
		}
		rules = append(rules, rule{r.Permission, r.Pattern, "ask"})
		if r.Permission == "*" {
			for _, permission := range harmlessPermissions {
				rules = append(rules, rule{permission, r.Pattern, "allow"})
			}
		}
	}
	for _, r := range existing {
		if r.isPermissive() {
			addRule(r)
		}
	}
	for _, r := range primary.Rules[1:] { // the first rule allows everything, and the guards restrict it
		if !r.isGuard() {
			addRule(r)
		}
	}
	// No rule can override a sub-agent's own rules, so starting a permissive sub-agent needs
	// approval.
	for _, a := range agents {
		ownRules := a.Rules[slices.IndexFunc(a.Rules, rule.isGuard)+1:]
		if slices.ContainsFunc(ownRules, rule.isPermissive) {
			addRule(rule{"task", a.Name, "ask"})
		}
	}
	if slices.Equal(existing[max(0, len(existing)-len(rules)):], rules) {
		return nil, nil
	}
	return rules, nil
}
