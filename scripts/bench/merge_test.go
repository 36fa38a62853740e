//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// measureMerge merges branchCount branches, of which check rejects badCount. It returns the time and the number of check runs.
func measureMerge(t *testing.T, branchCount, badCount int, check string) (time.Duration, int) {
	b := newBenchEnvironment(t)
	b.timeScript(fmt.Sprintf(`git init -q -b main repo && cd repo && git -c user.name=Ann -c user.email=ann@example.com commit -q --allow-empty -m first &&
		seq %d | sed 's/.*/{"prompt":"touch f&"}/' | convoy-send --jsonl -r shell --worktree && convoy-work -j 4`, branchCount))
	elapsed := b.timeCommand("convoy-merge", "--check", `echo >>"$HOME/checks"; `+check)
	b.requireOutput("convoy-ls --state merged | wc -l", branchCount-badCount)
	return elapsed, len(must(os.ReadFile(filepath.Join(b.dir, "checks"))))
}

func TestRow21(t *testing.T) {
	b := newBenchEnvironment(t)
	smallDuration, goodCheckCount := measureMerge(t, 30, 0, "true")
	_, badCheckCount := measureMerge(t, 30, 2, "test ! -e f8 -a ! -e f21")
	largeDuration, _ := measureMerge(t, 300, 0, "true")
	b.reportLimit("Merge 30 good branches", float64(goodCheckCount), "check runs", 1)
	b.reportLimit("Merge 30 branches, 2 of them bad", float64(badCheckCount), "check runs", 16)
	b.reportRatio("Merge 300 branches", largeDuration, "30 branches", smallDuration, 10)
}
