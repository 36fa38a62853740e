package worktree

// This file runs git.
//
// Each command is told its repository and directory explicitly. Git never discovers them from
// inherited variables or, once a worktree exists, from a file that an agent can change. It runs
// no hooks, signs nothing and never prompts.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"convoy/lib/textutil"
)

// GitLocationVariables are the variables that would direct git to another checkout. A process
// that a git hook started inherits them.
var GitLocationVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_IMPLICIT_WORK_TREE", "GIT_NAMESPACE",
}

// A Command is one program to run.
type Command struct {
	Args, Env []string
	Stdin     []byte
	Stdout    io.Writer // if not nil, it receives stdout, which the Runner then does not return; it must not fail
	LockScope string    // if not empty, commands with the same LockScope run one at a time
}

// A Runner runs a command and returns its stdout. Its error is an *ExitError if the program
// exited with a status other than 0.
type Runner func(Command) ([]byte, error)

// An ExitError reports that a program exited with a status other than 0.
type ExitError struct{ Stderr string }

func (e *ExitError) Error() string {
	return textutil.FormatOneLine(textutil.TailUTF8(strings.TrimPrefix(e.Stderr, "fatal: "), 500), 500)
}

// isExitError reports whether the program itself failed, as opposed to not starting or being killed.
func isExitError(err error) bool {
	_, ok := errors.AsType[*ExitError](err)
	return ok
}

// newDirectRunner returns a Runner that starts programs without a supervisor, and ignores LockScope.
func newDirectRunner(ctx context.Context) Runner {
	return func(command Command) ([]byte, error) {
		cmd := exec.CommandContext(ctx, command.Args[0], command.Args[1:]...)
		cmd.Env = command.Env
		cmd.Stdin = bytes.NewReader(command.Stdin)
		var stdout, stderr bytes.Buffer
		cmd.Stdout = cmp.Or[io.Writer](command.Stdout, &stdout)
		cmd.Stderr = &stderr
		err := cmd.Run()
		if exitErr, ok := errors.AsType[*exec.ExitError](err); ok && exitErr.Exited() {
			err = &ExitError{Stderr: stderr.String()}
		}
		return stdout.Bytes(), err
	}
}

// gitBaseArgs begins every git command line.
var gitBaseArgs = []string{
	"git",
	"-c", "core.hooksPath=/dev/null",
	"-c", "core.fsmonitor=false",
	"-c", "core.safecrlf=false",
	"-c", "submodule.recurse=false",
	"-c", "core.fsync=added",
	"-c", "core.fsyncMethod=batch",
	"-c", "user.useConfigOnly=true",
}

// A gitClient runs git commands in one repository or worktree.
type gitClient struct {
	runner    Runner
	options   []string // the options that precede the subcommand
	lockScope string
	stdin     []byte
	env       []string    // NAME=VALUE pairs to add
	sandbox   *gitSandbox // set if the checkout's files are untrusted
}

// buildGitEnvironment returns this process's variables, without those that would redirect git or let it prompt.
func buildGitEnvironment() []string {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name == "GIT_TERMINAL_PROMPT" || slices.Contains(GitLocationVariables, name)
	})
	return append(env, "GIT_TERMINAL_PROMPT=0")
}

// runCommand runs the subcommand in args, and returns its stdout without the final newline.
func (g gitClient) runCommand(args ...string) (_ string, err error) {
	commandArgs, env := args, append(buildGitEnvironment(), g.env...)
	if g.sandbox != nil {
		env = removeRelativePathEntries(env)
		if commandArgs, err = g.sandbox.buildCommand(args); err != nil {
			return "", err
		}
	}
	stdout, err := g.runner(Command{
		Args:      slices.Concat(gitBaseArgs, g.options, commandArgs),
		Env:       env,
		Stdin:     g.stdin,
		LockScope: g.lockScope,
	})
	if isExitError(err) {
		err = fmt.Errorf("git %s: %w", args[0], err)
	}
	return strings.TrimSuffix(string(stdout), "\n"), err
}

// runWithPaths runs a subcommand that reads paths from stdin. It does nothing if paths is empty.
func (g gitClient) runWithPaths(paths []string, args ...string) error {
	if len(paths) == 0 {
		return nil
	}
	g.stdin = []byte(strings.Join(paths, "\x00") + "\x00")
	_, err := g.runCommand(append(args, "-z", "--stdin")...)
	return err
}

// runQuery runs a subcommand that fails with an empty stderr when it finds nothing.
// It returns "" and no error in that case.
func (g gitClient) runQuery(args ...string) (string, error) {
	stdout, err := g.runCommand(args...)
	if exitErr, ok := errors.AsType[*ExitError](err); ok && exitErr.Stderr == "" {
		return "", nil
	}
	return stdout, err
}

// resolveCommit returns the hash of the commit that revision names, or "" if there is none.
func (g gitClient) resolveCommit(revision string) (string, error) {
	return g.runQuery("rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
}

// withOptions returns a client that adds options before the subcommand.
func (g gitClient) withOptions(options ...string) gitClient {
	g.options = slices.Concat(g.options, options)
	return g
}

// worktreeGit returns a client for the worktree.
func (t *Tree) worktreeGit() gitClient {
	git := gitClient{runner: t.runner, options: []string{"-C", t.Dir, "--git-dir=" + t.adminDir(), "--work-tree=" + t.Dir}}
	if t.Sandboxed {
		git.sandbox = t.getGitSandbox(git)
	}
	return git
}

// repositoryGit returns a client for the shared repository. Its commands run one at a time,
// because one that lists the worktrees fails on an entry that another is still creating.
func (t *Tree) repositoryGit() gitClient {
	return gitClient{
		runner:    t.runner,
		options:   []string{"-C", t.CommonDir, "--git-dir=" + t.CommonDir},
		lockScope: t.repositoryLockScope(),
	}
}

func (t *Tree) repositoryLockScope() string { return "repository " + t.CommonDir }
