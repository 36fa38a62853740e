package normalize

import (
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
)

func TestOutcome(t *testing.T) {
	success := &adapter.Result{Outcome: record.Succeeded}
	quota := &adapter.Result{Outcome: record.Failed, Error: &record.Failure{Class: record.ClassQuota, Message: "limit"}}
	for _, test := range []struct {
		end      record.RunEnd
		result   *adapter.Result
		deniedBy string // if not empty, the run has a denial with this "by" value
		expected string
	}{
		{record.RunEnd{Reason: "exit", ExitCode: new(0)}, nil, "", "failed transient exit status 0 before the turn was finished: stderr text"},
		{record.RunEnd{Reason: "exit"}, nil, "", "failed transient the output ended"},
		{record.RunEnd{Reason: "exit", ExitCode: new(1)}, success, "", "succeeded"},
		{record.RunEnd{Reason: "exit", ExitCode: new(0)}, quota, "", "failed quota limit"},
		{record.RunEnd{Reason: "overall-timeout"}, success, "", "succeeded"},
		{record.RunEnd{Reason: "overall-timeout", LimitMs: 1000}, nil, "", "failed permanent still running at the time limit of 1s"},
		{record.RunEnd{Reason: "no-output-timeout"}, nil, "", "failed transient no output"},
		{record.RunEnd{Reason: "signal", Signal: "SIGKILL"}, nil, "", "failed transient killed by SIGKILL"},
		{record.RunEnd{Reason: "lost"}, nil, "", "failed lost"},
		{record.RunEnd{Reason: "lease-lost"}, nil, "", "failed lost"},
		{record.RunEnd{Reason: "spawn-error"}, nil, "", "failed permanent"},
		{record.RunEnd{Reason: "spawn-error", Error: &record.Failure{Class: "runtime"}}, nil, "", "failed runtime"},
		{record.RunEnd{Reason: "manual-cancel", Why: "user"}, quota, "", "cancelled"},
		{record.RunEnd{Reason: "manual-cancel", Why: "suspend"}, success, "", "suspended"},
		{record.RunEnd{Reason: "manual-cancel", Why: "budget"}, nil, "", "failed permanent the budget"},
		{record.RunEnd{Reason: "turn-end"}, success, "person", "succeeded"},
		{record.RunEnd{Reason: "turn-end"}, success, "timeout", "failed permanent no user answered the request for command ls; --allow 'command:ls'"},
	} {
		end := test.end
		turn := adapter.NewTurn(record.RunStart{})
		turn.Result = test.result
		if test.deniedBy != "" {
			turn.RecordDenial(record.Denial{Action: record.ActionCommand, Target: "ls", By: test.deniedBy})
		}
		completeRunEnd(&end, turn, "stderr text")
		actual := end.Outcome
		if end.Error != nil {
			actual += " " + end.Error.Class + " " + end.Error.Message
		}
		if !strings.HasPrefix(actual, test.expected) {
			t.Errorf("reason %q, why %q: expected prefix %q, actual %q", test.end.Reason, test.end.Why, test.expected, actual)
		}
	}
}
