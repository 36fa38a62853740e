// Package importcmd implements convoy-import, which converts a backlog to input for convoy-send --jsonl.
package importcmd

import (
	"context"
	"os"
	"runtime/debug"
	"strconv"
	"strings"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/queue/backlog"
	"convoy/lib/record"
)

// gcPercent keeps the heap close to the size of the tasks, all of which stay in memory until the end.
const gcPercent = 40

type command struct {
	Path string `arg:"" optional:"" name:"path" help:"File or directory to read (default: stdin)."`
	backlog.Options
	JSON bool `name:"json" help:"Print JSON lines, even on a terminal."`
}

func (c *command) Run(context.Context) error {
	if c.Path == "" && cli.IsTerminal(os.Stdin) {
		return exitcode.Usage.Errorf("no backlog to read").Hintf("name a file or a directory, or pipe one in")
	}
	debug.SetGCPercent(gcPercent)
	tasks, err := backlog.Load(c.Path, os.Stdin, c.Options)
	if err != nil {
		return err
	}
	defer tasks.Close()
	for _, warning := range tasks.Warnings {
		cli.PrintDiagnostic("%s", warning)
	}
	if totalCount, openCount := tasks.CountTasks(); openCount == 0 {
		cli.PrintDiagnostic("no open tasks among the %d that were read", totalCount)
	}
	if cli.IsTerminal(os.Stdout) && !c.JSON {
		return printTable(tasks)
	}
	return printJSONLines(tasks)
}

func printJSONLines(tasks *backlog.Backlog) error {
	out := record.NewWriter(os.Stdout)
	for message, err := range tasks.ListMessages() {
		if err != nil {
			return err
		}
		out.Write(message)
	}
	return out.Flush()
}

func printTable(tasks *backlog.Backlog) error {
	table := cli.NewTable(os.Stdout, "THREAD", "PRIORITY", "NEEDS", "TITLE")
	for message, err := range tasks.ListMessages() {
		if err != nil {
			return err
		}
		table.AddRow(formatRow(message)...)
	}
	return table.Flush()
}

func formatRow(message *backlog.Message) []string {
	var priority, needs string
	if message.Priority != nil {
		priority = strconv.FormatInt(*message.Priority, 10)
	}
	if len(message.Needs) > 0 {
		needs = message.Needs[0]
	}
	if len(message.Needs) > 1 {
		needs += " +" + strconv.Itoa(len(message.Needs)-1)
	}
	title, _, _ := strings.Cut(message.Prompt, "\n")
	return []string{message.Thread, priority, needs, title}
}

// Main runs convoy-import and exits.
func Main() {
	cli.Main("convoy-import", "Convert a backlog in Markdown, JSON or CSV to input for convoy-send --jsonl.", &command{})
}
