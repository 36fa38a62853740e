package sourceguard

// This file knows which arguments of common programs are written.

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	// readOnlyPrograms change no file that their arguments name.
	readOnlyPrograms = []string{
		":", "[", "basename", "cat", "cmp", "comm", "cut", "date", "df", "diff", "dirname", "du", "echo", "egrep", "exit", "false",
		"fgrep", "file", "grep", "head", "hexdump", "jq", "less", "ls", "md5sum", "nl", "od", "printf", "pwd", "read", "readlink",
		"realpath", "rg", "seq", "set", "sha1sum", "sha256sum", "sleep", "stat", "tac", "tail", "test", "tr", "tree", "true",
		"type", "wait", "wc", "which",
	}
	readOnlyGitCommands = []string{
		"blame", "branch", "cat-file", "config", "describe", "diff", "fetch", "for-each-ref", "grep", "log", "ls-files",
		"ls-tree", "merge-base", "reflog", "remote", "rev-list", "rev-parse", "shortlog", "show", "show-ref", "status", "tag",
	}
	// wrapperPrograms run the command that follows their options.
	wrapperPrograms = []string{"command", "env", "exec", "nice", "nohup", "sudo", "timeout"}
)

// scanCommand reports the paths that a simple command may write. stdin is its here-document, or "".
func (s *scriptScanner) scanCommand(args []string, stdin string) {
	if len(args) == 0 {
		return
	}
	program, args := filepath.Base(args[0]), args[1:]
	operands := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	hasOption := func(prefixes ...string) bool {
		return slices.ContainsFunc(args, func(arg string) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(arg, prefix) })
		})
	}
	switch {
	case slices.Contains(readOnlyPrograms, program),
		program == "find" && !hasOption("-delete", "-exec", "-ok", "-fprint"),
		program == "sort" && !hasOption("-o", "--output"),
		(program == "sed" || program == "awk") && !hasOption("-i", "-Ei", "-ri", "-ni", "--in-place"):
	case slices.Contains(wrapperPrograms, program):
		for len(args) > 0 && isWrapperArgument(args[0]) {
			args = args[1:]
		}
		s.scanCommand(args, stdin)
	case program == "cd", program == "pushd", program == "popd":
		s.changeDirectory(operands)
	case slices.Contains([]string{"sh", "bash", "zsh", "dash"}, program) && hasOption("-c", "-lc", "-ec") && len(operands) > 0:
		s.scanScript(operands[0], s.directory)
	case slices.Contains([]string{"rm", "tee", "touch", "unlink"}, program):
		s.addWrittenPaths(operands...)
	case slices.Contains([]string{"cp", "install", "ln", "mv", "rsync"}, program) && len(operands) > 1 && !hasOption("-t", "--target"):
		s.scanCopy(operands[:len(operands)-1], operands[len(operands)-1], program == "mv")
	case program == "git":
		s.scanGitCommand(args)
	default:
		s.scanUnknownProgram(append(slices.Clip(args), stdin))
	}
}

// isWrapperArgument reports whether arg is an option, an assignment or a duration, and not a program.
func isWrapperArgument(arg string) bool {
	return strings.IndexAny(arg, "-0123456789") == 0 || strings.Contains(arg, "=")
}

func (s *scriptScanner) changeDirectory(operands []string) {
	if len(operands) == 0 || operands[0] == "" || s.directory == "" && !filepath.IsAbs(operands[0]) {
		s.directory = ""
		return
	}
	s.directory = joinPath(s.directory, operands[0])
}

// scanCopy reports the files that a copy or a move of sources to destination writes.
func (s *scriptScanner) scanCopy(sources []string, destination string, removesSources bool) {
	if removesSources {
		s.addWrittenPaths(sources...)
	}
	if info, err := os.Stat(joinPath(s.directory, destination)); err != nil || !info.IsDir() {
		s.addWrittenPaths(destination)
		return
	}
	s.addPattern(destination, false)
}

func (s *scriptScanner) scanGitCommand(args []string) {
	defer func(previous string) { s.directory = previous }(s.directory)
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		option := args[0]
		args = args[1:]
		if directory, ok := strings.CutPrefix(option, "--work-tree="); ok {
			s.changeDirectory([]string{directory})
		} else if len(args) > 0 && slices.Contains([]string{"-C", "--work-tree", "-c", "--git-dir"}, option) {
			if option == "-C" || option == "--work-tree" {
				s.changeDirectory(args[:1])
			}
			args = args[1:]
		}
	}
	if len(args) > 0 && !slices.Contains(readOnlyGitCommands, args[0]) {
		s.scanUnknownProgram(args[1:])
	}
}
