package database_test

import (
	"fmt"
	"testing"

	"convoy/lib/cli/database"
	"convoy/lib/command/commandtest"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/record"
)

func TestOpenInsideARunWithoutADatabaseFails(t *testing.T) {
	fixture := commandtest.New(t)
	t.Setenv(record.RunDBVariable, "")
	fixture.Capture("", func() error {
		_, _, err := database.Open(t.Context(), config.DBFlags{})
		return err
	}).AssertExit(exitcode.TempFail, "cannot reach its database")
}

func TestResolveTargets(t *testing.T) {
	fixture := commandtest.New(t)
	message := fixture.QueueScript("test-a")
	fixture.QueueScript("test-b")
	resolveTargets := func(input string, args ...string) commandtest.Result {
		return fixture.Capture(input, func() error {
			targets, err := database.ResolveTargets(t.Context(), fixture.DB, args)
			for _, target := range targets {
				fmt.Printf("%s\n", record.Marshal(target))
			}
			return err
		})
	}
	resolveTargets("", "test-b", "test-*").AssertSuccess().AssertField("Thread", "test-b", "test-a")
	resolveTargets("", "docs-*", "test-a").AssertExit(exitcode.NoResult, `no thread matches "docs-*"`).AssertField("Thread", "test-a")
	resolveTargets("").AssertExit(exitcode.Usage, "no threads were given")
	resolveTargets(`{"kind":"health"}`+"\n"+string(record.Marshal(message))+"\n").
		AssertExit(exitcode.Usage, `missing the required field "thread"`).
		AssertField("Message", message.Message)
}

func TestApplyToEachStopsOnlyAtAnIOError(t *testing.T) {
	fixture := commandtest.New(t)
	applyStatuses := func(statuses ...exitcode.Status) commandtest.Result {
		return fixture.Capture("", func() error {
			return database.ApplyToEach(statuses, func(status exitcode.Status) error {
				fmt.Printf("%d ", status)
				return status.Errorf("failure")
			})
		})
	}
	applyStatuses(exitcode.Conflict, exitcode.NoResult).AssertExit(exitcode.Conflict, "failure").AssertStdout("4 3 ")
	applyStatuses(exitcode.Conflict, exitcode.IO, exitcode.NoResult).AssertExit(exitcode.IO, "failure").AssertStdout("4 74 ")
}
