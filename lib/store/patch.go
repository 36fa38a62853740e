package store

// The patches table has the latest patch of each thread. Patches are not in the log.

import (
	"context"

	"convoy/lib/record"
)

func (tx *tx) savePatch(t *thread, patch *record.Patch) {
	stored := *patch
	stored.Head = record.Head{Kind: record.KindPatch}
	stored.Diff = nil
	tx.execSQL(`INSERT INTO patches VALUES ($1, $2, $3, $4) ON CONFLICT (thread) DO UPDATE SET revisions = $2, summary = $3, diff = $4`,
		t.id, sanitizeText(record.FormatRevisionRange(patch.Base, patch.Commit)), jsonColumn{&stored}, toBlob(patch.Diff))
}

// findPatchRevisions returns the revision range of the patch of t, or "" if it has none.
func (tx *tx) findPatchRevisions(t *thread) (revisions string) {
	if t.branchState.Commit != "" {
		tx.queryRows(`SELECT revisions FROM patches WHERE thread = $1`, t.id).scanOne(&revisions)
	}
	return revisions
}

// GetPatch returns the latest patch of the thread with this id, or nil if it has none.
func (db *DB) GetPatch(ctx context.Context, threadID string) (patch *record.Patch, err error) {
	err = db.runQueries(ctx, func(tx *tx) {
		var diff []byte
		if tx.queryRows(`SELECT summary, diff FROM patches WHERE thread = $1`, threadID).scanOne(jsonColumn{&patch}, &diff) && patch != nil {
			patch.Diff = diff
		}
	})
	return patch, err
}
