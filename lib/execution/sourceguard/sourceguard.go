// Package sourceguard detects that an agent in a worktree has edited the source checkout.
//
// The user may edit that checkout during the run, and the agent may read it. A change is therefore
// attributed to the agent only if one of its tool calls could write the path, and the file's status
// change time agrees with the time of that call. The package reads the file system, so it must run
// on the same host as the agent.
package sourceguard

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"convoy/lib/config"
	"convoy/lib/config/rule"
	"convoy/lib/execution/permission"
	"convoy/lib/record"
)

const (
	// maxEventDelay is how long after the start of a tool call its event is expected to arrive.
	maxEventDelay = time.Second
	// clockTolerance is how far a file's timestamps may lag behind the system clock.
	clockTolerance = 10 * time.Millisecond
)

// Directories are the locations of one run. SourceDir and WorktreeDir have no symbolic links.
type Directories struct {
	SourceDir   string // the root of the source checkout
	WorktreeDir string // the root of the worktree
	WorkDir     string // the agent's working directory
}

// A Guard follows the tool calls of one run.
type Guard struct {
	Directories
	getenv      func(name string) string
	startedAt   time.Time
	lastCallEnd time.Time
	writes      []*write
	openWrites  map[string][]*write // by the ID of a tool call that has not ended
}

// A write is a file or a directory of the source checkout that a tool call may have changed.
type write struct {
	path string // absolute, without symbolic links
	// isExplicit says that the call names path as something that it writes. Otherwise the call only
	// passes path to a program whose effect is unknown, or reaches it through a link in the worktree.
	isExplicit bool
	start, end time.Time // the interval of the changes that are attributed to the call; a zero end is unbounded
}

// New returns a guard for an agent that starts now. getenv returns the agent's environment variables.
func New(directories Directories, getenv func(name string) string) *Guard {
	now := time.Now()
	return &Guard{Directories: directories, getenv: getenv, startedAt: now, lastCallEnd: now, openWrites: map[string][]*write{}}
}

// IsSourceEdit reports whether request asks to edit a file of the source checkout by its own path.
func (g *Guard) IsSourceEdit(request record.Event) bool {
	return request.Action == record.ActionEdit && slices.ContainsFunc(g.listWrites(&request), func(w *write) bool { return w.isExplicit })
}

// ObserveEvent records the writes of a tool call when it begins, and their interval when it ends.
func (g *Guard) ObserveEvent(event *record.Event) {
	switch event.Kind {
	case record.KindToolInput:
		for _, w := range g.listWrites(event) {
			w.start = g.startedAt
			if !w.isExplicit {
				w.start = slices.MaxFunc([]time.Time{g.lastCallEnd, time.Now().Add(-maxEventDelay)}, time.Time.Compare)
			}
			g.writes = append(g.writes, w)
			g.openWrites[event.ToolCallID] = append(g.openWrites[event.ToolCallID], w)
		}
	case record.KindToolOutput, record.KindToolError:
		g.lastCallEnd = time.Now()
		for _, w := range g.openWrites[event.ToolCallID] {
			if !w.isExplicit || event.Kind == record.KindToolError {
				w.end = g.lastCallEnd
			}
		}
		delete(g.openWrites, event.ToolCallID)
	}
}

// DiscardCall forgets the writes of a tool call that was denied.
func (g *Guard) DiscardCall(toolCallID string) {
	denied := g.openWrites[toolCallID]
	g.writes = slices.DeleteFunc(g.writes, func(w *write) bool { return slices.Contains(denied, w) })
	delete(g.openWrites, toolCallID)
}

// listWrites returns the paths in the source checkout that the tool call of event may change.
func (g *Guard) listWrites(event *record.Event) (writes []*write) {
	addPath := func(directory, name string, isExplicit bool) {
		if name == "" || directory == "" && !filepath.IsAbs(name) {
			return
		}
		path := joinPath(directory, name)
		realPath := permission.ResolveSymlinks(path)
		if isWithin(g.SourceDir, realPath) && !isWithin(g.WorktreeDir, realPath) && !isWithin(g.SourceDir+"/.git", realPath) {
			writes = append(writes, &write{path: realPath, isExplicit: isExplicit && !isWithin(g.WorktreeDir, path)})
		}
	}
	switch event.Action {
	case record.ActionEdit:
		for _, target := range rule.ListTargets(*event) {
			addPath(g.WorkDir, config.ExpandHome(target), true)
		}
	case record.ActionCommand:
		var input struct {
			Cwd     string `json:"cwd"`
			Workdir string `json:"workdir"`
		}
		_ = record.Unmarshal([]byte(event.InputJSON), &input) // Without these keys, the command runs in WorkDir.
		scanner := scriptScanner{sourceDir: g.SourceDir, getenv: g.getenv, addPath: addPath, variables: map[string]string{}}
		scanner.scanScript(event.Target, joinPath(g.WorkDir, cmp.Or(input.Cwd, input.Workdir)))
	}
	return writes
}

// ListEditedPaths returns the sorted paths that the agent changed in the source checkout. listFiles
// returns the files there that git does not ignore, relative to SourceDir. It is called at most once,
// and only if a tool call may have written a directory, or did not name its file explicitly.
func (g *Guard) ListEditedPaths(listFiles func() ([]string, error)) (paths []string, err error) {
	writesByPath := map[string][]*write{}
	for _, w := range g.writes {
		var status unix.Stat_t
		isDirectory := unix.Lstat(w.path, &status) == nil && status.Mode&unix.S_IFMT == unix.S_IFDIR
		if isDirectory || !w.isExplicit {
			writesByPath[w.path] = append(writesByPath[w.path], w)
		} else if w.coversChangeOf(w.path) {
			paths = append(paths, w.path)
		}
	}
	var names []string
	if len(writesByPath) > 0 {
		names, err = listFiles()
	}
	for _, name := range names {
		path := filepath.Join(g.SourceDir, name)
		for parent := path; len(parent) >= len(g.SourceDir) && parent != "/"; parent = filepath.Dir(parent) {
			if slices.ContainsFunc(writesByPath[parent], func(w *write) bool { return w.coversChangeOf(path) }) {
				paths = append(paths, path)
			}
		}
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return isWithin(g.WorktreeDir, path) })
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// coversChangeOf reports whether path last changed in the interval of w. For a path that does not
// exist, it tests the closest directory that does, which a deletion changes.
func (w *write) coversChangeOf(path string) bool {
	var status unix.Stat_t
	for unix.Lstat(path, &status) != nil && path != "/" {
		path = filepath.Dir(path)
	}
	changedAt := time.Unix(status.Ctim.Unix())
	return changedAt.After(w.start.Add(-clockTolerance)) && (w.end.IsZero() || changedAt.Before(w.end))
}

// isWithin reports whether the clean path is directory or is below it.
func isWithin(directory, path string) bool {
	return path == directory || strings.HasPrefix(path, directory+"/")
}

// joinPath returns the clean path of name, which is absolute or relative to directory.
func joinPath(directory, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(directory, name)
}
