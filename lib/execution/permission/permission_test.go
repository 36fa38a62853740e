package permission_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"convoy/lib/execution/permission"
	"convoy/lib/record"
)

// createProject returns a directory that contains symbolic links, some of them to its sibling directory "out".
func createProject(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	t.Setenv("HOME", root)
	for _, dir := range []string{"p/docs", "p/.git/hooks", "p/conf", "p/a/b", "out/deep"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{
		"p/exit":      "../out/deep",
		"p/docs/exit": "../../out",
		"p/dangling":  "../out/new",
		"p/loop":      "loop",
		"p/hooks":     ".git/hooks",
		"p/.claude":   "conf",
		"p/down":      "a/b",
		"via":         "p",
		"elsewhere":   "out",
	} {
		if err := os.Symlink(target, filepath.Join(root, link)); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(root, "p")
}

// describeDecision calls Decide, and returns "ask", "deny", "mode" or the rules that matched.
func describeDecision(settings record.Settings, grants []record.Grant, request record.Event) string {
	verdict, ok := permission.Decide(settings, grants, request)
	switch {
	case !ok:
		return "ask"
	case !verdict.IsAllowed():
		return "deny"
	}
	return cmp.Or(verdict.Rule, verdict.By)
}

// newToolRequest returns an approval request for text, which has the form ACTION:TARGET.
func newToolRequest(text string) record.Event {
	action, target, _ := strings.Cut(text, ":")
	return record.Event{Type: record.RequestTool, ToolName: "Tool", Action: action, Target: target}
}

func TestModes(t *testing.T) {
	dir := createProject(t)
	for _, test := range []struct {
		request  record.Event
		expected string // the decisions in the modes plan, ask, edit, default and auto
	}{
		{newToolRequest("read:a.go"), "mode mode mode mode mode"},
		{newToolRequest("search:."), "mode mode mode mode mode"},
		{newToolRequest("read:../out/x"), "ask ask ask ask mode"},
		{newToolRequest("search:/"), "ask ask ask ask mode"},
		{newToolRequest("edit:a.go"), "deny ask mode mode mode"},
		{newToolRequest("edit:../out/x"), "deny ask ask ask mode"},
		{newToolRequest("edit:"), "deny ask ask ask mode"},
		{newToolRequest("command:ls"), "deny ask ask ask mode"},
		{newToolRequest("fetch:https://example.com/"), "ask ask ask ask mode"},
		{newToolRequest("agent:look"), "deny ask ask ask mode"},
		{newToolRequest("other:"), "deny ask ask ask mode"},
		{record.Event{Type: record.RequestPlan, Action: "read", Target: "a.go"}, "deny ask ask ask mode"},
		{record.Event{Type: record.RequestQuestion}, "ask ask ask ask ask"},
		{record.Event{Action: "edit", Target: "a.go", Truncated: true}, "deny ask ask ask mode"},
		{record.Event{Action: "edit", Target: "a.go", Targets: []string{"a.go", "b.go"}}, "deny ask mode mode mode"},
		{record.Event{Action: "edit", Target: "a.go", Targets: []string{"a.go", "../x"}}, "deny ask ask ask mode"},
		{record.Event{Action: "edit", Target: "../x", Targets: []string{"a.go"}}, "deny ask ask ask mode"},
	} {
		var actual []string
		for _, mode := range []string{"plan", "ask", "edit", "", "auto"} {
			actual = append(actual, describeDecision(record.Settings{Cwd: dir, Mode: mode}, nil, test.request))
		}
		if strings.Join(actual, " ") != test.expected {
			request := test.request
			t.Errorf("%s %s:%s %v: expected %s, actual %v", request.Type, request.Action, request.Target, request.Targets, test.expected, actual)
		}
	}
	settings := record.Settings{Cwd: dir, Mode: "plan", Allow: []string{"edit:**", "command:*"}}
	for _, request := range []string{"edit:a.go", "command:rm a.go"} {
		if actual := describeDecision(settings, []record.Grant{{Action: "edit", Target: "a.go"}}, newToolRequest(request)); actual != "deny" {
			t.Errorf("%s in plan mode: expected deny, actual %s", request, actual)
		}
	}
}

func TestEditModeAllowsOnlyUnprotectedFilesInWorkDir(t *testing.T) {
	dir := createProject(t)
	for _, cwd := range []string{dir, filepath.Join(dir, "../via")} {
		for expected, paths := range map[string][]string{
			"mode": {"new/deep/file", dir + "/a.go", cwd + "/a.go", "docs/../a.go", "down/x", ".gitignore", "..a", "app/[id]/*.ts"},
			"ask": {
				"..", "../p2/x", dir + "2/x", "exit/x", "exit/new/x", "exit/../x", "down/../../x", "new/../exit/x",
				"dangling", "loop",
				".git/config", ".GIT/config", "sub/.git", "hooks/pre-commit", ".claude/settings.json", "conf/settings.json",
				".mcp.json", ".codex/config.toml", "opencode.json", ".github/workflows/ci.yml",
				"~/x", "file:///x", "/proc/self/cwd/x", "a\x00b", strings.Repeat("a/", 3000),
			},
		} {
			for _, path := range paths {
				if actual := describeDecision(record.Settings{Cwd: cwd}, nil, newToolRequest("edit:"+path)); actual != expected {
					t.Errorf("edit %.40q in %s: expected %s, actual %s", path, cwd, expected, actual)
				}
			}
		}
	}
	if actual := describeDecision(record.Settings{}, nil, newToolRequest("read:a.go")); actual != "ask" {
		t.Errorf("without a working directory: expected ask, actual %s", actual)
	}
}

func TestRules(t *testing.T) {
	dir := createProject(t)
	for _, test := range []struct {
		rule      string
		allowed   []string
		undecided []string
	}{
		{"edit:docs/**", []string{"docs/a.md", "docs/x/y.md", dir + "/docs/a.md", "./docs/[a].md"},
			[]string{"docs2/a", "docs/../a.go", "docs/exit/x", "docs/.git/config", "a/docs/x"}},
		{"Edit: docs/", []string{"docs/x/y.md"}, []string{"a.go"}},
		{"edit:*.go", []string{"a.go"}, []string{"a/a.go", "a.gox", "../a.go"}},
		{"edit:**/*.go", []string{"a.go", "a/b/c.go"}, []string{"../out/a.go", "exit/a.go"}},
		{"edit:**", []string{"a"}, []string{".git/config", "../out/x", ""}},
		{"edit:exit/**", nil, []string{"exit/x"}},
		{"edit:.github/**", []string{".github/workflows/ci.yml"}, []string{".github/.git/config"}},
		{"edit:../out/**", []string{"exit/x", "../out/y"}, []string{"../outer/y"}},
		{"read:~/elsewhere/*", []string{"../out/y"}, []string{"../out/deep/y"}},
		{"read:/**", []string{"/etc/passwd"}, nil},
		{`edit:a\*`, []string{"a*", dir + "/a*"}, []string{"ab"}},
		{"fetch:https://example.com/*", []string{"https://example.com", "https://EXAMPLE.com/a/b?c"},
			[]string{"https://example.com.test/", "https://example.com@x.test/", "http://example.com/", "example.com"}},
		{"fetch:https://*.example.com/docs/*", []string{"https://a.example.com/docs/x"},
			[]string{"https://x.test/.example.com/docs/x", "https://a.example.com/docs/../x", "https://a.example.com/docs/%2e%2e/x"}},
		{"fetch:*", []string{"a web search", "https://x.test/"}, nil},
		{"agent:*", []string{"look around"}, nil},
		{
			"command:go test *",
			[]string{
				"go test", "go  test ./...", `go 'test' -run "A B" \*`, "go test HEAD~1", "go test \\\n a",
				"go test a && go test b | (go test; { go test; })",
				"go test 2>&1 >/dev/null", "go test <a.go", "go test <<'E'\n$(rm x)\nE",
				`go test "$(go test)" <(go test)`, "go test # ; rm x",
			},
			[]string{
				// Other commands.
				"go testify", "'go test' x", "go test; rm x", "go test\nrm x", "go test & rm x", " ",
				// Substitutions.
				"go test $(rm x)", "go test `rm x`", "go test <(rm x)", "go test <<E\n$(rm x)\nE", "go $(go test)",
				// Redirections.
				"go test >a.go", "go test <../out/x", "go test >&x", "go test &>/dev/null rm x",
				// Assignments and expansions.
				"A=1 go test", "go test $A", "go test ${A:=1}", "go test $((1))",
				"go test *.go", "go test {a,b}", "go test ~", "go test $'a'",
				// Invalid syntax, and syntax that the parser and shells interpret differently.
				"go test '", "go test #\r", "go test # \\\nrm x", "go test \"$\\\n(rm x)\"",
				// Compound commands and deep nesting.
				"if go test; then go test; fi", "go() { go test; }",
				"go test " + strings.Repeat("$(go test ", 4000) + strings.Repeat(")", 4000),
			},
		},
		{"command:*", []string{"make"}, []string{"cd /", "builtin cd /", "eval x", "export A=1", "$(true)", "cat </dev/tcp/localhost/1", ""}},
		{`command:cd x && rm \*`, []string{"cd x && rm *"}, []string{"cd x && rm a", "rm *"}},
	} {
		settings := record.Settings{Cwd: dir, Mode: "ask", Allow: []string{test.rule}}
		action, _, _ := strings.Cut(strings.ToLower(test.rule), ":")
		for expected, targets := range map[string][]string{test.rule: test.allowed, "ask": test.undecided} {
			for _, target := range targets {
				if actual := describeDecision(settings, nil, newToolRequest(action+":"+target)); actual != expected {
					t.Errorf("%s on %.60q: expected %s, actual %s", test.rule, target, expected, actual)
				}
			}
		}
	}
}

func TestRulesAndGrantsCombine(t *testing.T) {
	settings := record.Settings{Cwd: createProject(t), Allow: []string{"command:make", "command:tee *", "read:../out/**", "other:T*"}}
	grants := []record.Grant{{Action: "command", Target: "rm *"}, {Action: "edit"}}
	for request, expected := range map[string]string{
		"command:make >log | tee a": "command:make, command:tee *",
		"command:make >.git/config": "ask",
		"command:make >exit/x":      "ask",
		"command:make >$(make)":     "ask",
		"command:make all":          "ask",
		"search:../out":             "read:../out/**",
		"other:anything":            "other:T*",
		"command:rm *":              `command:rm \*`,
		"command:rm a":              "ask",
		"command:make; rm *":        "ask",
		"agent:rm *":                "ask",
	} {
		if actual := describeDecision(settings, grants, newToolRequest(request)); actual != expected {
			t.Errorf("%s: expected %s, actual %s", request, expected, actual)
		}
	}
	if actual := describeDecision(settings, grants, record.Event{Action: "edit", ToolName: "Write"}); actual != "ask" {
		t.Errorf("grant with an empty target: expected ask, actual %s", actual)
	}
}

func TestValidateRules(t *testing.T) {
	for text, expected := range map[string]string{
		"go test":              "ACTION:PATTERN",
		"edit:":                "ACTION:PATTERN",
		"bash:ls":              "unknown action",
		"fetch:example.com/*":  "not a URL",
		"command:cd x && go *": "one command at a time",
		"read:\x00":            "NUL",
	} {
		if err := permission.ValidateRules([]string{"edit:docs/**", text}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: expected an error that contains %q, actual %v", text, expected, err)
		}
	}
}

// When bash runs an allowed script, it must run no other command and write nothing outside the working directory.
func TestAllowedScriptsHaveNoOtherEffectInBash(t *testing.T) {
	settings := record.Settings{Cwd: createProject(t), Allow: []string{"command:ok *"}}
	tokens := []string{"ok", "ok", " ok", " bad", "bad", " ", " ", ";", "&&", "|", "\n", "\\\n", "\\", "'", `"`, "#", " #", "$(", ")", "(", "`",
		">", "<", "&", "../out/f", "f", "<<E\n", "<<'E'\n", "\nE\n", "E", "$", "{ ", ";}", "\t", "!", "2", "-"}
	rapid.Check(t, func(r *rapid.T) {
		for _, suffixTokens := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(tokens), 2, 9), 20, 20).Draw(r, "scripts") {
			script := "ok " + strings.Join(suffixTokens, "")
			mayWriteOutside := strings.Contains(script, "bad") || strings.Contains(script, "out")
			if !mayWriteOutside || describeDecision(settings, nil, newToolRequest("command:"+script)) == "ask" {
				continue
			}
			cmd := exec.Command("bash", "--norc", "-c", "PATH=/nowhere; ok() { :; }; bad() { : >~/out/f; }\n"+script)
			cmd.Dir = settings.Cwd
			_, _ = cmd.CombinedOutput() // waits for background jobs too; only the effect matters
			if os.Remove(filepath.Join(settings.Cwd, "../out/f")) == nil {
				r.Fatalf("expected ask for %q, which writes outside the working directory, actual allow", script)
			}
		}
	})
}
