// Package rule parses and formats the rules of --allow. It is separate from package permission
// so that commands that only validate or suggest a rule do not link a shell parser.
package rule

import (
	"slices"
	"strings"
	"unicode/utf8"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

var actions = []string{
	record.ActionRead,
	record.ActionEdit,
	record.ActionCommand,
	record.ActionSearch,
	record.ActionFetch,
	record.ActionAgent,
	record.ActionOther,
}

// A Rule is a parsed ACTION:PATTERN. In a pattern, * is a wildcard, and a backslash escapes
// a following * or backslash. Every other character is literal.
type Rule struct{ Text, Action, Pattern string }

// Parse parses text as a rule. It returns a usage error if text is malformed.
func Parse(text string) (Rule, error) {
	action, pattern, _ := strings.Cut(text, ":")
	action = strings.ToLower(strings.TrimSpace(action))
	rejectRule := func(cause, hint string) (Rule, error) {
		return Rule{}, exitcode.Usage.Errorf("rule %q: %s", textutil.TruncateUTF8(text, 200), cause).Hintf("%s", hint)
	}
	hasWildcard := len(SplitPattern(pattern)) > 1
	switch {
	case pattern == "":
		return rejectRule("not of the form ACTION:PATTERN", "for example 'command:go test *' or 'edit:docs/**'")
	case !slices.Contains(actions, action):
		return rejectRule("unknown action", "the actions are "+strings.Join(actions, ", "))
	case strings.ContainsRune(pattern, 0):
		return rejectRule("the pattern contains a NUL byte", "remove it")
	case action == record.ActionFetch && hasWildcard && strings.TrimSpace(pattern) != "*" && !strings.Contains(pattern, "://"):
		return rejectRule("the pattern is not a URL", "for example 'fetch:https://example.com/*'")
	case action == record.ActionCommand && hasWildcard && slices.ContainsFunc(strings.Fields(pattern), isShellOperator):
		return rejectRule("a pattern with * matches one command at a time", "give a separate rule for each command")
	}
	return Rule{Text: text, Action: action, Pattern: pattern}, nil
}

func isShellOperator(word string) bool {
	return slices.Contains([]string{"&&", "||", "|", ";", ">", ">>", "<"}, word)
}

// Escape returns the pattern that matches text and nothing else.
func Escape(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), "*", `\*`)
}

// SplitPattern returns the unescaped literals that the wildcards of pattern separate.
func SplitPattern(pattern string) []string {
	var literals []string
	var literal []byte
	for i := 0; i < len(pattern); i++ {
		switch {
		case pattern[i] == '*':
			literals = append(literals, string(literal))
			literal = nil
			continue
		case strings.HasPrefix(pattern[i:], `\*`), strings.HasPrefix(pattern[i:], `\\`):
			i++
		}
		literal = append(literal, pattern[i])
	}
	return append(literals, string(literal))
}

// IsReadOnly reports whether request cannot change anything, so that a rule or a user may allow
// it in plan mode. A plan request is not read-only, because the agent executes an approved plan.
func IsReadOnly(request record.Event) bool {
	return request.Type != record.RequestPlan &&
		slices.Contains([]string{record.ActionRead, record.ActionSearch, record.ActionFetch}, request.Action)
}

// ListTargets returns every target of request. The result has at least one element, which may be empty.
func ListTargets(request record.Event) []string {
	if len(request.Targets) > 0 && (request.Target == "" || slices.Contains(request.Targets, request.Target)) {
		return request.Targets
	}
	return append([]string{request.Target}, request.Targets...)
}

// GetSubject returns the action and name that rules are matched against for one target of request.
// If target is empty or the action is unknown, they are record.ActionOther and the tool's name.
func GetSubject(request record.Event, target string) (action, name string) {
	if target == "" || request.Action == record.ActionOther || !slices.Contains(actions, request.Action) {
		return record.ActionOther, request.ToolName
	}
	return request.Action, target
}

// maxAllowFlagBytes limits the total size of the targets in FormatAllowFlags to what a user can copy.
const maxAllowFlagBytes = 2000

// FormatAllowFlags returns shell-quoted --allow flags that allow exactly request. It returns ""
// if no rule can allow request, or if the flags would be too long or not printable.
func FormatAllowFlags(request record.Event) string {
	if request.Truncated || request.Type == record.RequestQuestion || request.Type == record.RequestPlan {
		return ""
	}
	var flags []string
	totalBytes := 0
	for _, target := range ListTargets(request) {
		action, name := GetSubject(request, target)
		totalBytes += len(name)
		if name == "" || totalBytes > maxAllowFlagBytes || !isPrintable(name) {
			return ""
		}
		flags = append(flags, "--allow "+quoteRule(action+":"+Escape(name)))
	}
	return strings.Join(slices.Compact(flags), " ")
}

func isPrintable(text string) bool {
	return utf8.ValidString(text) && textutil.StripControlCharacters(text) == text
}

// quoteRule quotes text as one shell word. It writes newlines and tabs as $'...' escapes,
// because the message that contains the word may be indented or joined into one line.
func quoteRule(text string) string {
	if !strings.ContainsAny(text, "\n\t") {
		return textutil.QuoteShellWord(text)
	}
	return "$'" + strings.NewReplacer(`\`, `\\`, "'", `\'`, "\n", `\n`, "\t", `\t`).Replace(text) + "'"
}
