package store

import (
	"cmp"
	"context"
	"strings"
	"unicode/utf8"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// KindNote is the kind of a Note.
const KindNote = "note"

// MaxNoteBytes is the maximum length of a note.
const MaxNoteBytes = 16 << 10

// A Note is an entry in the notepad, which all threads share.
type Note struct {
	record.Head        // Thread is the thread whose agent saved it, if any
	Note        int64  `json:"note"`
	Text        string `json:"text"`
}

func (n *Note) getFields() []any { return []any{&n.Note, &n.Thread, &n.At, &n.Text} }

func (tx *tx) queryNotes(query string, args ...any) []*Note {
	notes := collectRows(tx.queryRows(query, args...), (*Note).getFields)
	for _, note := range notes {
		note.Kind = KindNote
	}
	return notes
}

// SaveNote adds a note, and notifies LogTopic. If key is not "" and a note already has it,
// SaveNote returns that note and adds none.
func (db *DB) SaveNote(ctx context.Context, threadName, key, text string) (note *Note, err error) {
	if len(text) > MaxNoteBytes {
		return nil, exitcode.Usage.Errorf("the note is over %d KiB", MaxNoteBytes>>10)
	}
	text = strings.TrimSpace(textutil.NormalizeTextFile(text))
	switch {
	case text == "":
		return nil, exitcode.Usage.Errorf("the note is empty")
	case !utf8.ValidString(text):
		return nil, exitcode.Usage.Errorf("the note is not text in UTF-8")
	}
	err = db.runTransaction(ctx, durableCommit, func(tx *tx) {
		notes := tx.queryNotes(`INSERT INTO notes (key, author, created, text) VALUES ($1, $2, $3, $4)
			ON CONFLICT (key) WHERE key <> '' DO UPDATE SET key = $1 RETURNING id, author, created, text`,
			key, sanitizeText(threadName), tx.getTime(), toBlob(text))
		note = cmp.Or(notes...)
		tx.notifyOnCommit(LogTopic)
	})
	return note, err
}

// ListNotes lists the notes, oldest first. If last is positive, it lists only that many of the newest.
func (db *DB) ListNotes(ctx context.Context, last int) (notes []*Note, err error) {
	filter := Filter{Last: last}
	err = db.runQueries(ctx, func(tx *tx) {
		notes = tx.queryNotes(`SELECT id, author, created, text FROM notes` + filter.buildOrderClause("id"))
	})
	return sortOldestFirst(filter, notes), err
}

// ClearNotes deletes all notes, notifies LogTopic, and returns their number.
func (db *DB) ClearNotes(ctx context.Context) (count int64, err error) {
	err = db.runTransaction(ctx, durableCommit, func(tx *tx) {
		count = tx.execSQL(`DELETE FROM notes`)
		tx.notifyOnCommit(LogTopic)
	})
	return count, err
}
