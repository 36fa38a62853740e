package cli

import (
	"slices"

	"github.com/alecthomas/kong"
)

// A FlagGroup is a heading in a command's help and manual page, with the long names of its flags.
type FlagGroup struct {
	Title     string
	FlagNames []string
}

// A flagGrouper is a command whose flags are listed in groups. A group may name flags that the command lacks.
type flagGrouper interface {
	ListFlagGroups() []FlagGroup
}

// applyFlagGroups assigns the flags of node to groups, and sorts them in that order. Flags without a group come first.
func applyFlagGroups(node *kong.Node, groups []FlagGroup) {
	var orderedNames []string
	for _, group := range groups {
		orderedNames = append(orderedNames, group.FlagNames...)
		for _, flag := range node.Flags {
			if slices.Contains(group.FlagNames, flag.Name) {
				flag.Group = &kong.Group{Key: group.Title, Title: group.Title + ":"}
			}
		}
	}
	slices.SortStableFunc(node.Flags, func(a, b *kong.Flag) int {
		return slices.Index(orderedNames, a.Name) - slices.Index(orderedNames, b.Name)
	})
}
