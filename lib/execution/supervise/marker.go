package supervise

import "os"

// markerVariable names the file that a process creates to tell spawn that its run's database is unreachable.
const markerVariable = "_CONVOY_UNREACHABLE_FILE"

// An UnreachableMarker is the path of a file through which any process of a run reports that it
// cannot reach the run's database. It works whatever the script does with exit statuses and stderr.
type UnreachableMarker string

// NewUnreachableMarker returns the marker of the run with ID runID, and adds its path to env.
func NewUnreachableMarker(runID string, env map[string]string) UnreachableMarker {
	path := getLockPath("unreachable", runID)
	env[markerVariable] = path
	return UnreachableMarker(path)
}

// Consume reports whether the marker was set, and clears it. The zero marker is never set.
func (m UnreachableMarker) Consume() bool { return m != "" && os.Remove(string(m)) == nil }

// MarkDatabaseUnreachable sets the marker of the run that this process belongs to, if there is one.
// The run then fails with class runtime, so that another worker takes the thread.
func MarkDatabaseUnreachable() {
	if path := os.Getenv(markerVariable); path != "" {
		_ = os.WriteFile(path, nil, 0o600) // the caller also fails with an error of its own
	}
}
