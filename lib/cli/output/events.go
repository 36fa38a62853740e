package output

import (
	"os"

	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/transcript"
)

// An EventPrinter prints log entries to stdout. Exactly one of its fields is set.
type EventPrinter struct {
	writer   *record.Writer
	renderer transcript.Renderer
}

// NewEventPrinter returns a printer that writes a transcript if format is human-readable, and records otherwise.
func NewEventPrinter(format Format) *EventPrinter {
	if !format.IsHumanReadable() {
		return &EventPrinter{writer: record.NewWriter(os.Stdout)}
	}
	style := transcript.Style{Color: cli.UseColor(os.Stdout), Width: cli.GetTerminalWidth(os.Stdout)}
	return &EventPrinter{renderer: transcript.NewTextRenderer(os.Stdout, style)}
}

// Add prints entry. If entry cannot be rendered, Add prints a diagnostic and returns nil.
func (p *EventPrinter) Add(entry *store.LogEntry) error {
	if p.renderer == nil {
		p.writer.WriteLine(entry.JSON)
		return p.writer.Err()
	}
	err := record.ForEachRecord(entry.JSON, 0, p.renderer.Add)
	if err != nil && cli.GetExitStatus(err) == exitcode.Usage {
		cli.PrintDiagnostic("thread %s: event %d cannot be shown; --json prints it", entry.Thread, entry.Seq)
		return nil
	}
	return err
}

// Flush writes the buffered output that is complete.
func (p *EventPrinter) Flush() error {
	if p.renderer == nil {
		return p.writer.Flush()
	}
	return p.renderer.Flush()
}

// Close writes all buffered output. Add may still be called afterwards.
func (p *EventPrinter) Close() error {
	if p.renderer == nil {
		return p.writer.Flush()
	}
	return p.renderer.Close()
}
