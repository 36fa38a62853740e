package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/shell"
)

// A Definition is a runtime together with its configuration on this machine.
type Definition struct {
	*adapter.Runtime                // the built-in runtime, whose Name is the protocol
	ConfiguredName   string         // the name that threads and sessions refer to
	Config           config.Runtime // its Command has the default applied
}

// NewPlainCommand returns the runtime that executes argv directly.
func NewPlainCommand(argv []string) Definition {
	return Definition{
		Runtime:        &shell.Command,
		ConfiguredName: shell.Command.Name,
		Config:         config.Runtime{Command: argv[0], Args: argv[1:]},
	}
}

// NewRunStart returns a run-start with the fields that are needed to parse this runtime's output.
func (d Definition) NewRunStart() record.RunStart {
	return record.RunStart{
		Settings:        record.Settings{Runtime: d.ConfiguredName},
		Protocol:        d.Name,
		Output:          d.Config.Output,
		SessionIDFields: d.Config.SessionIDFields,
		Script:          d.Capabilities.Script,
	}
}

// ValidateSettings returns a usage error if the runtime does not support settings or files.
func (d Definition) ValidateSettings(settings record.Settings, files []record.File) error {
	modes := d.Capabilities.Modes
	mode := cmp.Or(settings.Mode, record.ModeEdit)
	switch {
	case settings.Mode != "" && len(modes) == 0:
		return exitcode.Usage.Errorf("runtime %s has no modes", d.ConfiguredName).Hintf("omit --mode")
	case len(modes) > 0 && !slices.Contains(modes, mode):
		return exitcode.Usage.Errorf("runtime %s does not support mode %s", d.ConfiguredName, mode).
			Hintf("its modes are %s", strings.Join(modes, ", "))
	case settings.PTY && !d.Capabilities.Script:
		return exitcode.Usage.Errorf("runtime %s cannot run on a terminal", d.ConfiguredName).
			Hintf("--pty is for -r shell and plain commands")
	case settings.Sandbox && d.Capabilities.Steps && !d.Capabilities.Script:
		return d.GetSandboxAccess(record.Order{}).Refusal
	case len(files) > 0 && !d.Capabilities.Files:
		return exitcode.Usage.Errorf("runtime %s does not support attachments", d.ConfiguredName).Hintf("omit --file")
	}
	return nil
}

// FindExecutable returns the absolute path of the runtime's command. A bare name is searched
// for in this process's PATH, and a relative path is resolved against directory.
func (d Definition) FindExecutable(directory string) (string, error) {
	command := d.Config.Command
	if command == "" {
		return "", d.NewCannotRunError(exitcode.NotFound, "it has no command")
	}
	if strings.Contains(command, "/") && !filepath.IsAbs(command) {
		command = directory + "/" + command
	}
	path, err := exec.LookPath(command)
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, exec.ErrDot), errors.Is(err, fs.ErrNotExist):
		notFoundErr := d.NewCannotRunError(exitcode.NotFound, "command not found")
		if strings.Contains(filepath.Base(command), " ") || strings.Contains(d.Config.Command, " -") {
			notFoundErr.Hint = "the command is not parsed by a shell, so pass its arguments separately"
		}
		return "", notFoundErr
	case err != nil:
		return "", d.NewCannotRunError(exitcode.CannotRun, errors.Unwrap(err).Error())
	}
	return filepath.Abs(path)
}

// NewCannotRunError returns an error that names the runtime's command and cause, with a hint
// on how to install or configure the command.
func (d Definition) NewCannotRunError(status exitcode.Status, cause string) *exitcode.CommandError {
	err := status.Errorf("%s: %s", cmp.Or(d.Config.Command, "runtime "+d.ConfiguredName), cause)
	switch {
	case d.Runtime == &shell.Command: // A plain command has no configuration to refer to.
	case d.Config.Command == d.Command && d.InstallHint != "":
		err.Hint = d.InstallHint
	default:
		err.Hint = fmt.Sprintf("set command in [runtimes.%s]", d.ConfiguredName)
	}
	return err
}
