package supervise

import (
	"os"
	"strings"
)

// FindEnclosingRun returns the id of the run that this process belongs to, or "". It also consults
// the parent process, because Codex passes only a fixed list of variables to its MCP servers.
func FindEnclosingRun() string {
	if runID := os.Getenv("CONVOY_RUN"); runID != "" {
		return runID
	}
	for entry := range strings.SplitSeq(string(readEnvironment(os.Getppid())), "\x00") {
		if runID, found := strings.CutPrefix(entry, "CONVOY_RUN="); found {
			return runID
		}
	}
	return ""
}
