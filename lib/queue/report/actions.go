package report

// This file lists what needs a user, with the command lines to type.

import (
	"cmp"
	"slices"
	"strings"

	"convoy/lib/policy"
	"convoy/lib/queue/mergestate"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

// An Action is something that a user must do for one or more threads.
type Action struct {
	record.Head                   // Thread is set only if Threads has one element
	Type        policy.ActionType `json:"type"`
	Threads     []string          `json:"threads"`
	Why         string            `json:"why"`
	Since       record.Time       `json:"since,omitempty"` // when the request was made
	Commands    []string          `json:"commands"`        // shell command lines

	commands     []policy.Command
	commandWords [][]string // the quoted words of each of Commands
}

// findThreadAction returns the action of thread or, if it has succeeded, that of merging its branch.
func findThreadAction(thread *store.Thread) *policy.Action {
	if thread.Action != nil || !mergestate.IsUnmerged(thread) {
		return thread.Action
	}
	return policy.NewMergeAction(thread.Thread, thread.Settings, thread.Merge)
}

// listActions returns the actions of threads. Threads share an action if one command serves them for the same reason.
func listActions(threads []*store.Thread, commandFlags []string) (actions []*Action) {
	sharedActions := map[string]*Action{}
	for _, thread := range threads {
		needed := findThreadAction(thread)
		if needed == nil {
			continue
		}
		why := cmp.Or(needed.Summary, thread.Why)
		commands := replaceFlagLikeName(needed.Commands, thread)
		command := commands[0]
		key := strings.Join(append([]string{why, command.Program}, command.Flags...), "\x00")
		if shared := sharedActions[key]; shared != nil && needed.Type != policy.ActionAnswer {
			shared.Thread = ""
			shared.Threads = append(shared.Threads, thread.Thread)
			shared.commands[0].Arguments = append(shared.commands[0].Arguments, command.Arguments...)
			continue
		}
		sharedActions[key] = &Action{
			Head:     record.Head{Kind: KindAction, Thread: thread.Thread},
			Type:     needed.Type,
			Threads:  []string{thread.Thread},
			Why:      why,
			Since:    thread.AskingSince,
			commands: commands,
		}
		actions = append(actions, sharedActions[key])
	}
	for _, action := range actions {
		for _, command := range action.commands {
			if len(action.Threads) > 1 { // dependants of the same thread each name it
				command.Arguments = slices.Compact(slices.Sorted(slices.Values(command.Arguments)))
			}
			words := quoteCommand(command, commandFlags)
			action.commandWords = append(action.commandWords, words)
			action.Commands = append(action.Commands, strings.Join(words, " "))
		}
	}
	slices.SortStableFunc(actions, func(a, b *Action) int {
		return slices.Index(policy.ActionTypes, a.Type) - slices.Index(policy.ActionTypes, b.Type)
	})
	return actions
}

// replaceFlagLikeName returns a copy of commands that names thread by its id if its name begins with "-".
// A preceding "--" would not do, because convoy-retry passes what follows that to the agent.
func replaceFlagLikeName(commands []policy.Command, thread *store.Thread) []policy.Command {
	commands = slices.Clone(commands)
	for i, command := range commands {
		if strings.HasPrefix(thread.Thread, "-") && slices.Equal(command.Arguments, []string{thread.Thread}) {
			commands[i].Arguments = []string{thread.ID}
		}
	}
	return commands
}

// quoteCommand returns the words of command, quoted for a POSIX shell.
func quoteCommand(command policy.Command, commonFlags []string) []string {
	words := slices.Concat([]string{command.Program}, commonFlags, command.Flags, command.Arguments)
	for i, word := range words {
		words[i] = textutil.QuoteShellWordIfNeeded(word)
	}
	return words
}
