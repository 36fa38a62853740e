package worktree

// This file reads and writes the state file, which is stored next to the worktree.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"convoy/lib/record"
)

// state is the content of the state file. Its JSON keys are a stored format, and must not change.
type state struct {
	CommonDir      string `json:"repo"`   // the git directory that all worktrees of the repository share
	SourceDir      string `json:"source"` // the root of the checkout from which the thread was sent
	BaseCommit     string `json:"base"`
	Branch         string `json:"branch"`
	CheckedOut     bool   `json:"filled"` // while false, the directory has no work and may be deleted
	CurrentJob     Job    `json:"doing,omitempty"`
	CompletedSetup string `json:"setUp,omitempty"` // the last setup script that succeeded
	// SetupFiles has the fingerprint of each file that the setup changed, by quoted path.
	SetupFiles map[string]string `json:"litter,omitempty"`
	startState
	jobState
	sandboxState
}

func (t *Tree) stateFile() string      { return t.Dir + ".json" }
func (t *Tree) tempStateFile() string  { return t.stateFile() + ".new" }
func (t *Tree) checkOutputDir() string { return t.Dir + ".checks" }
func (t *Tree) branchRef() string      { return "refs/heads/" + t.Branch }

// adminDir returns the directory in which git stores the worktree's HEAD and index.
func (t *Tree) adminDir() string {
	return filepath.Join(t.CommonDir, "worktrees", filepath.Base(t.Dir))
}

// loadTree returns the worktree at dir. Its Branch is empty if it has no state file.
func loadTree(runner Runner, dir string) (*Tree, error) {
	t := &Tree{Dir: dir, runner: runner}
	data, err := os.ReadFile(t.stateFile())
	if errors.Is(err, fs.ErrNotExist) {
		return t, nil
	}
	if err == nil {
		err = record.Unmarshal(data, &t.state)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", t.stateFile(), err)
	}
	return t, nil
}

// saveState replaces the state file atomically.
func (t *Tree) saveState() error {
	return writeFileAtomically(t.stateFile(), append(record.Marshal(&t.state), '\n'))
}

// writeFileAtomically writes data to path.new, and renames that to path.
func writeFileAtomically(path string, data []byte) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// pathExists returns false only if path is known not to exist.
func pathExists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
