// Package convoy implements convoy, which runs "convoy VERB" as convoy-VERB from its own directory.
package convoy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/agnivade/levenshtein"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/textutil"
)

// maxVerbBytes is how much of an unknown verb is quoted in an error and compared for a suggestion.
const maxVerbBytes = 100

// Main runs convoy and exits.
func Main() { cli.Exit(dispatchVerb(os.Args[1:])) }

// dispatchVerb handles help, version and completion requests itself. For any other
// verb it replaces this process with convoy-VERB, and returns only if that fails.
func dispatchVerb(args []string) error {
	directory, err := cli.FindSiblingCommand(".")
	if err != nil {
		return err
	}
	args = rewriteHelpArguments(args)
	switch {
	case len(args) == 0:
		_, err = fmt.Print(formatUsage(listInstalledVerbs(directory)))
		return err
	case args[0] == "--version" || args[0] == "version":
		_, err = fmt.Println("convoy", cli.Version)
		return err
	case args[0] == "--complete" && len(args) > 1:
		return printCompletions(args[1:], listInstalledVerbs(directory))
	case strings.HasPrefix(args[0], "-"):
		return exitcode.Usage.Errorf("unknown flag %s", args[0]).Hintf("flags go after the verb; see convoy --help")
	}
	verb := args[0]
	path := filepath.Join(directory, "convoy-"+verb)
	if _, err := os.Stat(path); err != nil || strings.Contains(verb, "/") {
		return exitcode.Usage.Errorf("unknown verb %q", textutil.TruncateUTF8(verb, maxVerbBytes)).
			Hintf("%s", suggestVerb(verb, listInstalledVerbs(directory)))
	}
	err = syscall.Exec(path, append([]string{path}, args[1:]...), os.Environ())
	return exitcode.CannotRun.Errorf("%s: %w", path, err)
}

// rewriteHelpArguments turns "help VERB" into "VERB --help", and "help" alone into no arguments.
func rewriteHelpArguments(args []string) []string {
	for len(args) > 0 && slices.Contains([]string{"help", "--help", "-h"}, args[0]) {
		args = args[1:]
		if len(args) > 0 && !strings.HasPrefix(args[0], "-") && args[0] != "help" {
			args = append(args, "--help")
		}
	}
	return args
}

// listInstalledVerbs returns the verb of each convoy-VERB file in directory, or nil if it cannot be read.
func listInstalledVerbs(directory string) []string {
	entries, _ := os.ReadDir(directory)
	var verbs []string
	for _, entry := range entries {
		if verb, ok := strings.CutPrefix(entry.Name(), "convoy-"); ok {
			verbs = append(verbs, verb)
		}
	}
	return verbs
}

// suggestVerb returns a hint that names the one of verbs that is most similar to unknownVerb.
// It never names purge, which discards work.
func suggestVerb(unknownVerb string, verbs []string) string {
	unknownVerb = strings.ToLower(textutil.TruncateUTF8(unknownVerb, maxVerbBytes))
	var bestVerb string
	bestDistance := min(3, len(unknownVerb))
	for _, verb := range verbs {
		distance := levenshtein.ComputeDistance(unknownVerb, verb)
		isSubstring := len(unknownVerb) > 2 && strings.Contains(verb, unknownVerb)
		if isSubstring || verb == verbSynonyms[unknownVerb] {
			distance = 0
		}
		if distance < bestDistance {
			bestVerb = verb
			bestDistance = distance
		}
	}
	if bestVerb == "" || bestVerb == "purge" {
		return "see convoy --help"
	}
	return "did you mean convoy " + bestVerb + "?"
}
