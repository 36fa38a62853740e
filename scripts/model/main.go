// Command model serves the scripted model on loopback, for manual tests of agents:
//
//	go run ./scripts/model claude -p '[[run: ls]] [[say: I saw {result}]]'
//
// The script language is in: go doc ./lib/testutil/model
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/testutil/model"
)

type command struct {
	Log     bool     `help:"Print each request on stderr."`
	Command []string `arg:"" optional:"" passthrough:"partial" help:"Run this against the model. Without it, print the variables to export and serve until interrupted."`
}

func (c *command) Run(ctx context.Context) error {
	home, err := os.MkdirTemp("", "convoy-model-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	handler := &model.Server{}
	if c.Log {
		handler.Log = os.Stderr
	}
	server := httptest.NewServer(handler)
	env, err := model.ConfigureAgents(home, server.URL)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	if len(c.Command) == 0 {
		fmt.Println("export", strings.Join(env, " "))
		<-ctx.Done()
		return nil
	}
	cmd := exec.CommandContext(ctx, c.Command[0], c.Command[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	// The rest of the environment is left out, since it may name a real account.
	cmd.Env = append(env, "PATH="+os.Getenv("PATH"), "TERM="+os.Getenv("TERM"))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exitcode.Status(exit.ExitCode())
	}
	return err
}

func main() {
	cli.Main("model", "Serve the scripted model to agents in a temporary home directory.", &command{})
}
