package convoy

import (
	"slices"

	"convoy/lib/cli"
)

// printCompletions prints the completions of the last of words. It completes
// a verb itself, and delegates the words after a verb to that verb's command.
func printCompletions(words, installedVerbs []string) error {
	if len(words) == 2 && words[0] == "help" {
		words = words[1:]
	}
	if len(words) > 1 && slices.Contains(installedVerbs, words[0]) {
		return dispatchVerb(append([]string{words[0], "--complete"}, words[1:]...))
	}
	var choices []cli.Completion
	for _, group := range verbGroups {
		for _, verb := range group.verbs {
			if len(words) == 1 && slices.Contains(installedVerbs, verb.name) {
				choices = append(choices, cli.Completion{Word: verb.name, Description: verb.description})
			}
		}
	}
	return cli.PrintCompletions(words[0], choices)
}
