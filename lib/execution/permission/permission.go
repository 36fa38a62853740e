// Package permission decides the approval requests that need no user, based on the run's
// mode, its --allow rules and the thread's earlier grants. It leaves every uncertain request
// to the user. It reads the file system, so it must run on the same host as the agent.
package permission

import (
	"cmp"
	"slices"
	"strings"

	"convoy/lib/config/rule"
	"convoy/lib/record"
)

// ValidateRules returns the error of the first malformed rule.
func ValidateRules(rules []string) error {
	for _, text := range rules {
		if _, err := rule.Parse(text); err != nil {
			return err
		}
	}
	return nil
}

// Decide returns the verdict on an approval-request event, or false if the user must decide.
func Decide(settings record.Settings, grants []record.Grant, request record.Event) (record.Verdict, bool) {
	mode := cmp.Or(settings.Mode, record.ModeEdit)
	switch {
	case request.Type == record.RequestQuestion:
		return record.Verdict{}, false
	case mode == record.ModeAuto:
		return record.Verdict{Decision: record.DecisionAllow, By: record.ByMode}, true
	case mode == record.ModePlan && !rule.IsReadOnly(request):
		return record.Verdict{Decision: record.DecisionDeny, By: record.ByMode}, true
	case request.Type == record.RequestPlan, request.Truncated:
		return record.Verdict{}, false
	}
	e := &evaluator{mode: mode, workDir: settings.Cwd, grants: grants}
	for _, text := range settings.Allow {
		if parsed, err := rule.Parse(text); err == nil {
			e.rules = append(e.rules, parsed)
		}
	}
	for _, target := range rule.ListTargets(request) {
		if !e.matchGrant(request.Action, target) && !e.allowsTarget(rule.GetSubject(request, target)) {
			return record.Verdict{}, false
		}
	}
	if len(e.matchedRules) == 0 {
		return record.Verdict{Decision: record.DecisionAllow, By: record.ByMode}, true
	}
	return record.Verdict{Decision: record.DecisionAllow, By: record.ByRule, Rule: strings.Join(e.matchedRules, ", ")}, true
}

// An evaluator checks one request against a run's mode, rules and grants.
type evaluator struct {
	mode         string
	workDir      string
	rules        []rule.Rule
	grants       []record.Grant
	matchedRules []string // the text of each rule and grant that has matched
}

func (e *evaluator) recordMatch(ruleText string) {
	if !slices.Contains(e.matchedRules, ruleText) {
		e.matchedRules = append(e.matchedRules, ruleText)
	}
}

// matchGrant reports whether there is a grant for exactly this action and target, and records it.
func (e *evaluator) matchGrant(action, target string) bool {
	if target == "" || !slices.Contains(e.grants, record.Grant{Action: action, Target: target}) {
		return false
	}
	e.recordMatch(action + ":" + rule.Escape(target))
	return true
}

// matchRule reports whether matchPattern accepts the pattern of a rule for action, and records the first such rule.
func (e *evaluator) matchRule(action string, matchPattern func(pattern string) bool) bool {
	for _, r := range e.rules {
		if r.Action == action && matchPattern(r.Pattern) {
			e.recordMatch(r.Text)
			return true
		}
	}
	return false
}

// allowsTarget reports whether the mode or the rules allow action on target.
func (e *evaluator) allowsTarget(action, target string) bool {
	if target == "" {
		return false
	}
	if e.matchRule(action, func(pattern string) bool { return pattern == target || pattern == rule.Escape(target) }) {
		return true
	}
	switch action {
	case record.ActionRead, record.ActionSearch, record.ActionEdit:
		return e.allowsPath(action, target)
	case record.ActionCommand:
		return e.allowsScript(target)
	case record.ActionFetch:
		return e.matchRule(action, func(pattern string) bool { return matchURL(strings.TrimSpace(pattern), target) })
	}
	return e.matchRule(action, func(pattern string) bool { return matchText(strings.TrimSpace(pattern), target) })
}
