package adapter

import (
	"slices"
	"strings"

	"convoy/lib/textutil"
)

// BuildSystemPrompt returns Convoy's instructions followed by the user's system prompt. It is
// for an agent that accepts a system prompt separately from the prompt.
func (j Job) BuildSystemPrompt() string {
	return textutil.JoinNonEmpty("\n\n", j.Instructions, j.SystemPrompt)
}

// BuildPromptPrefix is like BuildSystemPrompt, for an agent that accepts instructions only in the prompt.
// It omits Convoy's instructions before a slash command to expand, which must begin the prompt.
func (j Job) BuildPromptPrefix() string {
	if j.Expand && strings.HasPrefix(j.Prompt, "/") {
		return j.SystemPrompt
	}
	return j.BuildSystemPrompt()
}

// HasArgumentPrefix reports whether one of the configured or the message's arguments starts with prefix.
func (j Job) HasArgumentPrefix(prefix string) bool {
	return slices.ContainsFunc(slices.Concat(j.Config.Args, j.Args), func(arg string) bool { return strings.HasPrefix(arg, prefix) })
}
