package definition

import (
	"reflect"
	"slices"
	"testing"
)

func newCustomizedFiles() Files {
	files := StarterFiles()
	files[SettingsFile] = []byte("# comment\nmax_replies = 7\ntool_timeout = \"90s\"\n")
	files["schedules/heartbeat.md"] = []byte("---\r\ntimezone: Asia/Tokyo\r\ncron: 0 * * * *\r\n---\r\nLook.\r\n")
	return files
}

// applyAndParse applies edit to newCustomizedFiles and parses the result.
func applyAndParse(t *testing.T, edit Edit) *Definition {
	t.Helper()
	files, err := edit.Apply(newCustomizedFiles())
	if err != nil {
		t.Fatalf("applying the edit: %v", err)
	}
	d, err := Parse(files)
	if err != nil {
		t.Fatalf("parsing %q: %v", files, err)
	}
	return d
}

func TestEditWithoutChangesPreservesBytes(t *testing.T) {
	expected := newCustomizedFiles()
	edit := Edit{Approve: []string{}, Schedules: expected.ListSchedules()}
	if actual, err := edit.Apply(expected); err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("expected %q, actual %q (error %v)", expected, actual, err)
	}
}

func TestEditPreservesOtherKeys(t *testing.T) {
	d := applyAndParse(t, Edit{
		Model:     "other",
		Schedules: []ScheduleSummary{{Name: "heartbeat", Cron: "*/5 * * * *", Prompt: "Look\r\nagain."}},
	})
	const expected = "---\ntimezone: Asia/Tokyo\ncron: \"*/5 * * * *\"\n---\nLook\nagain.\n"
	if actual := string(d.Files["schedules/heartbeat.md"]); actual != expected {
		t.Errorf("expected schedule %q, actual %q", expected, actual)
	}
	if d.Model != "other" || d.MaxReplies != 7 || d.ToolTimeout.Seconds() != 90 || !slices.Contains(d.Tools, "simulate_long_task") {
		t.Errorf("expected model other, max_replies 7, tool_timeout 90s and all tools, actual %+v", d.Settings)
	}
}

func TestEditWithEmptyListsRemovesToolsAndSchedules(t *testing.T) {
	d := applyAndParse(t, Edit{Tools: []string{}, Schedules: []ScheduleSummary{}})
	if schedules := d.Files.ListSchedules(); len(d.Tools) > 0 || len(schedules) > 0 {
		t.Errorf("expected no tools or schedules, actual %q and %q", d.Tools, schedules)
	}
}

func TestEditRejectsPathAsScheduleName(t *testing.T) {
	edit := Edit{Schedules: []ScheduleSummary{{Name: "../up", Cron: "0 * * * *", Prompt: "x"}}}
	if _, err := edit.Apply(newCustomizedFiles()); err == nil {
		t.Error("expected an error for schedule name ../up, actual nil")
	}
}
