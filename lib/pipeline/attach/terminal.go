// Package attach connects the user's terminal to a thread.
package attach

// This file switches the terminal to raw mode. While it is in raw mode, this package never exits
// the process or blocks uninterruptibly, so every return path restores the terminal.

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
)

// resetModesSequence resets the modes that an interrupted program may have set: the scrolling region,
// the alternate screen, colors, the hidden cursor, and key, mouse, focus and paste reporting.
const resetModesSequence = "\x1b7\x1b[r\x1b8\x1b[?1049l\x1b[m\x1b[?7;25h\x1b[?1;1000;1002;1003;1004;1006;2004;2026l\x1b>\x1b[<99u\x1b[>4m"

// enterRawMode puts stdin in raw mode if it is a terminal, and returns a function that restores
// it. A signal that would have terminated the process cancels the returned context instead,
// with that signal's exit status as the cause.
func enterRawMode(ctx context.Context) (context.Context, func(), error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	ctx, cancel := context.WithCancelCause(cli.NotifyOnStdoutClose(ctx))
	go func() {
		received := <-signals
		cancel(128 + exitcode.Status(received.(syscall.Signal)))
	}()
	var originalState *term.State
	if cli.IsTerminal(os.Stdin) {
		var err error
		originalState, err = term.MakeRaw(syscall.Stdin)
		if err != nil {
			return nil, nil, fmt.Errorf("stdin: %w", err)
		}
	}
	restoreTerminal := func() {
		if originalState != nil {
			_ = term.Restore(syscall.Stdin, originalState) // The terminal may have been closed.
		}
		signal.Stop(signals)
		if cli.IsTerminal(os.Stdout) {
			fmt.Print(resetModesSequence)
		}
	}
	return ctx, restoreTerminal, nil
}
