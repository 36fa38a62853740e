package adapter

import (
	"os"
	"regexp"

	"convoy/lib/execution/sandbox"
)

// SandboxAccess is what an agent needs inside a sandbox.
type SandboxAccess struct {
	// StateDirs hold the agent's login and sessions. Every sandbox hides them, apart from the agent's own Mounts.
	StateDirs []string
	Mounts    []sandbox.Mount
	// Variables are the patterns of the names of the inherited credentials that the agent receives.
	Variables []string
	// Refusal says why the job cannot run in a sandbox on this worker, if it cannot.
	Refusal error
}

// FindVariableNames returns the first group of each match of pattern in the files at paths.
func FindVariableNames(pattern string, paths ...string) (names []string) {
	expression := regexp.MustCompile(pattern)
	for _, path := range paths {
		data, _ := os.ReadFile(path) // a missing file names none
		for _, match := range expression.FindAllSubmatch(data, -1) {
			names = append(names, string(match[1]))
		}
	}
	return names
}
