package shell_test

import (
	"testing"

	"convoy/lib/runtime/runtimetest"
)

const (
	runtimeName = "shell"
	// A script can print any text, so the README files of the recordings serve as samples.
	samplePattern = "*/README.md"
)

func TestCorruptInput(t *testing.T) {
	runtimetest.AssertHandlesCorruptInput(t, runtimeName, samplePattern)
}

func FuzzReader(f *testing.F) { runtimetest.FuzzReader(f, runtimeName, samplePattern) }
