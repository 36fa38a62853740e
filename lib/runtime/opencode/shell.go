package opencode

// OpenCode requests approval for the commands in a command line. A line without a command, such as
// "> file", would run without approval. Convoy therefore gives OpenCode a wrapper shell that
// rejects every line with a redirection that Convoy has not allowed.

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/textutil"
)

// redirectionDeniedMessage is what the model receives for a line that the wrapper rejects.
const redirectionDeniedMessage = "Not run: this line redirects, and was not approved. " +
	"If it has no command, give it one, as in: true > FILE"

// shellScript is the wrapper. Its format arguments are the real shell, the allowlist's path, the
// allowlist's delimiter and redirectionDeniedMessage.
//
// It also removes the server's password from the environment of the agent's commands, to hide it
// from the model. That is not a security boundary, since a process can read its parent's
// environment, so the reader also detects replies that Convoy did not send.
const shellScript = `#!/bin/sh
unset OPENCODE_SERVER_PASSWORD
SHELL=%[1]s
for line; do :; done
case $line in *'>'*)
	case $(cat %[2]s) in
	*%[3]s%[3]s* | *%[3]s"$line"%[3]s*) ;;
	*) echo %[4]s >&2; exit 126 ;;
	esac
esac
exec "$SHELL" "$@"
`

// A Shell is the wrapper around the user's shell for one OpenCode process.
type Shell struct {
	path          string // empty if the file system does not permit execution
	allowlistPath string // the file that lists the lines that may redirect
	delimiter     string // precedes and follows each line in that file
}

// anyLine is the allowlist entry that permits every line.
const anyLine = ""

// newShell writes the wrapper and its allowlist to the job's temporary directory.
func newShell(job adapter.Job) (s Shell, err error) {
	name := "bash"
	if filepath.Base(os.Getenv("SHELL")) == "zsh" {
		name = os.Getenv("SHELL")
	}
	wrapped, err := exec.LookPath(name)
	if err != nil {
		wrapped = "/bin/sh"
	}
	s.delimiter = rand.Text()
	s.allowlistPath, err = job.WriteTempFile("allowed", []byte(s.delimiter))
	if err != nil {
		return Shell{}, err
	}
	script := fmt.Sprintf(shellScript,
		textutil.QuoteShellWord(wrapped),
		textutil.QuoteShellWord(s.allowlistPath),
		s.delimiter,
		textutil.QuoteShellWord(redirectionDeniedMessage))
	path, err := job.WriteTempFile(filepath.Base(wrapped), []byte(script))
	if err != nil {
		return Shell{}, err
	}
	if err := os.Chmod(path, 0o700); err != nil {
		return Shell{}, err
	}
	s.path, _ = exec.LookPath(path)
	if job.Mode == record.ModeAuto {
		err = s.Allow(anyLine)
	}
	return s, err
}

// Allow adds line to the allowlist. A line without a redirection needs no entry.
func (s Shell) Allow(line string) error {
	if line != anyLine && !strings.Contains(line, ">") {
		return nil
	}
	allowlist, err := os.OpenFile(s.allowlistPath, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = allowlist.WriteString(line + s.delimiter)
	return cmp.Or(err, allowlist.Close())
}
