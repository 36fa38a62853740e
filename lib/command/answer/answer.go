// Package answer implements convoy-answer, which answers an approval request, a question or a hook.
package answer

import (
	"context"

	"convoy/lib/cli"
	"convoy/lib/cli/database"
	"convoy/lib/cli/output"
	"convoy/lib/config"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

type command struct {
	ID     string   `arg:"" help:"ID of the request, as convoy-ls approvals lists it, a thread that has one open request, or a hook's token."`
	Answer []string `arg:"" help:"allow, always or deny, and then any reason; or the answer to a question or hook. For a hook, - is stdin."`
	output.Format
	config.DBFlags
}

func (c *command) Run(ctx context.Context) error {
	db, _, err := database.Open(ctx, c.DBFlags)
	if err != nil {
		return err
	}
	defer db.Close()
	isHook, err := c.answerHook(ctx, db)
	if isHook || err != nil {
		return err
	}
	event, err := db.AnswerRequest(ctx, c.ID, c.Answer)
	if err != nil {
		return err
	}
	return output.PrintList(c.Format, []*record.Event{event}, "THREAD ID ANSWER", formatAnswerRow)
}

func formatAnswerRow(event *record.Event) []string {
	answers := textutil.JoinNonEmpty("; ", event.Answers...)
	return []string{event.Thread, event.ApprovalID, textutil.JoinNonEmpty(": ", event.Decision, answers, event.Text)}
}

// Main runs convoy-answer and exits.
func Main() { cli.Main("convoy-answer", "Answer an approval, a question or a hook.", &command{}) }
