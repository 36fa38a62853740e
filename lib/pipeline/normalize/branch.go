package normalize

// This file reports what spawn found on a worktree's branch at the end of a run.

import (
	"cmp"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/textutil"
)

// maxQuotedAnswerLength limits the answer in a failure message, and leaves room for a denial in a listing.
const maxQuotedAnswerLength = 400

// failEmptyBranch fails a run that was expected to change its branch and did not. It applies to a
// run that succeeded or failed only by a denial, so any other failure takes precedence.
func failEmptyBranch(end *record.RunEnd, turn *adapter.Turn) {
	isDenied := end.Error != nil && end.Error.Code == record.CodeDenied
	if !turn.Start.ExpectChanges || !end.HasNoChanges() || end.Outcome != record.Succeeded && !isDenied {
		return
	}
	message := cmp.Or(textutil.FormatOneLine(end.Text, maxQuotedAnswerLength), "the branch does not differ from its base")
	if isDenied {
		message += " (" + end.Error.Message + ")"
	}
	end.Outcome = record.Failed
	end.Error = &record.Failure{Class: record.ClassPermanent, Code: record.CodeNoChanges, Message: message}
}

// warnOfWithheldFiles emits a warning that names the files that spawn did not commit, if any.
func warnOfWithheldFiles(end *record.RunEnd, turn *adapter.Turn) {
	if len(end.WithheldFiles) > 0 {
		turn.Emit(record.KindWarning, record.Event{
			Code:    "withheld",
			Message: "new files that look like secrets or exceed 50 MiB stay uncommitted in the worktree: " + textutil.FormatPaths(end.WithheldFiles),
		})
	}
}
