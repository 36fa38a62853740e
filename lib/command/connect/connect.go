// Package connect implements convoy-connect, which runs a worker for a server, without a local database.
package connect

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"os"
	"strings"
	"syscall"

	"convoy/lib/cli"
	"convoy/lib/config"
	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/pipeline/remote"
	"convoy/lib/record"
	"convoy/lib/runtime/codex"
	"convoy/lib/runtime/codexexec"
	"convoy/lib/textutil"
)

// maxLineLength is the length at which the line for a run is truncated on a terminal.
const maxLineLength = 500

type command struct {
	URL string `arg:"" optional:"" help:"URL of the server, as convoy-serve printed it (default: the profile's url). The API key is CONVOY_API_KEY, or the profile's api_key."`
	config.WorkerFlags
	CodexExec bool   `help:"Run Codex as codex exec, instead of through its app server."`
	CA        string `name:"ca" placeholder:"FILE" help:"Trust the certificates in this PEM file, instead of the system's."`
	// This is not output.Format, because package output links the store.
	JSON bool `name:"json" help:"Print JSON records, even on a terminal."`
	config.Flags
}

func (c *command) Run(ctx context.Context) error {
	cfg, err := c.Load()
	if err != nil {
		return err
	}
	opts, err := c.buildOptions(cfg)
	if err != nil {
		return err
	}
	out := cli.NewSpool(os.Stdout)
	opts.OnRunEnd = func(end *record.RunEnd) { out.WriteLine(record.Marshal(end)) }
	if !c.JSON && cli.IsTerminal(os.Stdout) {
		opts.OnRunEnd = func(end *record.RunEnd) { out.WriteLine([]byte(formatRunEnd(end))) }
		opts.OnReady = func(session *record.RemoteSession) {
			cli.PrintDiagnostic("%s is waiting for work in queue %s", session.Worker, session.Queue)
		}
	}
	err = remote.Run(cli.NotifyOnStdoutClose(cli.NotifyOnShutdown(ctx)), opts)
	if closeErr := out.Close(); err == nil && !errors.Is(closeErr, syscall.EPIPE) { // A closed stdout requests a shutdown.
		return closeErr
	}
	return err
}

// buildOptions combines the flags, the environment and the profile, and validates the result.
func (c *command) buildOptions(cfg *config.Config) (remote.Options, error) {
	hostName := supervise.GetHostName()
	opts := remote.Options{
		URL:         cmp.Or(c.URL, cfg.Profile.URL),
		Key:         strings.TrimSpace(cmp.Or(os.Getenv(remote.KeyVariable), cfg.Profile.APIKey)),
		Config:      c.Flags,
		Sandbox:     c.Sandbox,
		Cwd:         cfg.Profile.Cwd,
		ReportError: cli.ReportError,
		Session: record.RemoteSession{
			Worker: c.ResolveWorkerName(hostName),
			Queue:  cmp.Or(c.Queue, cfg.Profile.Queue),
			Host:   hostName,
			PID:    os.Getpid(),
			Jobs:   c.Jobs,
			Force:  c.Force,
		},
	}
	if opts.URL == "" {
		return opts, exitcode.Usage.Errorf("no server URL was given").Hintf("pass it as an argument, or set url in a profile")
	}
	if opts.Key == "" {
		return opts, exitcode.Usage.Errorf("no API key was given").
			Hintf("create one with convoy-serve key add NAME --role worker, and put it in %s or in a profile's api_key", remote.KeyVariable)
	}
	// The trailing slash makes Stat fail for anything but a directory.
	if _, err := os.Stat(opts.Cwd + "/"); err != nil {
		return opts, exitcode.Usage.Errorf("the profile's cwd: %w", err)
	}
	if c.Lease != nil {
		opts.Session.LeaseMs = c.Lease.Milliseconds()
	}
	if c.CodexExec {
		opts.Runtimes = map[string]string{codex.Runtime.Name: codexexec.Runtime.Name}
	}
	var err error
	opts.RootCAs, err = c.loadRootCAs()
	if err != nil {
		return opts, err
	}
	// The server validates these too, but it would replace a value of 0 with the default.
	return opts, c.ValidateRanges()
}

// loadRootCAs returns the certificates in the --ca file, or nil without that flag.
func (c *command) loadRootCAs() (*x509.CertPool, error) {
	if c.CA == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(c.CA)
	if err != nil {
		return nil, exitcode.Usage.Errorf("--ca: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, exitcode.Usage.Errorf("--ca: %s contains no certificate in PEM format", c.CA)
	}
	return pool, nil
}

func formatRunEnd(end *record.RunEnd) string {
	text := end.Thread + ": " + end.Outcome
	if end.Error != nil {
		text += ": " + end.Error.Message
	}
	return textutil.FormatOneLine(text, maxLineLength)
}

// Main runs convoy-connect and exits.
func Main() {
	cli.Main("convoy-connect", "Run a worker for a server's queue, without a local database.", &command{})
}
