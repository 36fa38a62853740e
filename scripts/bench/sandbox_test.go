//go:build bench

package bench

import (
	"testing"
	"time"
)

func TestRow22(t *testing.T) {
	b := newBenchEnvironment(t)
	if !b.checkInstalled("bwrap") {
		return
	}
	dir := t.TempDir()
	confined, unconfined := measureMedians(51,
		b.newCommandTimer("convoy-run", "-r", "shell", "-C", dir, "--sandbox", "true"),
		b.newCommandTimer("convoy-run", "-r", "shell", "-C", dir, "true"))
	b.reportLimit("The time that `--sandbox` adds to a run", float64(confined-unconfined)/float64(time.Millisecond), "ms", 20)
}
