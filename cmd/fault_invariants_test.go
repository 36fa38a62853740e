package cmd_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"convoy/lib/record"
	"convoy/lib/store"
)

// A journal reads the file in which the agents log the start and end of each step.
type journal struct {
	*testEnvironment
	file       *os.File
	livenessFD int // the reading end of the agents' pipe
	partial    string
	entries    []journalEntry
	started    map[string]bool // by key
}

type journalEntry struct{ event, thread, step, run string }

func (injector *faultInjector) newJournal() *journal {
	injector.requireNoError(os.WriteFile(injector.getPath("agent"), []byte(faultAgentScript), 0o600))
	injector.requireNoError(os.Mkdir(injector.getPath("pids"), 0o700))
	injector.requireNoError(syscall.Mkfifo(injector.getPath("liveness"), 0o600))
	file, err := os.Create(injector.getPath("journal"))
	injector.requireNoError(err)
	livenessFD, err := syscall.Open(injector.getPath("liveness"), syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	injector.requireNoError(err)
	injector.t.Cleanup(func() { _ = errors.Join(file.Close(), syscall.Close(livenessFD)) })
	return &journal{testEnvironment: injector.testEnvironment, file: file, livenessFD: livenessFD, started: map[string]bool{}}
}

func (j *journal) readNewEntries() {
	data, err := io.ReadAll(j.file)
	j.requireNoError(err)
	lines := strings.Split(j.partial+string(data), "\n")
	j.partial = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		var e journalEntry
		_, err := fmt.Sscan(line, &e.event, &e.thread, &e.step, &e.run)
		j.requireNoError(err)
		j.entries = append(j.entries, e)
		key, _, _ := strings.Cut(e.step, "-")
		j.started[key] = true
	}
}

// haveAgentsExited reports whether every process has closed the liveness pipe.
func (j *journal) haveAgentsExited() bool {
	_, err := syscall.Read(j.livenessFD, make([]byte, 1))
	return err == nil
}

// drainQueue waits until all threads are finished. A thread that should succeed may be dead only after five
// consecutive lost runs. drainQueue retries such threads, and returns the number of retries.
func (injector *faultInjector) drainQueue(j *journal) (retryCount int) {
	mustFail := map[string]bool{}
	for _, m := range injector.sent {
		mustFail[m.Thread] = m.mustFail
	}
	for finished := false; !finished; {
		before := len(j.entries)
		injector.waitUntil("the queue to make progress", func() bool {
			finished = true
			for _, t := range queryRecords[store.Thread](injector.testEnvironment, "convoy-ls") {
				finished = finished && t.IsFinished()
				switch {
				case t.State != record.StateDead:
				case t.Error != nil && t.Error.Class == record.ClassLost && t.Losses == 5:
					queryRecords[store.Thread](injector.testEnvironment, "convoy-retry", t.Thread)
					retryCount++
					finished = false
				case !mustFail[t.Thread] || t.Why == "":
					injector.t.Fatalf("thread %s is unexpectedly dead, or dead without a reason: %s", t.Thread, record.Marshal(t))
				}
			}
			j.readNewEntries()
			return finished || len(j.entries) > before+injector.messageCount/20
		})
	}
	return retryCount
}

// assertInvariants compares the listings with the journal, and returns the number of runs.
func (injector *faultInjector) assertInvariants(j *journal) int {
	j.readNewEntries()
	stepIndex := map[string]int{} // orders the steps of a thread
	for _, m := range injector.sent {
		for _, step := range m.steps {
			stepIndex[step] = len(stepIndex)
		}
	}
	firstEntry := map[string]int{}         // by thread, an index into j.entries
	lastEntry := map[string]int{}          // by thread, an index into j.entries
	lastCompleteRun := map[string]string{} // by step
	for i, e := range j.entries {
		previousIndex, seen := lastEntry[e.thread]
		before := j.entries[previousIndex]
		switch {
		case e.event == "overlap", e.event == "end" && before.run != e.run:
			injector.t.Errorf("thread %s: expected one agent at a time, actual %v and %v", e.thread, before, e)
		case !seen:
			firstEntry[e.thread] = i
		case stepIndex[e.step] < stepIndex[before.step], stepIndex[e.step] > stepIndex[before.step] && before.event != "end":
			injector.t.Errorf("thread %s: expected each step to end before the next, actual %v followed by %v", e.thread, before, e)
		}
		lastEntry[e.thread] = i
		if e.event == "end" {
			lastCompleteRun[e.step] = e.run
		}
	}
	messages := map[string]store.Message{}
	listed := queryRecords[store.Message](injector.testEnvironment, "convoy-ls", "messages")
	for _, m := range listed {
		messages[m.Key] = m
	}
	if len(listed) != len(injector.sent) {
		injector.t.Errorf("expected the %d acknowledged messages in the listing, actual %d", len(injector.sent), len(listed))
	}
	expectedSuccesses := 0
	for _, m := range injector.sent {
		actual := messages[m.Key]
		expectedState := record.StateCompleted
		completeSteps := m.steps
		if m.mustFail {
			expectedState = record.StateFailed
			completeSteps = completeSteps[:len(completeSteps)-1]
		}
		expectedSuccesses += len(completeSteps)
		hasIncompleteStep := slices.ContainsFunc(completeSteps, func(step string) bool { return lastCompleteRun[step] == "" })
		if actual.State != expectedState || !j.started[m.Key] || hasIncompleteStep {
			injector.t.Errorf("message %s of %s: expected state %s with complete steps, actual %q (started: %v, incomplete step: %v)",
				m.Key, m.Thread, expectedState, actual.State, j.started[m.Key], hasIncompleteStep)
		} else if run := lastCompleteRun[m.steps[len(m.steps)-1]]; !m.mustFail && actual.Run != run {
			injector.t.Errorf("message %s was completed by run %s, but the last to reach its end was %s", m.Key, actual.Run, run)
		}
		for _, needed := range m.Needs {
			if firstEntry[m.Thread] < lastEntry[needed] {
				injector.t.Errorf("thread %s started before %s had succeeded", m.Thread, needed)
			}
		}
	}
	runs := queryRecords[store.Run](injector.testEnvironment, "convoy-ls", "runs")
	actualSuccesses := 0
	for _, r := range runs {
		if r.Outcome == record.Succeeded {
			actualSuccesses++
		}
		if r.State != record.RunExited || r.Outcome == "" || r.Retracted && r.Outcome == record.Succeeded {
			injector.t.Errorf("expected an exited run with an outcome, not both retracted and succeeded, actual %s", record.Marshal(r))
		}
	}
	if actualSuccesses != expectedSuccesses {
		injector.t.Errorf("expected %d successful runs, actual %d", expectedSuccesses, actualSuccesses)
	}
	return len(runs)
}
