package custom_test

import (
	"testing"

	"convoy/lib/config"
	"convoy/lib/runtime/runtimetest"
)

// A configured CLI can print anything, so the recordings of other agents serve as samples.
const samplePattern = "*/*t.*.jsonl"

func TestCorruptInput(t *testing.T) {
	for _, output := range []string{config.OutputJSON, config.OutputJSONL, config.OutputText} {
		t.Run(output, func(t *testing.T) { runtimetest.AssertHandlesCorruptInput(t, output, samplePattern) })
	}
}

func FuzzJSON(f *testing.F) { runtimetest.FuzzReader(f, config.OutputJSON, samplePattern) }

func FuzzJSONL(f *testing.F) { runtimetest.FuzzReader(f, config.OutputJSONL, samplePattern) }
