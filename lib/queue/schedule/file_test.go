package schedule_test

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"convoy/lib/queue/schedule"
)

const sampleFile = `---
cron: "@daily"
maxTokens: 2M
timeout: 90
worktree: true
model: 4.10
allow: ["command:go *"]
---
Zähle bis drei.
Then stop.
`

func TestParseAcceptsEquivalentFormats(t *testing.T) {
	expected, err := schedule.Parse("dir/night.md", []byte(sampleFile))
	if err != nil {
		t.Fatal(err)
	}
	for _, field := range []struct {
		name             string
		expected, actual any
	}{
		{"name", "night", expected.Name},
		{"maxTokens", int64(2e6), int64(expected.MaxTokens)},
		{"timeout", 90.0, expected.Timeout.Seconds()},
		{"worktree", "HEAD", string(expected.Worktree)},
		{"model", "4.10", expected.Model},
		{"prompt", "Zähle bis drei.\nThen stop.", expected.Prompt},
	} {
		if field.actual != field.expected {
			t.Fatalf("%s: expected %v, actual %v", field.name, field.expected, field.actual)
		}
	}
	utf16Text, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sampleFile)
	alternativeSyntax := strings.NewReplacer(
		`"@daily"`, "@daily  # at midnight",
		"maxTokens", "Max_Tokens",
		"true", "Yes",
		`["command:go *"]`, "command:go *",
	)
	for _, text := range []string{
		"\ufeff" + sampleFile,
		utf16Text,
		"\n \n" + sampleFile,
		strings.ReplaceAll(sampleFile, "\n", "\r\n"),
		strings.ReplaceAll(sampleFile, "---", "--- "),
		alternativeSyntax.Replace(sampleFile),
	} {
		if actual, err := schedule.Parse("dir/night.md", []byte(text)); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("%q: expected %+v, actual %+v (error %v)", text, expected, actual, err)
		}
	}
}

func TestParseRejectsInvalidYAML(t *testing.T) {
	for _, line := range []string{`check: "echo \'a\'"`, `check: "true"# comment`, "rounds: 2.5"} {
		if actual, err := schedule.Parse("f.md", []byte("---\ncron: @daily\n"+line+"\n---\nhi")); err == nil {
			t.Errorf("%s: expected an error, actual %+v", line, actual)
		}
	}
}

func TestParseErrorOmitsMismatchedValue(t *testing.T) {
	for _, frontMatter := range []string{"secret", "rounds: secret", "env: {KEY: secret}"} {
		_, err := schedule.Parse("f.md", []byte("---\n"+frontMatter+"\n---\nhi"))
		if err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: expected an error without the value, actual %v", frontMatter, err)
		}
	}
}

func TestParseReportsErrors(t *testing.T) {
	for text, expected := range map[string]string{
		"hello":                    "does not begin with front matter",
		"---\ncron: @daily\nhello": "does not begin with front matter",
		"---\ncron: @daily\ncheck: \x7f\n---\nhi":               "control characters are not allowed",
		"---\n---\nhello":                                       "has no cron",
		"---\ncron: @daily\n---\n \n":                           "has no prompt",
		"---\ncron: 1 2 3\n---\nhello":                          "f.md: cron \"1 2 3\": expected exactly 5 fields",
		"\n---\ncron: @daily\nchekc: make\n---\nhi":             "f.md:4: chekc: unknown key",
		"---\ncron: @daily\ncron: @hourly\n---\nhi":             "line 3: mapping key \"cron\" already defined",
		"---\ncron: @daily\nCron: @hourly\n---\nhi":             "given twice",
		"---\ncron: @daily\nrounds: many\n---\nhi":              "f.md:3: rounds: must be a whole number",
		"---\ncron: @daily\ntimeout: soon\n---\nhi":             "is not a duration",
		"---\ncron: @daily\ncheck: a: b\n---\nhi":               "not valid: line 3",
		"---\ncron: @daily\ncheck: ! grep TODO x\n---\nhi":      "f.md:3: check: put quotes",
		"---\ncron: @daily\ncheck: [ -f x ]\n---\nhi":           "f.md:3: check: must be a single value",
		"---\ncron: @daily\n---\nZ\xe4hle":                      "not text in UTF-8",
		"---\ncron: @daily\n---\n" + strings.Repeat("x", 1<<20): "larger than 1 MiB",
	} {
		if _, err := schedule.Parse("f.md", []byte(text)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.80q: expected an error containing %q, actual %v", text, expected, err)
		}
	}
}
