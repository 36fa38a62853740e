// Package work implements convoy-work, which runs the whole pipeline.
package work

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/pipeline/claim"
	"convoy/lib/pipeline/worker"
	"convoy/lib/record"
	"convoy/lib/store"
)

const statusRefreshInterval = 500 * time.Millisecond

type command struct {
	ClaimFlags claim.Flags `embed:""`
	Detach     bool        `help:"Continue in the background, independently of the terminal. Print the PID and the log file."`
	IsDetached bool        `hidden:""` // this is the process that --detach has started
	output.Format
	config.DBFlags

	statusLine output.StatusLine
}

func (c *command) Run(ctx context.Context) error {
	isDetaching := c.Detach && !c.IsDetached
	if !isDetaching {
		ctx = cli.NotifyOnShutdown(ctx)
	}
	db, cfg, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	c.warnIfPaused(ctx, db, cmp.Or(c.ClaimFlags.Queue, cfg.Profile.Queue, store.DefaultQueue))
	if isDetaching {
		return c.detachWorker()
	}
	claimer, err := claim.New(ctx, db, cfg, c.ClaimFlags, nil)
	if err != nil {
		return err
	}
	if c.IsDetached {
		claimer.OnStart = newReadinessReporter(claimer.Worker.Name)
	}
	claimer.ReportError = func(err error) {
		cli.QueueDiagnostic(func() { c.statusLine.PrintAbove(func() { cli.PrintError(err) }) })
	}
	if c.IsHumanReadable() {
		err = c.runWithProgress(ctx, db, claimer)
	} else {
		err = worker.Run(ctx, claimer, c.DBFlags, os.Stdout)
	}
	return cmp.Or(err, claimer.Close())
}

// warnIfPaused explains why the worker will start nothing. It ignores database errors, which the first claim reports.
func (c *command) warnIfPaused(ctx context.Context, db *store.DB, queueName string) {
	queue, err := db.GetQueue(ctx, queueName)
	switch {
	case err != nil || !queue.Paused:
	case c.ClaimFlags.Follow:
		cli.PrintDiagnostic("queue %s is paused, so the worker waits for convoy-resume", queueName)
	default:
		cli.PrintDiagnostic("queue %s is paused, so the worker exits; run convoy-resume first, or add -f to wait for it", queueName)
	}
}

// runWithProgress runs the pipeline. It prints a line for each run that ends, above a status line for the queue.
func (c *command) runWithProgress(ctx context.Context, db *store.DB, claimer *claim.Claimer) error {
	runEnds, appendStdout, err := os.Pipe()
	if err != nil {
		return err
	}
	printResult := make(chan error, 1)
	go func() { printResult <- record.Read(record.NewLineReader(runEnds, nil), cli.PrintError, c.printRunEnd) }()
	workerResult := make(chan error, 1)
	go func() { workerResult <- worker.Run(ctx, claimer, c.DBFlags, appendStdout) }()

	ticks := time.Tick(statusRefreshInterval)
	for {
		select {
		case <-ticks:
			c.statusLine.Set(cmp.Or(describeUnfinishedWork(ctx, db), "waiting for work"))
		case workerErr := <-workerResult:
			closeErr := appendStdout.Close()
			printErr := <-printResult
			c.statusLine.Set("")
			cli.PrintDiagnostic("%s", cmp.Or(describeUnfinishedWork(ctx, db), "nothing is left to do"))
			return cmp.Or(workerErr, closeErr, printErr)
		}
	}
}

func (c *command) printRunEnd(line *record.Line) error {
	var end record.RunEnd
	err := line.Decode(&end)
	c.statusLine.PrintAbove(func() { fmt.Println(output.FormatRunEnd(&end)) })
	return err
}

// describeUnfinishedWork returns the number of threads in each state other than idle, or "" if there are none.
func describeUnfinishedWork(ctx context.Context, db *store.DB) string {
	counts, err := db.GetCounts(ctx)
	if err != nil {
		return err.Error()
	}
	var parts []string
	addCount := func(count int, label string) {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, label))
		}
	}
	addCount(counts.Running, "running")
	addCount(counts.Approvals, "asking")
	addCount(counts.Pending, "pending")
	addCount(counts.Waiting, "waiting")
	addCount(counts.Dead, "dead")
	text := strings.Join(parts, ", ")
	if counts.Approvals+counts.Waiting+counts.Dead > 0 {
		text += " (convoy-ls shows the reasons)"
	}
	return text
}

// Main runs convoy-work and exits.
func Main() {
	cli.Main("convoy-work", "Process the queue: convoy-claim | convoy-spawn | convoy-normalize | convoy-append.", &command{})
}
