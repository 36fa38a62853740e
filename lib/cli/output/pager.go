package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
)

// A Pager writes to stdout through the pager that git would use, which starts at the first write.
type Pager struct {
	commandLine string // "" writes directly
	process     *exec.Cmd
	stdin       io.WriteCloser
}

// NewPager returns a Pager. It writes directly unless isEnabled is set.
func NewPager(ctx context.Context, isEnabled bool) *Pager {
	if !isEnabled {
		return &Pager{}
	}
	return &Pager{commandLine: findPagerCommand(ctx)}
}

// findPagerCommand returns the pager's shell command, or "" if paging is off or the program is missing.
func findPagerCommand(ctx context.Context) string {
	commandLine := cmp.Or(os.Getenv("GIT_PAGER"), os.Getenv("PAGER"), "less")
	if stdout, err := exec.CommandContext(ctx, "git", "var", "GIT_PAGER").Output(); err == nil {
		commandLine = strings.TrimSpace(string(stdout))
	}
	if _, err := exec.LookPath(commandLine); commandLine == "cat" || err != nil && !strings.ContainsAny(commandLine, " |&;<>()$`\\\"'~=") {
		return ""
	}
	return commandLine
}

// Write implements io.Writer.
func (p *Pager) Write(data []byte) (int, error) {
	if p.commandLine == "" {
		return os.Stdout.Write(data)
	}
	if p.process == nil {
		if err := p.startProcess(); err != nil {
			return 0, err
		}
	}
	return p.stdin.Write(data)
}

func (p *Pager) startProcess() (err error) {
	process := exec.Command("/bin/sh", "-c", p.commandLine)
	process.Env = append([]string{"LESS=FRX", "LV=-c"}, os.Environ()...) // the last value of a name is used
	process.Stdout = os.Stdout
	process.Stderr = os.Stderr
	if p.stdin, err = process.StdinPipe(); err != nil {
		return err
	}
	// The pager handles Ctrl-C. If this process exited first, the shell and the pager would share the terminal.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	if err := process.Start(); err != nil {
		return err
	}
	p.process = process
	return nil
}

// Finish waits until the pager has exited. It returns writeErr, the result of the last write,
// unless that only means that the user has quit the pager.
func (p *Pager) Finish(writeErr error) error {
	if p.process == nil {
		return writeErr
	}
	_ = p.stdin.Close() // closing a pipe loses no data
	if exitErr, ok := errors.AsType[*exec.ExitError](p.process.Wait()); ok && exitErr.Exited() {
		return fmt.Errorf("the pager %q failed: %w", p.commandLine, exitErr)
	}
	if errors.Is(writeErr, syscall.EPIPE) {
		return nil
	}
	return writeErr
}
