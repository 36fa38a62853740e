package testutil

import (
	"runtime/debug"
	"slices"
)

// RaceEnabled reports whether the tests run under the race detector.
var RaceEnabled = func() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()
