// Package serve implements convoy-serve, which serves the dashboard and the HTTP API.
package serve

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/pipeline/claim"
	"convoy/lib/pipeline/worker"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/web"
)

// command is the root of the grammar. All flags are global, so each subcommand has a pointer to it.
type command struct {
	Start startCommand `cmd:"" default:"1" help:"Start the server. This is the default command."`
	Key   keyCommand   `cmd:"" help:"Add, list and revoke API keys."`
	listenFlags
	Jobs int `short:"j" placeholder:"N" help:"Also run a worker that processes N threads concurrently."`
	config.QueueFlag
	output.Format
	config.DBFlags
}

func newCommand() *command {
	root := &command{}
	root.Start.root = root
	root.Key.Add.root = root
	root.Key.Ls.root = root
	root.Key.Revoke.root = root
	return root
}

type startCommand struct{ root *command }

func (c *startCommand) Run(ctx context.Context) error { return c.root.runServer(ctx) }

// A servingRecord is printed once the server is listening.
type servingRecord struct {
	Kind  string `json:"kind"`
	URL   string `json:"url"`
	Token string `json:"token"`
	Link  string `json:"link"`
}

func (c *command) runServer(ctx context.Context) error {
	ctx, stopServer := context.WithCancel(cli.NotifyOnShutdown(ctx))
	defer stopServer()
	opts, err := c.buildServerOptions()
	if err != nil {
		return err
	}
	listener, err := c.openListener(opts)
	if err != nil {
		return err
	}
	db, cfg, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	workerResult, err := c.startWorker(ctx, db, cfg, stopServer)
	if err != nil {
		return err
	}
	server := web.New(db, cfg, opts)
	err = c.printAddress(formatPublicURL(listener.Addr(), opts), server.Token)
	if err == nil {
		err = server.Serve(ctx, listener)
	}
	stopServer()
	return cmp.Or(err, <-workerResult)
}

// printAddress prints the server's URL, and a link that logs a browser in with token.
func (c *command) printAddress(publicURL, token string) error {
	link := formatBrowserURL(publicURL) + "/login?token=" + token
	if c.IsHumanReadable() {
		_, err := fmt.Printf("Serving %s\nOpen %s\n", publicURL, link)
		return err
	}
	_, err := fmt.Printf("%s\n", record.Marshal(servingRecord{Kind: "serving", URL: publicURL, Token: token, Link: link}))
	return err
}

// startWorker starts the pipeline if -j was given, and returns a channel that receives its result.
// When the pipeline ends, it calls stopServer, so that a service manager notices a failure.
func (c *command) startWorker(ctx context.Context, db *store.DB, cfg *config.Config, stopServer func()) (<-chan error, error) {
	result := make(chan error, 1)
	if c.Jobs == 0 {
		result <- nil
		return result, nil
	}
	nullDevice, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	claimer, err := claim.New(ctx, db, cfg, claim.Flags{Follow: true, Jobs: c.Jobs, Queue: c.Queue}, nil)
	if err != nil {
		return nil, err
	}
	claimer.ReportError = cli.ReportError
	go func() {
		defer stopServer()
		err := worker.Run(ctx, claimer, c.DBFlags, nullDevice)
		result <- cmp.Or(err, claimer.Close())
	}()
	return result, nil
}

// Main runs convoy-serve and exits.
func Main() { cli.Main("convoy-serve", "Serve the dashboard and the HTTP API.", newCommand()) }
