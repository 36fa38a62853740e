package worktree

// This file keeps Convoy's own git commands from running what a sandboxed process has written.
//
// The user's filters and merge drivers may be scripts in the worktree, so they run in a sandbox.
// A submodule's configuration is untrusted, so git never runs a command in a submodule.

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"convoy/lib/execution/sandbox"
	"convoy/lib/execution/supervise"
)

var (
	// trustedFilter matches the commands of Git LFS and git-crypt, which need the repository and run nothing from the worktree.
	trustedFilter = compileLazily(`^"?(/[^\s"]*/)?git[- ](lfs|crypt)"? (clean|smudge|filter-process)( --skip)?( --)?( %f)?$`)
	// placeholderPattern matches what git expands in the command of a filter or a merge driver.
	placeholderPattern = compileLazily(`%[%fOABLPSXY]`)
)

// gitSettings is what a sandboxed worktree needs from the user's git configuration.
type gitSettings struct {
	options  []string // the -c options that confine the filters and merge drivers
	identity string   // the lines of a [user] section
}

// A gitSandbox confines the filters and merge drivers that git runs in one checkout.
type gitSandbox struct {
	git        gitClient // an unconfined client, which reads the configuration
	listMounts func() []sandbox.Mount
	settings   *gitSettings // nil until loadSettings
}

// getGitSandbox returns the gitSandbox of the worktree, whose unconfined client is git.
func (t *Tree) getGitSandbox(git gitClient) *gitSandbox {
	if t.gitSandbox == nil {
		t.gitSandbox = &gitSandbox{git: git, listMounts: func() []sandbox.Mount {
			hiddenMounts := append(sandbox.NewMounts(sandbox.Hidden, t.HiddenPaths...), t.hiddenMounts...)
			return t.listDriverMounts(sandbox.Mount{Path: t.Dir, Access: sandbox.Writable}, hiddenMounts)
		}}
	}
	return t.gitSandbox
}

// listDriverMounts returns the mounts for a filter or merge driver that runs in checkout.
func (t *Tree) listDriverMounts(checkout sandbox.Mount, hiddenMounts []sandbox.Mount) []sandbox.Mount {
	return slices.Concat(
		sandbox.ListHostMounts(os.Getenv("PATH"), t.ListCheckoutMounts()),
		hiddenMounts,
		sandbox.NewMounts(sandbox.ReadOnly, t.CommonDir, checkout.Path+"/.git"),
		[]sandbox.Mount{checkout},
	)
}

// loadSettings reads the configuration on its first call.
func (s *gitSandbox) loadSettings() (*gitSettings, error) {
	if s.settings != nil {
		return s.settings, nil
	}
	stdout, err := s.git.runQuery("config", "-z", "--get-regexp", `^(filter\..*\.(clean|smudge|process)|merge\..*\.driver|user\.(name|email))$`)
	if err != nil {
		return nil, err
	}
	settings := &gitSettings{}
	for _, entry := range splitPaths(stdout) {
		key, value, _ := strings.Cut(entry, "\n")
		if name, isIdentity := strings.CutPrefix(key, "user."); isIdentity {
			settings.identity += fmt.Sprintf("%s = \"%s\"\n", name, strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value))
			continue
		}
		options, err := s.confineDriver(key, value, stdout)
		if err != nil {
			return nil, err
		}
		settings.options = append(settings.options, options...)
	}
	s.settings = settings
	return settings, nil
}

// confineDriver returns the options that make git run command, the value of the setting key, in a sandbox.
// configuration has all the settings that loadSettings has read.
func (s *gitSandbox) confineDriver(key, command, configuration string) ([]string, error) {
	if strings.Contains(key, "=") {
		return nil, fmt.Errorf("the git setting %s has = in its name, so it cannot be confined to the sandbox", key)
	}
	if command == "" || trustedFilter().MatchString(command) {
		return []string{"-c", key + "=" + command}, nil // it overrides an earlier value of key
	}
	layout, err := sandbox.NewLayout(s.listMounts())
	if err != nil {
		return nil, err
	}
	prefix, err := layout.FormatShellPrefix()
	// git quotes the value of a placeholder, so each is passed as an argument of the inner shell.
	var placeholders []string
	isExpanded := !strings.HasSuffix(key, ".process")
	if isExpanded {
		command = placeholderPattern().ReplaceAllStringFunc(command, func(placeholder string) string {
			if placeholder == "%%" {
				return "%"
			}
			placeholders = append(placeholders, placeholder)
			return fmt.Sprintf(`"${%d}"`, len(placeholders))
		})
	}
	command = prefix + " /bin/sh -c " + sandbox.QuoteShellWord(command) + " sh "
	if isExpanded {
		command = strings.ReplaceAll(command, "%", "%%") + strings.Join(placeholders, " ")
	}
	options := []string{"-c", key + "=" + command}
	if filter, isClean := strings.CutSuffix(key, ".clean"); isClean {
		// If a filter that is not required fails, git commits the unfiltered file. A required one needs both commands.
		options = append(options, "-c", filter+".required=true")
		if !strings.Contains(configuration, filter+".smudge\n") {
			options = append(options, "-c", filter+".smudge=cat")
		}
	}
	return options, err
}

// buildCommand adapts the subcommand in args to a checkout whose files are untrusted. The
// result begins with options for git itself.
func (s *gitSandbox) buildCommand(args []string) ([]string, error) {
	settings, err := s.loadSettings()
	if err != nil {
		return nil, err
	}
	if slices.Contains([]string{"status", "diff", "diff-files", "diff-index"}, args[0]) && !slices.Contains(args, "--ignore-submodules") {
		rest := slices.DeleteFunc(slices.Clone(args[1:]), func(arg string) bool { return arg == "--ignore-submodules=none" })
		args = slices.Concat(args[:1], []string{"--ignore-submodules=dirty"}, rest)
	}
	return slices.Concat(settings.options, args), nil
}

// removeRelativePathEntries returns env with a PATH on which git cannot find a program of the worktree.
func removeRelativePathEntries(env []string) []string {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	return supervise.BuildEnvironment(env, nil, map[string]string{"PATH": strings.Join(dirs, ":")})
}

// isSubmoduleModified reports whether the files of the initialized submodule at path differ from
// commit. It uses only the objects of the submodule's repository, and not its configuration.
func (t *Tree) isSubmoduleModified(path, commit string) (bool, error) {
	dir := filepath.Join(t.Dir, path)
	gitDir := sandbox.ReadGitPointer(dir + "/.git")
	if gitDir == "" {
		gitDir = dir + "/.git"
	} else if name, isModule := strings.CutPrefix(gitDir, t.adminDir()+"/modules/"); isModule && !pathExists(gitDir) {
		gitDir = filepath.Join(t.privateModulesDir(), name)
	}
	indexFile := t.adminDir() + "/convoy-submodule-index"
	defer os.Remove(indexFile)
	_ = os.Remove(indexFile + ".lock") // a killed git may have left it
	git := t.worktreeGit().withOptions("-C", dir, "--work-tree="+dir, "-c", "core.sparseCheckout=false")
	git.env = []string{"GIT_INDEX_FILE=" + indexFile, "GIT_OBJECT_DIRECTORY=" + gitDir + "/objects"}
	_, err := git.runCommand("read-tree", commit)
	var changedPaths string
	if err == nil {
		changedPaths, err = git.runCommand("ls-files", "--modified", "--others", "--exclude-standard")
	}
	if isExitError(err) { // the repository does not have commit
		return true, nil
	}
	return changedPaths != "", err
}

// EnableSandbox marks the worktree's files as untrusted. hiddenMounts apply to the sandboxes of its filters.
func (t *Tree) EnableSandbox(hiddenMounts []sandbox.Mount) {
	t.Sandboxed = true
	t.hiddenMounts = hiddenMounts
	t.HiddenPaths = nil
	for _, mount := range hiddenMounts {
		t.HiddenPaths = append(t.HiddenPaths, mount.Path)
	}
}
