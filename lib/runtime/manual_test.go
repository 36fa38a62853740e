package runtime_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime"
	"convoy/lib/testutil"
)

// The live scenarios skip the features that a runtime's Capabilities lack, so the table in
// the manual must agree with Capabilities.
func TestManualMatchesCapabilities(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testutil.GetRepositoryRoot(), "man", "convoy-runtimes.7.md"))
	if err != nil {
		t.Fatal(err)
	}
	rows := map[string][]string{} // by the first cell, which is empty in the header row
	for line := range strings.Lines(strings.ReplaceAll(string(page), "`", "")) {
		if cells := strings.Split(line, "|"); len(cells) > 3 {
			label := strings.TrimSpace(cells[1])
			rows[label] = append(rows[label], cells[2:len(cells)-1]...)
		}
	}
	if len(rows[""]) == 0 {
		t.Fatal("expected a table of capabilities in convoy-runtimes.7.md, found none")
	}
	for column, name := range rows[""] {
		definition, err := runtime.Find(strings.TrimSpace(name), nil)
		if err != nil {
			t.Fatal(err)
		}
		capabilities := definition.Capabilities
		for label, expected := range map[string]bool{
			"Modes":                          slices.Contains(capabilities.Modes, record.ModeAsk),
			"Approvals":                      capabilities.Ask,
			"Questions":                      capabilities.Question,
			"--steer":                        capabilities.Steer,
			"--file":                         capabilities.Files,
			"Resumes a session":              capabilities.Resume,
			"Keeps its process between runs": capabilities.Warm,
			"Cost":                           capabilities.Cost,
			"convoy-attach --native":         definition.NativeArgs != nil,
		} {
			cell := strings.TrimSpace(rows[label][column])
			if actual := cell == "yes" || cell == "all"; actual != expected {
				t.Errorf("runtime %s, row %q: expected supported=%v, actual cell %q", definition.Name, label, expected, cell)
			}
		}
	}
}
