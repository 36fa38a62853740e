package cmd_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// In --manual, a flag's term is followed by a line of help text.
	manualFlagPattern = regexp.MustCompile("(?m)^- (?:`(-\\w)`, )?`(--[\\w-]+)`( \\*.*)?\\\\\n  (.*)")
	// A heading is a subcommand's path. Each part may be followed by aliases in parentheses.
	manualAliasPattern   = regexp.MustCompile(` \([^)]*\)`)
	usageArgumentPattern = regexp.MustCompile(`\[?<[\w-]+>( \.\.\.)?\]?|--[\w-]+`)
	flagVariablePattern  = regexp.MustCompile(`CONVOY_[A-Z_]+`)
	// Only a default of one word is a value: "(default: 5s)", "edit (the default)" or "The default is `text`."
	flagDefaultPattern = regexp.MustCompile("[(]default: ([^\\s;)]+)[;)]|([\\w-]+) [(]the default[)]|default is `([^`]+)`")
)

// TestGoldenFlags pins the arguments and flags of every command and subcommand.
// It reads --manual, which includes the documented flags that --help hides.
func TestGoldenFlags(t *testing.T) {
	t.Parallel()
	session := newShellSession(t, t.TempDir())
	var lines []string
	for command := range strings.FieldsSeq(session.requireSuccess(`cd "$(dirname "$(command -v convoy)")"; echo convoy-*`)) {
		for section := range strings.SplitSeq(command+"\n"+session.requireSuccess(command+" --manual"), "\n### ") {
			heading, body, _ := strings.Cut(section, "\n")
			path := manualAliasPattern.ReplaceAllString(heading, "")
			if heading != path {
				lines = append(lines, path+": aliases "+heading)
			}
			// The usage line has the positional arguments and the required flags.
			usage, _, _ := strings.Cut(session.requireSuccess(path+" --help"), "\n")
			arguments := slices.DeleteFunc(usageArgumentPattern.FindAllString(usage, -1), func(argument string) bool {
				return argument == "[<stray> ...]" // convoy-step parses these only to reject them
			})
			lines = append(lines, strings.Join(append([]string{path + ": usage"}, arguments...), " "))
			for _, match := range manualFlagPattern.FindAllStringSubmatch(body, -1) {
				lines = append(lines, path+": "+formatGoldenFlag(match[2], match[1], match[3] != "", match[4]))
			}
		}
	}
	assertGoldenLines(t, "flags.txt", lines)
}

func formatGoldenFlag(name, shortForm string, takesValue bool, help string) string {
	fields := []string{name}
	if shortForm != "" {
		fields = append(fields, "short="+shortForm)
	}
	if takesValue {
		fields = append(fields, "takes-value")
	}
	help = strings.ReplaceAll(help, `\`, "")
	if match := flagDefaultPattern.FindStringSubmatch(help); match != nil && takesValue {
		fields = append(fields, "default="+strings.Join(match[1:], ""))
	}
	for _, variable := range slices.Compact(flagVariablePattern.FindAllString(help, -1)) {
		fields = append(fields, "env="+variable)
	}
	return strings.Join(fields, " ")
}
