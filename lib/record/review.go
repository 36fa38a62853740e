package record

// The verdicts of a reviewer.
const (
	ReviewApproved = "approved"
	ReviewRejected = "rejected"
)

// CodeReview marks a review that rejected the work or gave no verdict, and the message that
// reports a rejection to the author.
const CodeReview = "review"
