package runtimetest

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/testutil"
)

func getRecordingsDirectory() string {
	return filepath.Join(testutil.GetRepositoryRoot(), "testdata", "recordings")
}

// ReadRecording returns the content of file, which is relative to testdata/recordings.
func ReadRecording(t testing.TB, file string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(getRecordingsDirectory(), file))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// ListRecordings returns the files that match pattern. Both are relative to testdata/recordings.
func ListRecordings(t testing.TB, pattern string) []string {
	t.Helper()
	prefix := getRecordingsDirectory() + "/"
	paths, _ := filepath.Glob(prefix + pattern)
	if len(paths) == 0 {
		t.Fatalf("no recording matches %s", pattern)
	}
	var files []string
	for _, path := range paths {
		files = append(files, strings.TrimPrefix(path, prefix))
	}
	return files
}

// ExpectedResult describes how the run in a recording ends.
type ExpectedResult struct {
	Outcome string
	Class   string // the failure class, if the run fails
	Text    string
	Usage   record.Usage
	Denials int // the number of denials
}

func summarizeRunEnd(end record.RunEnd) ExpectedResult {
	result := ExpectedResult{Outcome: end.Outcome, Text: end.Text, Denials: len(end.Denials)}
	if end.Error != nil {
		result.Class = end.Error.Class
	}
	if end.Usage != nil {
		result.Usage = *end.Usage
	}
	return result
}

// costToleranceUSD allows for rounding errors in a sum of costs.
const costToleranceUSD = 1e-9

// AssertRecordings normalizes each recording that matches pattern as output of runtimeName.
// The result must equal the entry of expectedResults whose key is the file name up to its
// first dot, and there must be no unknown event. Unless the recording is empty, normalize
// must also detect runtimeName from it.
func AssertRecordings(t *testing.T, runtimeName, pattern string, expectedResults map[string]ExpectedResult) {
	for _, file := range ListRecordings(t, pattern) {
		recordingName, _, _ := strings.Cut(filepath.Base(file), ".")
		t.Run(recordingName, func(t *testing.T) {
			output := ReadRecording(t, file)
			run := Normalize(t, runtimeName, output)
			expected := expectedResults[recordingName]
			actual := summarizeRunEnd(run.End)
			if math.Abs(actual.Usage.CostUSD-expected.Usage.CostUSD) < costToleranceUSD {
				actual.Usage.CostUSD = expected.Usage.CostUSD
			}
			if actual != expected {
				t.Errorf("expected %+v\nactual   %+v (error: %v)", expected, actual, run.End.Error)
			}
			assertNoUnknownEvents(t, run)
			if len(output) > 0 {
				if detected := Normalize(t, "", output).Runtime; detected != runtimeName {
					t.Errorf("expected runtime %q to be detected, actual %q", runtimeName, detected)
				}
			}
		})
	}
}

func assertNoUnknownEvents(t *testing.T, run NormalizedRun) {
	t.Helper()
	for _, event := range run.FilterEvents(record.KindUnknown) {
		t.Errorf("expected no unknown events, actual %s: %s", event.Reason, event.RawData)
	}
}

// AssertEventsContain fails the test unless the JSON of the events of the recording file
// contains all substrings, in the given order.
func AssertEventsContain(t *testing.T, runtimeName, file string, substrings ...string) {
	t.Helper()
	run := Normalize(t, runtimeName, ReadRecording(t, file))
	remaining := string(record.Marshal(run.Events))
	for _, expected := range substrings {
		_, after, found := strings.Cut(remaining, expected)
		if !found {
			t.Errorf("%s: expected the remaining events to contain %s, actual %s", file, expected, remaining)
			return
		}
		remaining = after
	}
}
