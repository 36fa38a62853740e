package claude_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"convoy/lib/record"
)

func TestPlanModeOverridesAllowRules(t *testing.T) {
	home := t.TempDir()
	for name, content := range map[string]string{
		".claude/settings.json":            `{"permissions":{"allow":["Bash(touch *)","Read"]},"useAutoModeDuringPlan":true}`,
		"main/.claude/settings.local.json": `{"permissions":{"allow":["mcp__db"]}}`,
		"tree/.claude/settings.json":       `{broken`,
		"tree/.git":                        "gitdir: " + home + "/main/.git/worktrees/tree\n",
	} {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	order := newOrder("")
	order.Mode = record.ModePlan
	order.Cwd = home + "/tree/sub"
	order.Env = map[string]string{"HOME": home, "CLAUDE_CONFIG_DIR": ""}
	args := getLaunch(t, order).Args
	settingsFlag := args[slices.Index(args, "plan")+1]
	actual, err := os.ReadFile(strings.TrimPrefix(settingsFlag, "--settings="))
	if err != nil {
		t.Fatal(err)
	}
	expectedPrefix := `{"useAutoModeDuringPlan":false,"permissions":{"ask":["Bash(touch *)","mcp__db"`
	if !strings.HasPrefix(string(actual), expectedPrefix) || strings.Contains(string(actual), "Read") {
		t.Errorf("expected settings that begin with %s and have no Read rule, actual %s", expectedPrefix, actual)
	}
}
