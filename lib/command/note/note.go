// Package note implements convoy-note, which lists, adds and removes the built-in agent's notes.
package note

import (
	"context"
	"io"
	"os"
	"strconv"
	"strings"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/store"
)

type command struct {
	Ls    listCommand  `cmd:"" default:"withargs" aliases:"list" help:"List the notes, oldest first. This is the default."`
	Add   addCommand   `cmd:"" aliases:"save" help:"Save a note."`
	Clear clearCommand `cmd:"" help:"Remove every note."`
}

// commonFlags are the flags of every subcommand.
type commonFlags struct {
	output.Format
	config.DBFlags
}

// runAndPrint opens the database, calls operation, and prints the notes that it returns.
func (f commonFlags) runAndPrint(ctx context.Context, operation func(*store.DB) ([]*store.Note, error)) error {
	db, _, err := database.Open(ctx, f.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	notes, err := operation(db)
	if err != nil {
		return err
	}
	return output.PrintList(f.Format, notes, "NOTE SAVED THREAD TEXT", func(note *store.Note) []string {
		return []string{strconv.FormatInt(note.Note, 10), output.FormatAge(note.At), note.Thread, note.Text}
	})
}

type listCommand struct {
	Last int `short:"n" placeholder:"N" help:"Only the newest N notes."`
	commonFlags
}

func (c *listCommand) Run(ctx context.Context) error {
	return c.runAndPrint(ctx, func(db *store.DB) ([]*store.Note, error) { return db.ListNotes(ctx, c.Last) })
}

type addCommand struct {
	Text []string `arg:"" optional:"" help:"Text to save (default: stdin)."`
	commonFlags
}

func (c *addCommand) Run(ctx context.Context) error {
	text, err := c.readText()
	if err != nil {
		return err
	}
	return c.runAndPrint(ctx, func(db *store.DB) ([]*store.Note, error) {
		note, err := db.SaveNote(ctx, os.Getenv("CONVOY_THREAD"), "", text)
		return []*store.Note{note}, err
	})
}

// readText returns the arguments, or stdin if there are none or the only one is "-".
func (c *addCommand) readText() (string, error) {
	text := strings.Join(c.Text, " ")
	if len(c.Text) > 0 && text != "-" {
		return text, nil
	}
	if len(c.Text) == 0 && cli.IsTerminal(os.Stdin) {
		return "", exitcode.Usage.Errorf("no note text was given").Hintf("pass it as an argument, or on stdin")
	}
	// The extra byte lets the store detect a note that is too long.
	data, err := io.ReadAll(io.LimitReader(os.Stdin, store.MaxNoteBytes+1))
	return string(data), err
}

type clearCommand struct{ commonFlags }

func (c *clearCommand) Run(ctx context.Context) error {
	return c.runAndPrint(ctx, func(db *store.DB) ([]*store.Note, error) {
		count, err := db.ClearNotes(ctx)
		if err == nil {
			cli.PrintDiagnostic("notes removed: %d", count)
		}
		return nil, err
	})
}

// Main runs convoy-note and exits.
func Main() {
	cli.Main("convoy-note", "List, add and remove the notes that the built-in agent's threads share.", &command{})
}
