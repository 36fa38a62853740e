package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/alecthomas/kong"
)

// markdownSyntax matches the characters that Markdown may interpret as markup.
const markdownSyntax = "[\\\\`*_\\[\\]<>~]"

// optionFormat is one list item of the OPTIONS section: the option, a hard line break and
// the description. GitHub renders it as it is, and scripts/man converts it to a tagged paragraph.
const optionFormat = "- %s\\\n  %s\n"

// formatManualOptions returns the body of a manual page's OPTIONS section, in Markdown.
func formatManualOptions(node *kong.Node) string {
	// --help and --version, which every command has, are listed last.
	var options, commonOptions strings.Builder
	for _, argument := range node.Positional {
		if argument.Help != "" {
			fmt.Fprintf(&options, optionFormat, "*"+escapeMarkdown(getPlaceholder(argument))+"*", escapeMarkdown(argument.Help))
		}
	}
	var groupKey string
	for _, flag := range node.Flags {
		if !isDocumented(flag) {
			continue
		}
		if flag.Group != nil && flag.Group.Key != groupKey {
			groupKey = flag.Group.Key
			fmt.Fprintf(&options, "\n**%s**\n\n", escapeMarkdown(groupKey))
		}
		list := &options
		if flag.Name == "help" || flag.Name == "version" {
			list = &commonOptions
		}
		fmt.Fprintf(list, optionFormat, formatFlagSyntax(flag), formatFlagDescription(flag))
	}
	section := options.String() + commonOptions.String()
	if section != "" {
		section += "\n"
	}
	for _, child := range node.Children {
		if !child.Hidden {
			section += fmt.Sprintf("### %s\n\n%s\n\n%s", child.FullPath(), escapeMarkdown(child.Help), formatManualOptions(child))
		}
	}
	return section
}

// formatFlagSyntax returns the short name, the long name and the value placeholder of flag.
func formatFlagSyntax(flag *kong.Flag) string {
	syntax := "`--" + flag.Name + "`"
	if flag.Short != 0 {
		syntax = fmt.Sprintf("`-%c`, %s", flag.Short, syntax)
	}
	if takesValue(flag) {
		syntax += " *" + escapeMarkdown(getPlaceholder(flag.Value)) + "*"
	}
	return syntax
}

// formatFlagDescription returns the help text of flag, followed by its default value and environment variables.
func formatFlagDescription(flag *kong.Flag) string {
	description := escapeMarkdown(flag.Help)
	if takesValue(flag) && flag.Default != "" && !strings.Contains(flag.Help, "default") {
		description += " The default is `" + flag.Default + "`."
	}
	for _, variable := range flag.Envs {
		description += " The environment variable `" + variable + "` also sets it."
	}
	return description
}

func escapeMarkdown(text string) string {
	return regexp.MustCompile(markdownSyntax).ReplaceAllString(text, `\$0`)
}
