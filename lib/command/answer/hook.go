package answer

import (
	"context"
	"io"
	"os"
	"strings"

	"convoy/lib/cli/output"
	"convoy/lib/record"
	"convoy/lib/store"
)

// answerHook answers the hook whose token is c.ID, and reports whether such a hook exists.
func (c *command) answerHook(ctx context.Context, db *store.DB) (found bool, err error) {
	text := []byte(strings.Join(c.Answer, " "))
	if string(text) == "-" {
		// The extra byte lets the store detect an answer that is too long.
		text, err = io.ReadAll(io.LimitReader(os.Stdin, store.MaxStepOutputBytes+1))
		if err != nil {
			return false, err
		}
	}
	step, err := db.AnswerHook(ctx, c.ID, text)
	if step == nil || err != nil {
		return false, err
	}
	return true, output.PrintList(c.Format, []*record.Step{step}, "THREAD HOOK STATE", func(step *record.Step) []string {
		return []string{step.Thread, step.Token, "answered"}
	})
}
