package codexexec_test

import (
	"errors"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/runtime/adapter"
	"convoy/lib/runtime/codexexec"
	"convoy/lib/runtime/runtimetest"
)

const threadID = "01a2e1e1-1f17-7340-81cb-0009725100fa"

func TestFlagsPrecedeResumeSubcommand(t *testing.T) {
	job := adapter.Job{Order: record.Order{
		Prompt:    "--help",
		SessionID: threadID,
		Settings:  record.Settings{Mode: record.ModePlan, Args: []string{"--oss"}},
	}}
	launch, err := codexexec.Runtime.Launch(job)
	if err != nil {
		t.Fatal(err)
	}
	args := strings.Join(launch.Args, " ")
	expectedSuffix := "--oss resume " + threadID + " -- -"
	if !strings.Contains(args, "--sandbox read-only") || !strings.HasSuffix(args, expectedSuffix) {
		t.Errorf("expected a read-only sandbox and the suffix %q, actual %q", expectedSuffix, args)
	}
	if string(launch.Stdin) != job.Prompt {
		t.Errorf("expected stdin %q, actual %q", job.Prompt, launch.Stdin)
	}
	job.SessionID = "nope"
	_, err = codexexec.Runtime.Launch(job)
	if failure, ok := errors.AsType[*record.Failure](err); !ok || failure.Code != record.CodeSessionLost {
		t.Errorf("session %q: expected the code %s, actual %v", job.SessionID, record.CodeSessionLost, err)
	}
}

func newParser(start record.RunStart) *adapter.OutputParser {
	turn := adapter.NewTurn(start)
	return &adapter.OutputParser{Turn: turn, Reader: codexexec.Runtime.NewReader(turn)}
}

func TestResumeSubtractsUsageBase(t *testing.T) {
	parser := newParser(record.RunStart{SessionID: threadID, Resumed: true, UsageBase: &oneCallUsage})
	parser.Write(record.Stdout, runtimetest.ReadRecording(t, "codex/exec-resume.out.jsonl"))
	if parser.Turn.Usage != oneCallUsage || *parser.Turn.UsageTotal != oneCallUsage.Add(oneCallUsage) {
		t.Errorf("expected usage %+v and total %+v, actual %+v and %+v", oneCallUsage, oneCallUsage.Add(oneCallUsage), parser.Turn.Usage, parser.Turn.UsageTotal)
	}
}

func TestLostSession(t *testing.T) {
	parser := newParser(record.RunStart{SessionID: threadID, Resumed: true})
	parser.Write(record.Stderr, []byte("Error: thread/resume: thread/resume failed: no rollout found for thread id "+threadID+" (code -32600)\n"))
	parser.Close(new(1), false)
	if parser.Turn.Result.Error.Code != record.CodeSessionLost {
		t.Errorf("expected the code %s, actual %+v", record.CodeSessionLost, parser.Turn.Result.Error)
	}
}
