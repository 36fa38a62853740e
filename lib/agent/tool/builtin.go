package tool

import (
	"context"
	"net/netip"

	"convoy/lib/store"
)

// The names of the built-in tools that other code refers to.
const (
	WebFetch   = "web_fetch"
	ClearNotes = "clear_notes"
)

// NewBuiltins returns the built-in tools for the agent of thread. web_fetch may connect to
// allowedAddresses in addition to public addresses.
func NewBuiltins(db *store.DB, thread string, allowedAddresses []netip.Prefix) []Tool {
	notes := noteStore{db: db, thread: thread}
	web := fetcher{allowedAddresses: allowedAddresses}
	getHealth := func(ctx context.Context, _ Call, _ struct{}) (store.Health, error) { return db.GetHealth(ctx) }
	return []Tool{
		newTypedTool("save_note", "Save a note to the notepad that the team shares.", notes.saveNote),
		markReadOnly(newTypedTool("list_notes", "List the newest notes on the team's notepad.", notes.listNotes)),
		newTypedTool(ClearNotes, "Remove every note from the team's notepad. The user is asked first.", notes.clearNotes),
		markReadOnly(newTypedTool("workflow_stats",
			"Count the threads and workers of the queue that you run in, and name its problems.", getHealth)),
		markReadOnly(newTypedTool("get_time", "Tell the date and time, in UTC and in a time zone.", getTime)),
		newTypedTool(WebFetch, "Fetch a web page or other text by its URL. Long pages are truncated.", web.fetchURL),
	}
}

// ListBuiltinNames returns the names of the built-in tools.
func ListBuiltinNames() []string {
	var names []string
	for _, builtin := range NewBuiltins(nil, "", nil) {
		names = append(names, builtin.Name)
	}
	return names
}
