package web

// This file loads the data of the pages that show a single listing.

import (
	"slices"

	"convoy/lib/store"
)

func loadAgentListPage(r *pageRequest) ([]*store.Agent, error) { return r.db.ListAgents(r.ctx, "") }

func loadScheduleListPage(r *pageRequest) ([]*store.Schedule, error) {
	return r.db.ListSchedules(r.ctx)
}

func loadWorkerListPage(r *pageRequest) ([]*store.WorkerStatus, error) {
	return r.db.ListWorkers(r.ctx)
}

func loadNoteListPage(r *pageRequest) ([]*store.Note, error) {
	return r.loadNewestNotes(r.getRowLimit())
}

// loadNewestNotes returns at most limit notes, newest first.
func (r *pageRequest) loadNewestNotes(limit int) ([]*store.Note, error) {
	notes, err := r.db.ListNotes(r.ctx, limit)
	slices.Reverse(notes)
	return notes, err
}
