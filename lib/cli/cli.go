// Package cli provides what all commands share: flag parsing, shell completion, signal
// handling, the format of diagnostics, and the mapping from errors to exit statuses.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"convoy/lib/exitcode"
	"convoy/lib/textutil"
)

// Version is set by the linker.
var Version = "devel"

// programName is the prefix of every diagnostic.
var programName = "convoy"

// A Command is a kong grammar that can be run.
type Command interface {
	Run(ctx context.Context) error
}

// An unexpectedArgumentHinter is a command with its own hint for an unexpected positional argument.
type unexpectedArgumentHinter interface {
	UnexpectedArgumentHint() string
}

// Main parses the arguments into cmd, runs it and exits. If cmd has subcommands, Main
// runs the selected subcommand instead.
func Main(program, description string, cmd any) {
	programName = program
	redactProcessArguments()
	var commonFlags struct {
		Version kong.VersionFlag `help:"Print the version."`
	}
	parser := kong.Must(cmd,
		kong.Name(program),
		kong.Description(description),
		kong.Embed(&commonFlags),
		kong.Vars{"version": program + " " + Version},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 100}),
	)
	if grouper, ok := cmd.(flagGrouper); ok {
		applyFlagGroups(parser.Model.Node, grouper.ListFlagGroups())
	}
	handleIntrospectionFlags(parser.Model.Node)
	parsed, err := parser.Parse(os.Args[1:])
	if err != nil {
		if hinter, ok := cmd.(unexpectedArgumentHinter); ok && strings.HasPrefix(err.Error(), "unexpected argument") {
			Exit(exitcode.Usage.Errorf("%w", err).Hintf("%s", hinter.UnexpectedArgumentHint()))
		}
		Exit(exitcode.Usage.Errorf("%w", err).Hintf("see %s --help", program))
	}
	if node := parsed.Selected(); node != nil {
		cmd = node.Target.Addr().Interface()
	}
	err = cmd.(Command).Run(context.Background())
	diagnostics.flush()
	Exit(err)
}

// SplitArgs removes "--" and the arguments after it from os.Args. It returns those
// arguments, or nil if there is no "--".
func SplitArgs() []string {
	index := slices.Index(os.Args, "--")
	if index <= 0 {
		return nil
	}
	trailingArgs := os.Args[index+1:]
	os.Args = os.Args[:index]
	return trailingArgs
}

// Exit exits with the status for err. It first prints err, unless err is nil, an unwrapped
// exitcode.Status or EPIPE.
func Exit(err error) {
	status, isStatus := err.(exitcode.Status) //nolint:errorlint // a wrapped status has a message to show
	switch {
	case err == nil, isStatus:
	case errors.Is(err, syscall.EPIPE):
		status = exitcode.BrokenPipe
	default:
		PrintError(err)
		status = GetExitStatus(err)
	}
	os.Exit(int(status))
}

// GetExitStatus returns the exit status of err, which is exitcode.IO if err does not specify one.
func GetExitStatus(err error) exitcode.Status {
	if commandErr, ok := errors.AsType[*exitcode.CommandError](err); ok {
		return commandErr.Status
	}
	if status, ok := errors.AsType[exitcode.Status](err); ok {
		return status
	}
	return exitcode.IO
}

// PrintError prints err, and its hint if it has one.
func PrintError(err error) {
	PrintDiagnostic("%v", err)
	if commandErr, ok := errors.AsType[*exitcode.CommandError](err); ok && commandErr.Hint != "" {
		PrintDiagnostic("hint: %s", commandErr.Hint)
	}
}

// PrintDiagnostic prints a message on stderr, after the program's name and without passwords or control characters.
func PrintDiagnostic(format string, args ...any) {
	text := redactPasswords(fmt.Sprintf(format, args...))
	text = strings.TrimSpace(textutil.StripControlCharacters(text))
	fmt.Fprintf(os.Stderr, "%s: %s\n", programName, strings.ReplaceAll(text, "\n", "\n  "))
}
