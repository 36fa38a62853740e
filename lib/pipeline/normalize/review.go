package normalize

import (
	"convoy/lib/policy"
	"convoy/lib/record"
)

// applyReviewVerdict sets the verdict of a review that reached its end, and fails it unless that is an approval.
func applyReviewVerdict(end *record.RunEnd, start *record.RunStart) {
	end.Verdict = ""
	if end.Outcome != record.Succeeded || !policy.IsReview(start.GetPhase()) {
		return
	}
	if end.Verdict, end.Error = policy.ParseReview(end.Text); end.Error != nil {
		end.Outcome = record.Failed
	}
}
