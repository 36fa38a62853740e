package cli

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"strings"
	"time"

	"convoy/lib/record"
)

const (
	threadCompletionTimeout = 5 * time.Second // an unresponsive database must not block the shell
	maxThreadCompletions    = "2000"          // only the newest matching threads are listed
)

// listThreadCompletions runs convoy-ls to list the threads whose names start with prefix, in the
// database that flagValues select. On failure it returns no completions and prints nothing.
func listThreadCompletions(prefix string, flagValues map[string]string) []Completion {
	lsPath, err := FindSiblingCommand("convoy-ls")
	if err != nil {
		return nil
	}
	args := []string{"threads", "--existing", "--last=" + maxThreadCompletions, "--thread=" + prefix + "*"}
	for _, name := range []string{"db", "config", "profile"} {
		value, ok := flagValues[name]
		if !ok {
			continue
		}
		if strings.HasPrefix(value, "~/") { // the shell has not expanded it yet
			value = os.Getenv("HOME") + value[1:]
		}
		args = append(args, "--"+name+"="+value)
	}
	ctx, cancel := context.WithTimeout(context.Background(), threadCompletionTimeout)
	defer cancel()
	output, _ := exec.CommandContext(ctx, lsPath, args...).Output()
	var completions []Completion
	for line := range bytes.Lines(output) {
		var thread struct {
			Name  string `json:"thread"`
			State string `json:"state"`
		}
		if record.Unmarshal(line, &thread) == nil {
			completions = append(completions, Completion{Word: thread.Name, Description: thread.State})
		}
	}
	return completions
}
