package tool

// This file implements save_note, list_notes and clear_notes.

import (
	"context"
	"slices"

	"convoy/lib/record"
	"convoy/lib/store"
)

const maxListedNotes = 200

type noteStore struct {
	db     *store.DB
	thread string
}

type note struct {
	ID      int64       `json:"note"`
	SavedAt record.Time `json:"savedAt"`
	Text    string      `json:"text,omitempty"`
}

type saveNoteInput struct {
	Text string `json:"text" jsonschema:"what to remember"`
}

// saveNote uses call.ID as an idempotency key, so a retried call does not add a second note.
func (s noteStore) saveNote(ctx context.Context, call Call, input saveNoteInput) (note, error) {
	saved, err := s.db.SaveNote(ctx, s.thread, call.ID, input.Text)
	if err != nil {
		return note{}, err
	}
	return note{ID: saved.Note, SavedAt: saved.At}, nil
}

type listNotesOutput struct {
	Notes     []note `json:"notes"` // newest first
	Truncated bool   `json:"olderLeftOut,omitempty"`
}

func (s noteStore) listNotes(ctx context.Context, _ Call, _ struct{}) (listNotesOutput, error) {
	notes, err := s.db.ListNotes(ctx, maxListedNotes+1)
	output := listNotesOutput{Notes: []note{}}
	totalBytes := 0
	for _, stored := range slices.Backward(notes) {
		totalBytes += len(record.Marshal(stored))
		if totalBytes > maxOutputBytes/2 || len(output.Notes) == maxListedNotes {
			output.Truncated = true
			break
		}
		output.Notes = append(output.Notes, note{ID: stored.Note, SavedAt: stored.At, Text: stored.Text})
	}
	return output, err
}

type clearNotesOutput struct {
	RemovedCount int64 `json:"removed"`
}

func (s noteStore) clearNotes(ctx context.Context, _ Call, _ struct{}) (clearNotesOutput, error) {
	count, err := s.db.ClearNotes(ctx)
	return clearNotesOutput{RemovedCount: count}, err
}
