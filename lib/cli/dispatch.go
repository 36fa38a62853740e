package cli

import (
	"os"
	"path/filepath"

	"convoy/lib/exitcode"
)

// Dispatch runs the entry of commands that has the file name of this executable.
// The installed commands are hard links to a few multi-call executables.
func Dispatch(commands map[string]func()) {
	path, err := resolveExecutable()
	if err != nil {
		Exit(err)
	}
	runCommand, ok := commands[filepath.Base(path)]
	if !ok {
		Exit(exitcode.CannotRun.Errorf("%s has been renamed", os.Args[0]).
			Hintf("restore its original name, and use a symbolic link for another name"))
	}
	runCommand()
}

// FindSiblingCommand returns the path of the Convoy command named program, in this executable's directory.
func FindSiblingCommand(program string) (string, error) {
	path, err := resolveExecutable()
	return filepath.Join(filepath.Dir(path), program), err
}

func resolveExecutable() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
