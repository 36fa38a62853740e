package enqueue

import (
	"strings"

	"convoy/lib/cli"
)

// ListFlagGroups returns the headings under which a command that sends a Request lists its flags.
func (*Request) ListFlagGroups() []cli.FlagGroup {
	newGroup := func(title, flagNames string) cli.FlagGroup {
		return cli.FlagGroup{Title: title, FlagNames: strings.Fields(flagNames)}
	}
	return []cli.FlagGroup{
		newGroup("Message", "thread continue file key jsonl steer expand"),
		newGroup("Agent and session", "runtime model agent system-prompt session fork fresh"),
		newGroup("Directory and environment", "cwd worktree setup env pty cols rows"),
		newGroup("Checks, review and merging", "check check-lock rounds protect no-protect allow-empty review review-model merge"),
		newGroup("Permissions", "mode allow ask-timeout ignore-denials sandbox sandbox-read sandbox-write"),
		newGroup("Scheduling", "needs at priority queue host"),
		newGroup("Timeouts and budgets", "timeout no-output-timeout grace max-repeats max-cost max-tokens"),
		newGroup("Retries and usage limits", "attempts fallback fail-on-quota"),
		newGroup("Output", "wait final json"),
		newGroup("General", "db config profile help version"),
	}
}
