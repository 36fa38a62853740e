// Package testutil lets tests run the real commands, with a temporary home directory and database.
package testutil

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Under nohup, child processes would inherit SIGHUP as ignored. Handling the signal here gives
// them its default disposition instead.
func init() {
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
}

// GetRepositoryRoot returns the directory that contains go.mod.
var GetRepositoryRoot = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
})

// BuildCommands builds the commands from this source tree and returns their directory. If the
// tests run under the race detector, so do the commands.
func BuildCommands(t testing.TB) string {
	t.Helper()
	dir, err := buildCommandsOnce()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

var buildCommandsOnce = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(GetRepositoryRoot(), "bin")
	args := []string{"-s", "build"}
	if RaceEnabled {
		dir = filepath.Join(GetRepositoryRoot(), ".cache", "race")
		args = append(args, "BIN="+dir, "RACE=1")
	}
	// Packages are tested in parallel, so a lock on the Makefile serializes their builds.
	lock, err := os.Open(filepath.Join(GetRepositoryRoot(), "Makefile"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	cmd := exec.Command("make", args...)
	cmd.Dir = GetRepositoryRoot()
	cmd.Env = append(os.Environ(), "MAKEFLAGS=")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the commands: %w\n%s", err, out)
	}
	return dir, nil
})

// NewEnvironment returns a complete environment with HOME set to home. Its PATH contains the
// commands and allowedTools, and no agent.
func NewEnvironment(t testing.TB, home string) []string {
	t.Helper()
	return []string{
		"HOME=" + home,
		"PATH=" + BuildCommands(t) + ":" + createToolDirectory(t),
		"CONVOY_DB=" + filepath.Join(home, "convoy.db"),
		"TESTDATA=" + filepath.Join(GetRepositoryRoot(), "testdata"),
		"GORACE=atexit_sleep_ms=0 halt_on_error=1",
		"LANG=C.UTF-8", "TZ=UTC",
	}
}

// allowedTools are the programs that tests may run. Each is linked individually, so that an agent
// that is installed in the same directory is not on the PATH.
var allowedTools = []string{
	"awk", "base64", "basename", "bash", "bwrap", "cat", "chmod", "cmp", "cp", "cut", "date", "dd", "diff", "dirname",
	"echo", "env", "false", "find", "git", "grep", "gunzip", "gzip", "head", "id", "jq", "kill", "ln", "ls", "make", "mkdir", "mkfifo",
	"mktemp", "mv", "nohup", "od", "printenv", "printf", "ps", "pwd", "rm", "sed", "seq", "setsid", "sh", "sleep", "sort",
	"stty", "tail", "tee", "test", "touch", "tr", "true", "tty", "uname", "uniq", "wc", "xargs", "yes",
}

// createToolDirectory returns a directory that contains a link to each of allowedTools.
func createToolDirectory(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(GetRepositoryRoot(), ".cache", "tools")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	linkToolsOnce.Do(func() {
		for _, tool := range allowedTools {
			if path, err := exec.LookPath(tool); err == nil {
				_ = os.Symlink(path, filepath.Join(dir, tool)) // The link may already exist.
			}
		}
	})
	return dir
}

var linkToolsOnce sync.Once

// WaitTimeout limits every wait for a condition. Only a failing test reaches it.
var WaitTimeout = time.Minute

// WaitUntil polls condition until it returns true, and returns false if WaitTimeout elapses first.
func WaitUntil(condition func() bool) bool {
	deadline := time.Now().Add(WaitTimeout)
	for interval := 2 * time.Millisecond; !condition(); interval = min(2*interval, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(interval)
	}
	return true
}
