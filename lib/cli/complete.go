package cli

// This file implements shell completion. The scripts in scripts/completion run
// COMMAND --complete WORD..., with the words up to the cursor. The first line of the reply is
// "words", "files" or "dirs". After "words", each line is a completion of the last WORD,
// a tab and a description.

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"convoy/lib/textutil"
)

// originalArgs holds the arguments before SplitArgs removes any from os.Args.
var originalArgs = os.Args[1:]

// A Completion is one candidate for the word at the cursor.
type Completion struct{ Word, Description string }

// A Completer is a command that lists values for flags or arguments that have no enum in its
// grammar. ListCompletions gets the name of the flag or argument, and runs before any are parsed.
type Completer interface{ ListCompletions(name string) []string }

// handleIntrospectionFlags handles --complete and --manual, and then exits. For any other
// command line it does nothing.
func handleIntrospectionFlags(grammar *kong.Node) {
	switch {
	case len(originalArgs) > 1 && originalArgs[0] == "--complete":
		Exit(completeLastWord(grammar, originalArgs[1:]))
	case len(originalArgs) == 1 && originalArgs[0] == "--manual":
		_, err := fmt.Print(formatManualOptions(grammar))
		Exit(err)
	}
}

// PrintCompletions prints the candidates that start with partialWord, as the reply to --complete.
func PrintCompletions(partialWord string, candidates []Completion) error {
	var reply strings.Builder
	for _, candidate := range candidates {
		word := candidate.Word
		if word != "" && strings.HasPrefix(word, partialWord) && word == collapseToOneLine(word) {
			fmt.Fprintf(&reply, "%s\t%s\n", word, collapseToOneLine(candidate.Description))
		}
	}
	_, err := fmt.Print("words\n", reply.String())
	return err
}

// requestPathCompletion replies that the shell should complete a path itself. pathType is "files" or "dirs".
func requestPathCompletion(pathType string) error {
	_, err := fmt.Println(pathType)
	return err
}

func collapseToOneLine(text string) string {
	return strings.Join(strings.Fields(textutil.StripControlCharacters(text)), " ")
}

// A completionState is the result of parsing the words before the cursor.
type completionState struct {
	command         *kong.Node        // the selected command or subcommand
	positionalCount int               // the number of positional arguments given to command
	pendingFlag     *kong.Flag        // the flag whose value is the next word
	flagValues      map[string]string // by long flag name
	afterSeparator  bool              // "--" was seen, so the remaining words belong to another program
}

// completeLastWord prints the reply to --complete for words, which must not be empty.
func completeLastWord(grammar *kong.Node, words []string) error {
	s := completionState{command: grammar, flagValues: map[string]string{}}
	for _, word := range words[:len(words)-1] {
		s.consumeWord(word)
	}
	partialWord := words[len(words)-1]
	flagName, _, hasValue := strings.Cut(partialWord, "=")
	switch {
	case s.afterSeparator:
		return requestPathCompletion("files")
	case s.pendingFlag != nil:
		return s.completeValue(s.pendingFlag.Value, "", partialWord)
	case hasValue && s.findFlag(flagName) != nil:
		return s.completeValue(s.findFlag(flagName).Value, flagName+"=", partialWord)
	case strings.HasPrefix(partialWord, "-"):
		return PrintCompletions(partialWord, listFlagCompletions(s.command))
	case s.getNextPositional() != nil:
		return s.completeValue(s.getNextPositional(), "", partialWord)
	}
	var subcommands []Completion
	for _, child := range s.command.Children {
		if !child.Hidden {
			subcommands = append(subcommands, Completion{Word: child.Name, Description: child.Help})
		}
	}
	return PrintCompletions(partialWord, subcommands)
}

// consumeWord updates s for one complete word.
func (s *completionState) consumeWord(word string) {
	subcommandIndex := slices.IndexFunc(s.command.Children, func(child *kong.Node) bool { return child.Name == word })
	switch {
	case s.afterSeparator, word == "--":
		s.afterSeparator = true
	case s.pendingFlag != nil:
		s.flagValues[s.pendingFlag.Name] = word
		s.pendingFlag = nil
	case strings.HasPrefix(word, "--"):
		s.consumeLongFlag(word)
	case len(word) > 1 && word[0] == '-':
		s.consumeShortFlags(word)
	case subcommandIndex >= 0:
		s.command = s.command.Children[subcommandIndex]
		s.positionalCount = 0
	default:
		s.positionalCount++
	}
}

// consumeLongFlag handles a word of the form --NAME or --NAME=VALUE.
func (s *completionState) consumeLongFlag(word string) {
	name, value, hasValue := strings.Cut(word, "=")
	flag := s.findFlag(name)
	if !takesValue(flag) {
		return
	}
	if hasValue {
		s.flagValues[flag.Name] = value
	} else {
		s.pendingFlag = flag
	}
}

// consumeShortFlags handles a group of short flags such as -ft. The first flag that takes a
// value uses the rest of word or, if nothing follows it, the next word.
func (s *completionState) consumeShortFlags(word string) {
	for i := 1; i < len(word); i++ {
		if flag := s.findFlag("-" + word[i:i+1]); takesValue(flag) {
			if i == len(word)-1 {
				s.pendingFlag = flag
			}
			return
		}
	}
}

func takesValue(flag *kong.Flag) bool { return flag != nil && !flag.IsBool() && !flag.IsCounter() }

// findFlag returns the flag with the given name, such as -t or --thread, or nil if there is none.
func (s *completionState) findFlag(name string) *kong.Flag {
	for _, flag := range slices.Concat(s.command.AllFlags(false)...) {
		if name == "--"+flag.Name || name == "-"+string(flag.Short) {
			return flag
		}
	}
	return nil
}

// getNextPositional returns the next positional argument, or nil if the command takes no more.
func (s *completionState) getNextPositional() *kong.Value {
	positionals := s.command.Positional
	if s.positionalCount < len(positionals) {
		return positionals[s.positionalCount]
	}
	if last := len(positionals) - 1; last >= 0 && positionals[last].IsCumulative() {
		return positionals[last]
	}
	return nil
}

// isDocumented reports whether flag appears in completions and in the manual. That includes
// a flag that --help hides, if it has a help text.
func isDocumented(flag *kong.Flag) bool { return !flag.Hidden || flag.Help != "" }

func listFlagCompletions(command *kong.Node) []Completion {
	var completions []Completion
	for _, flag := range slices.Concat(command.AllFlags(false)...) {
		if isDocumented(flag) {
			completions = append(completions, Completion{Word: "--" + flag.Name, Description: flag.Help})
		}
	}
	return completions
}

// getPlaceholder returns the placeholder of value, such as THREAD or FILE. The default is its name in upper case.
func getPlaceholder(value *kong.Value) string {
	if value.Tag.PlaceHolder != "" {
		return value.Tag.PlaceHolder
	}
	return strings.ToUpper(value.Name)
}

// completeValue prints the completions of a flag's or an argument's value. flagPrefix is the
// "--NAME=" that partialWord starts with, or "". It is prepended to each completion.
func (s *completionState) completeValue(value *kong.Value, flagPrefix, partialWord string) error {
	var completions []Completion
	var words []string
	if completer, ok := s.command.Target.Addr().Interface().(Completer); ok {
		words = completer.ListCompletions(value.Name)
	}
	switch placeholder := getPlaceholder(value); {
	case value.Enum != "":
		words = value.EnumSlice()
	case placeholder == "THREAD", placeholder == "THREADS":
		completions = listThreadCompletions(partialWord[len(flagPrefix):], s.flagValues)
	case placeholder == "FILE":
		return requestPathCompletion("files")
	case placeholder == "DIR":
		return requestPathCompletion("dirs")
	}
	for _, word := range words {
		if word != "" {
			completions = append(completions, Completion{Word: word})
		}
	}
	for i := range completions {
		completions[i].Word = flagPrefix + completions[i].Word
	}
	return PrintCompletions(partialWord, completions)
}
