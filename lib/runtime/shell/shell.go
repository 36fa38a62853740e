// Package shell runs scripts and plain commands. Their output is plain text, and
// their exit status determines the outcome.
package shell

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/textutil"
)

// Runtime runs the prompt as a script.
var Runtime = adapter.Runtime{
	Name:            record.ShellRuntime,
	Command:         "/bin/sh",
	Capabilities:    adapter.Capabilities{Script: true, Steps: true},
	PlainTextOutput: true,
	NewReader:       newReader,
	Launch:          buildLaunch,
}

// Command is the runtime of convoy-spawn -- COMMAND. The command and its
// arguments are in Job.Config, so an order cannot select this runtime.
var Command = adapter.Runtime{
	Name:            "command",
	Capabilities:    adapter.Capabilities{Script: true},
	PlainTextOutput: true,
	NewReader:       newReader,
	Launch:          func(adapter.Job) (adapter.Launch, error) { return adapter.Launch{}, nil },
}

// maxArgumentBytes is the size of the longest script that is passed as an argument. Linux allows 128 KiB.
const maxArgumentBytes = 64 << 10

// buildLaunch passes the script with -c, or in a temporary file if it is longer than
// maxArgumentBytes or begins with #!. An empty script with --pty starts the user's shell.
func buildLaunch(job adapter.Job) (adapter.Launch, error) {
	script := textutil.NormalizeTextFile(job.Prompt)
	if strings.ContainsRune(script, 0) {
		return adapter.Launch{}, errors.New("the script contains a NUL byte")
	}
	if job.PTY && script == "" {
		return adapter.Launch{Args: []string{"-c", `exec "$0"`, cmp.Or(os.Getenv("SHELL"), "/bin/sh")}}, nil
	}
	if len(script) <= maxArgumentBytes && !strings.HasPrefix(script, "#!") {
		return adapter.Launch{Args: append([]string{"-c", "--", script, "sh"}, job.Args...)}, nil
	}
	path, err := job.WriteTempFile("script", []byte(script))
	args := []string{path}
	firstLine, _, _ := strings.Cut(script, "\n")
	if interpreter, ok := strings.CutPrefix(firstLine, "#!"); ok {
		args = slices.Concat([]string{"-c", `exec "$@"`, "sh"}, strings.Fields(interpreter), args)
	}
	return adapter.Launch{Args: append(args, job.Args...)}, err
}

// maxEventOutputBytes is the amount of one run's output that is converted to events.
// The remainder is stored only as raw records.
const maxEventOutputBytes = 64 << 20

type reader struct {
	turn      *adapter.Turn
	byteCount int // the output that has been converted to events
}

func newReader(turn *adapter.Turn) adapter.Reader { return &reader{turn: turn} }

func (r *reader) Read(stream string, data []byte) {
	if r.byteCount > maxEventOutputBytes {
		return
	}
	text := strings.ToValidUTF8(string(data), "\ufffd")
	if stream == record.Stderr {
		r.turn.EmitNotice(record.Stderr, text)
	} else {
		r.turn.Emit(record.KindTextDelta, record.Event{Text: text})
	}
	r.byteCount += len(data)
	if r.byteCount > maxEventOutputBytes {
		r.turn.Emit(record.KindWarning, record.Event{
			Code:    "output-too-long",
			Message: fmt.Sprintf("output beyond %d MiB is stored only as raw records: see convoy-tail --raw", maxEventOutputBytes>>20),
		})
	}
}

func (r *reader) Close(exit adapter.Exit) {
	if exit.Code == nil && !exit.Bare { // The process was killed, and spawn reports the reason.
		return
	}
	r.turn.EndBlocks(false)
	if exit.Bare {
		r.turn.Fail(record.ClassPermanent, "bare output does not include the command's exit status: run it with convoy-spawn -- COMMAND")
		return
	}
	if *exit.Code == 0 {
		r.turn.Succeed("")
		return
	}
	class := record.ClassPermanent
	if r.turn.Start.Attempts > 0 {
		class = record.ClassTransient
	}
	r.turn.Fail(class, adapter.AppendStderr(fmt.Sprintf("exit status %d", *exit.Code), exit.Stderr))
}
