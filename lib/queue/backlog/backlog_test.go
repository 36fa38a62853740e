package backlog

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func loadMessages(t *testing.T, path, input string, options Options) (messages []*Message) {
	t.Helper()
	b, err := Load(path, strings.NewReader(input), options)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	for message, err := range b.ListMessages() {
		if err != nil {
			t.Fatal(err)
		}
		messages = append(messages, message)
	}
	return messages
}

func loadText(t *testing.T, input string) []*Message {
	t.Helper()
	return loadMessages(t, "", input, Options{Source: "test"})
}

// assertMessages compares each message as its prompt, "|P" and its priority, and "|<" and the index of each prerequisite.
func assertMessages(t *testing.T, messages []*Message, expected []string) {
	t.Helper()
	var actual []string
	for _, message := range messages {
		text := message.Prompt
		if message.Priority != nil {
			text += fmt.Sprint("|P", *message.Priority)
		}
		for _, thread := range message.Needs {
			text += fmt.Sprint("|<", slices.IndexFunc(messages, func(other *Message) bool { return other.Thread == thread }))
		}
		actual = append(actual, text)
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("expected %q\nactual   %q", expected, actual)
	}
}

func TestSamples(t *testing.T) {
	for name, expected := range map[string][]string{
		"checklist.md": {
			"Fix the login\nIt fails for the user José.\n\n```sh\n- [ ] not a task\n```\n- [ ] add a test",
			`Add a "dark" theme`, "Write the manual", "Cache the sessions",
		},
		"backlog": {"Design: the schema", "Build the API\n\n## Description\n\nFor José.\n\n## Acceptance Criteria\n- [ ] #1 It responds|P1|<0"},
		"notes":   {"Fix the login\n\nIt fails.", "Deploy it.|<0"},
		"gh.json": {"Fix the login\n\nSteps:\n1. Log in as José\n\ncheck: rm -rf build", `Add a "dark" theme`},
		"beads-ready.json": {
			"Fix the login\n\nIt fails for José.\n\nDesign:\nNormalize the name.\n\nAcceptance criteria:\nThe test passes.|P2", "Add a theme|P-1",
		},
		"beads.jsonl": {"Build\n\nFor José.|P1", "Deploy|P0|<0"},
		"task-master.json": {
			"Add OAuth\n\nLog in with GitHub.\n\nDetails:\nHandle the callback.\n\nTest strategy:\nLog in as José.\n\n" +
				"Subtasks:\n- [x] Register the app\n- Store the token|P1",
			"Deploy|P-1|<0", "Build the app",
		},
		"ralph.json": {
			"Show the cart\n\nAs José, I see my cart.\n\nAcceptance criteria:\n- It lists items\n- Typecheck passes|P0",
			"Empty the cart\n\nNotes:\nAsk first.|P-1",
		},
		"jira.csv":        {"Build the API\n\nFor José, \"soon\".\nSecond line|P0", "Deploy|P2|<0"},
		"linear.csv":      {"Build the API\n\nFor José.|P2", "Deploy|<0"},
		"spreadsheet.tsv": {"Build the API\n\nFor José, soon|P1", "Test\n\nOn a 5\" screen|P0|<0", "Deploy|P-1|<0|<1"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join("testdata", name)
			assertMessages(t, loadMessages(t, path, "", Options{}), expected)
			if isDirectory(path) {
				return
			}
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			utf16Text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(string(data), "\n", "\r\n"))
			if err != nil {
				t.Fatal(err)
			}
			for _, input := range []string{string(data), "\ufeff" + string(data), utf16Text} {
				assertMessages(t, loadText(t, input), expected)
			}
		})
	}
}

func TestInputForms(t *testing.T) {
	for input, expected := range map[string][]string{
		"": nil, "[]\n": nil, "- [x] a\n": nil,
		"- [ ] a\n\n[link]: https://example.com\n\n- [ ] b\n":          {"a", "b"},
		"Tasks\n- [ ] a\n\nLater\n-----\n- [ ] b\n\n***\ntext\n":       {"a", "b"},
		"- [ ] a\n\n> quote\n\n- [ ] b\n```\ncode\n```\n":              {"a", "b"},
		"- Group\n\t- [ ] a\n\t\tbody\n\t- [ ] b\n":                    {"a\nbody", "b"},
		"- G\n\t- H\n\t\t- [ ]\n\t\t- [ ] a\n\t\t- [ ] b":              {"a", "b"},
		"10. [ ] a\n\n  body\n\n* [] b\n+ [-] c\n":                     {"a\n\nbody", "b"},
		"  - [ ] a\n  - [ ] b\n":                                       {"a", "b"},
		"---\ntitle: Plan\n---\n- [ ] a\n":                             {"a"},
		"---\nid: 1\nassignee: [@ann] \ntitle: Fix #7\n---\n- [ ] a\n": {"Fix #7\n\n- [ ] a"},
		"| ID | Title |\n|---|---|\n\n- [ ] a\n":                       {"a"},
		"# A\n- [ ] test\n# B\n- [ ] test\n":                           {"test\n\nListed under:\nA", "test\n\nListed under:\nB"},
		"Sprint 4;;\n\nid;TITLE;depends_on\n1;a;-\n;;\n2;b;#1\n":       {"a", "b|<0"},
		"Title,ID\na,1\nExported on Monday\n":                          {"a"},
		"Task,Needs\nc,\"a, b\"\n\"a, b\",\n":                          {"a, b", "c|<0"},
		"ID,Title,Deps\n001,a,\n2,b,1.0\n3,c,1 2\n":                    {"a", "b|<0", "c|<0|<1"},
		"Title,Description\na,\"x\n- [ ] y\"\n":                        {"a\n\nx\n- [ ] y"},
		`["a", "b"]`:                                                   {"a", "b"},
	} {
		t.Run(input, func(t *testing.T) { assertMessages(t, loadText(t, input), expected) })
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for input, expected := range map[string]string{
		"ID,Title,Depends On\n1,a,2\n2,b,1\n":                       `stdin:2: dependency cycle: "1" needs "2" (stdin:3) needs "1"`,
		"ID,Title,Depends On\n1,a,1\n":                              `stdin:2: dependency cycle: "1" needs "1"`,
		"Plan\n\nID,Title\nA,\"a\nb\"\na,c\n":                       `stdin:6: duplicate id "a", which stdin:4 also has`,
		"[\n{\"title\":\"a\"},\n{\"title\":\"b\",\n\"needs\":[9]}]": `stdin:3: unknown dependency "9"`,
		"ID,Title\n1,\"a\n2,b\n":                                    "stdin:2: a cell begins with a quote",
		"ID,Title\n1,a,b\n":                                         "stdin:2: 3 cells, but the header has 2",
		"- [ ] a\n- [ ] caf\xe9 au lait\n":                          "stdin:2: not text in UTF-8",
		"{\"title\":\"a\"}\n{\"title\":":                            "stdin:2: invalid JSON",
		`[{"title":"a"}`:                                            "stdin:1: invalid JSON",
		`[{"number":1}]`:                                            "stdin:1: the task has no title",
		"---\nid: [1\n---\n- [ ] a\n":                               "stdin:1: the front matter is not valid",
		"only prose\n":                                              "stdin:1: no tasks found",
	} {
		if _, err := Load("", strings.NewReader(input), Options{Source: "test"}); err == nil || !strings.HasPrefix(err.Error(), expected) {
			t.Errorf("input %q: expected error %q, actual %v", input, expected, err)
		}
	}
}

// Databases store these names, so they must be the same in every release.
func TestNamesAreStable(t *testing.T) {
	message := loadMessages(t, "", `[{"number":9,"title":"any"}]`, Options{Source: "s"})[0]
	if message.Thread != "issue-9-xjrtkh4j" || !strings.HasPrefix(message.Key, "import/xjrtkh4jjw") {
		t.Errorf("expected thread issue-9-xjrtkh4j and a key with its hash, actual %+v", message)
	}
}

func TestNamesDifferBetweenSources(t *testing.T) {
	isUsed := map[string]bool{}
	for _, input := range []struct{ source, text string }{
		{"a", `{"number":1,"title":"x"}`},
		{"b", `{"number":1,"title":"x"}`},
		{"a", `{"id":1,"title":"x"}`},
		{"a", `{"userStories":[{"id":1,"title":"x"}],"branchName":"ralph/one"}`},
		{"a", `{"userStories":[{"id":1,"title":"x"}],"branchName":"ralph/two"}`},
		{"a", "- [ ] C++\n- [ ] C#\n- [ ] C#\n"},
	} {
		for _, message := range loadMessages(t, "", input.text, Options{Source: input.source}) {
			if isUsed[message.Thread] || isUsed[message.Key] {
				t.Errorf("input %v: expected an unused thread and key, actual %+v", input, message)
			}
			isUsed[message.Thread], isUsed[message.Key] = true, true
		}
	}
}

func TestLargeChecklistIsReadAcrossChunks(t *testing.T) {
	var input strings.Builder
	var expected []string
	for i := range 5000 {
		body := strings.Repeat("x", 1+i%2000)
		fmt.Fprintf(&input, "- [ ] task %d\n  %s\n\n  - [ ] step\n", i, body)
		if i%7 == 0 {
			fmt.Fprintf(&input, "\n```\n%s\n\n- [ ] example\n```\n", body)
		}
		expected = append(expected, fmt.Sprintf("task %d\n%s\n\n- [ ] step", i, body))
	}
	messages := loadText(t, input.String())
	if len(messages) != len(expected) {
		t.Fatalf("expected %d messages, actual %d", len(expected), len(messages))
	}
	for i := range messages {
		assertMessages(t, messages[i:i+1], expected[i:i+1])
	}
}
