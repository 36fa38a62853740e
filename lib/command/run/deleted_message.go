package run

import (
	"convoy/lib/cli"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
)

// reportDeletedMessage reports the result of a message whose key was repeated after its thread had been deleted.
func reportDeletedMessage(message *store.Message) error {
	cli.PrintDiagnostic("%s", message.DescribeDeletion())
	if message.State != record.StateCompleted {
		return exitcode.Failed
	}
	return nil
}
