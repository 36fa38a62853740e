package cmd_test

import (
	"strings"
	"testing"
)

func TestEveryMessageFlagHasGroup(t *testing.T) {
	t.Parallel()
	session := newShellSession(t, t.TempDir())
	for _, command := range []string{"convoy-send", "convoy-run"} {
		if help := session.requireSuccess(command + " --help"); !strings.Contains(help, "\nScheduling:\n") {
			t.Errorf("%s --help: expected the heading Scheduling, actual:\n%s", command, help)
		}
		ungrouped, _, _ := strings.Cut(session.requireSuccess(command+" --manual"), "\n**Message**\n")
		if strings.Contains(ungrouped, "- `-") {
			t.Errorf("%s: expected every flag in Request.ListFlagGroups, actual without a group:\n%s", command, ungrouped)
		}
	}
}
