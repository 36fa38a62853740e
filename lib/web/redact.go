package web

// This file removes what only an admin may see. A viewer sees the conversation, but no step
// payloads, raw output or settings.

import (
	"bytes"
	"slices"

	"convoy/lib/record"
	"convoy/lib/store"
)

// adminOnlyKeys are the keys of events whose values a viewer may not see.
var adminOnlyKeys = []string{"stderr", "rawData", "otherJson", "rule", "worktreeDir"}

// redactEvent returns the JSON of entry without the keys that role may not see.
func redactEvent(role Role, entry *store.LogEntry) []byte {
	if role == RoleAdmin {
		return entry.JSON
	}
	switch entry.Kind {
	case record.KindRunStart:
		var start record.RunStart
		_ = record.Unmarshal(entry.JSON, &start) // fields that cannot be decoded are omitted
		return record.Marshal(&record.RunStart{
			Head:        start.Head,
			Settings:    record.Settings{Runtime: start.Runtime, PTY: start.PTY},
			Host:        start.Host,
			Resumed:     start.Resumed,
			Script:      start.Script,
			PhaseFields: start.PhaseFields,
			Handover:    start.Handover,
		})
	case record.KindStep: // its errorText may quote its command or output
		return record.Rewrite(entry.JSON, record.Head{Kind: entry.Kind}, "token", "errorText")
	}
	mayHaveAdminOnlyKey := slices.ContainsFunc(adminOnlyKeys, func(key string) bool {
		return bytes.Contains(entry.JSON, []byte(`"`+key+`"`))
	})
	if !mayHaveAdminOnlyKey {
		return entry.JSON
	}
	return record.Rewrite(entry.JSON, record.Head{Kind: entry.Kind}, adminOnlyKeys...)
}

// redactThreads clears the fields of threads that role may not see.
func redactThreads(role Role, threads ...*store.Thread) {
	if role == RoleAdmin {
		return
	}
	for _, thread := range threads {
		thread.Cwd = ""
		thread.WorktreeDir = ""
		thread.Settings = record.Settings{Runtime: thread.Settings.Runtime}
	}
}
