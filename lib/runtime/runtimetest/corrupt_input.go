package runtimetest

import (
	"bytes"
	"regexp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"convoy/lib/record"
)

// AssertHandlesCorruptInput checks the invariants of Normalize on corrupted copies of the
// recordings that match pattern. A copy is truncated at any offset, and its lines may be
// dropped, duplicated, taken from another recording, or given values of unexpected types.
func AssertHandlesCorruptInput(t *testing.T, runtimeName, pattern string) {
	var recordings [][][]byte
	for _, file := range ListRecordings(t, pattern) {
		recordings = append(recordings, slices.Collect(bytes.Lines(ReadRecording(t, file))))
	}
	allLines := slices.Concat(recordings...)
	rapid.Check(t, func(t *rapid.T) {
		var output []byte
		recordingIndex := rapid.IntRange(0, len(recordings)-1).Draw(t, "recordingIndex")
		for _, line := range recordings[recordingIndex] {
			switch rapid.IntRange(0, 9).Draw(t, "mutation") {
			case 6: // Drop the line.
				continue
			case 7: // Duplicate the line.
				output = append(output, line...)
			case 8: // Insert a line from any recording.
				lineIndex := rapid.IntRange(0, len(allLines)-1).Draw(t, "lineIndex")
				output = append(output, allLines[lineIndex]...)
			case 9:
				line = corruptField(t, line)
			}
			output = append(output, line...)
		}
		if rapid.Bool().Draw(t, "corruptAllLines") {
			output = corruptField(t, output)
		}
		truncatedBytes := rapid.IntRange(0, len(output)).Draw(t, "truncatedBytes")
		normalizeBareAndSpawned(t, runtimeName, output[:len(output)-truncatedBytes])
	})
}

var (
	jsonKeyPattern   = regexp.MustCompile(`"\w+":`)
	unexpectedValues = []string{`null`, `""`, `{}`, `[]`, `[null]`, `[{}]`, `-1`, `1e308`, `9223372036854775807`, `true`}
)

// corruptField picks a JSON key in lines, and gives each occurrence one of unexpectedValues.
func corruptField(t *rapid.T, lines []byte) []byte {
	keys := jsonKeyPattern.FindAll(lines, -1)
	if len(keys) == 0 {
		return lines
	}
	key := rapid.SampledFrom(keys).Draw(t, "key")
	value := rapid.SampledFrom(unexpectedValues).Draw(t, "value")
	return bytes.ReplaceAll(lines, key, slices.Concat(key, []byte(value+`,"original":`)))
}

// maxSeedBytes excludes long recordings from the seed corpus, because they slow the fuzzer down.
const maxSeedBytes = 32 << 10

// FuzzReader checks the invariants of Normalize on arbitrary input. The recordings that match
// pattern are the seed corpus.
func FuzzReader(f *testing.F, runtimeName, pattern string) {
	for _, file := range ListRecordings(f, pattern) {
		if output := ReadRecording(f, file); len(output) < maxSeedBytes {
			f.Add(output)
		}
	}
	f.Fuzz(func(t *testing.T, output []byte) { normalizeBareAndSpawned(t, runtimeName, output) })
}

// normalizeBareAndSpawned normalizes output twice: as bare output, and as spawn's records.
// In the second form, each line that has an "id" also appears on stdin, as if a client had sent it.
func normalizeBareAndSpawned(t TestReporter, runtimeName string, output []byte) {
	t.Helper()
	// The first line prevents the input from being detected as Convoy's own records.
	Normalize(t, runtimeName, append([]byte("{}\n"), output...))

	var records bytes.Buffer
	writer := record.NewWriter(&records)
	start := mustFindRuntime(t, runtimeName).NewRunStart()
	start.Head = record.Head{Kind: record.KindRunStart, Run: "R", N: 1}
	writer.Write(&start)
	recordNumber := start.N + 1
	for line := range bytes.Lines(output) {
		if bytes.Contains(line, []byte(`"id":`)) {
			writer.Write(record.NewRaw(start.Run, recordNumber, record.Stdin, line))
			recordNumber++
		}
		writer.Write(record.NewRaw(start.Run, recordNumber, record.Stdout, line))
		recordNumber++
	}
	writer.Write(&record.RunEnd{
		Head:     record.Head{Kind: record.KindRunEnd, Run: start.Run, N: recordNumber},
		Reason:   record.ReasonExit,
		ExitCode: new(0),
	})
	if err := writer.Flush(); err != nil {
		t.Fatalf("writing records: %v", err)
	}
	Normalize(t, runtimeName, records.Bytes())
}
