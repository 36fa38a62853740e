package cmd_test

// A fault test processes a queue while it signals the workers at random. It then compares the commands' listings
// with a journal that the agents wrote themselves. A variant modifies the result of newFaultInjector before it
// calls runFaultTest.

import (
	"database/sql"
	"flag"
	"math/rand/v2"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	_ "github.com/mattn/go-sqlite3"

	"convoy/lib/testutil"
)

var (
	faultSeed         = flag.Uint64("fault.seed", 1, "random seed for the messages and faults of a fault test")
	faultMessageCount = flag.Int("fault.messages", 300, "number of messages that a fault test sends")
	faultKillCount    = flag.Int("fault.kills", 15, "minimum number of faults that kill a process")
)

func TestFaults(t *testing.T) { newFaultInjector(t).runFaultTest() }

// A faultInjector holds the configuration and the state of one fault test.
type faultInjector struct {
	*testEnvironment

	// workerCommands is the pipeline of one worker. It is restarted when all its stages have exited, and SIGTERM to
	// the first stage must stop it.
	workerCommands [][]string
	workerCount    int
	lease          time.Duration
	faults         []fault // injected in shuffled rounds, so that each is used equally often
	checkIntegrity func()  // checks the database's own files

	messageCount, killCount int
	sendFlags               []string   // added to convoy-send
	rand                    *rand.Rand // used only on the test's goroutine, which injects the faults
	pendingRecoveries       sync.WaitGroup

	pool            *workerPool
	sent            []*plannedMessage
	injectionCounts map[string]int
}

// A fault is one kind of failure. Its inject function reports whether it found a target, and must undo the
// failure, either immediately or through scheduleRecovery.
type fault struct {
	name   string
	isKill bool // it counts towards -fault.kills
	inject func() bool
}

func newFaultInjector(t *testing.T) *faultInjector {
	injector := &faultInjector{
		testEnvironment: newTestEnvironment(t),
		workerCount:     3,
		lease:           2 * time.Second,
		messageCount:    *faultMessageCount,
		killCount:       *faultKillCount,
		rand:            rand.New(rand.NewPCG(*faultSeed, 0)),
		injectionCounts: map[string]int{},
	}
	if testutil.RaceEnabled {
		injector.messageCount /= 3
		injector.lease *= 3
	}
	injector.workerCommands = buildPipelineCommands("-f", "-j", "4", "--lease", injector.lease.String())
	injector.faults = injector.buildSignalFaults("convoy-claim", "convoy-spawn", "convoy-normalize", "convoy-append", "convoy-keeper")
	injector.checkIntegrity = injector.checkSQLite
	return injector
}

// buildPipelineCommands returns the four stages of a worker as separate commands.
func buildPipelineCommands(claimFlags ...string) [][]string {
	return [][]string{append([]string{"convoy-claim"}, claimFlags...), {"convoy-spawn"}, {"convoy-normalize"}, {"convoy-append"}}
}

// buildSignalFaults returns three faults for each process name: SIGKILL, SIGTERM, and SIGSTOP followed by SIGCONT.
func (injector *faultInjector) buildSignalFaults(names ...string) (faults []fault) {
	for _, name := range names {
		sendSignal := func(signal syscall.Signal) *os.Process {
			if p := injector.pool.findProcess(name, injector.rand.Int()); p != nil && p.Signal(signal) == nil {
				return p
			}
			return nil
		}
		faults = append(faults,
			fault{"KILL " + name, true, func() bool { return sendSignal(syscall.SIGKILL) != nil }},
			fault{"TERM " + name, false, func() bool { return sendSignal(syscall.SIGTERM) != nil }},
			fault{"STOP " + name, false, func() bool {
				p := sendSignal(syscall.SIGSTOP)
				if p != nil {
					injector.scheduleRecovery(injector.chooseOutageDuration(), func() { _ = p.Signal(syscall.SIGCONT) })
				}
				return p != nil
			}})
	}
	return faults
}

// chooseOutageDuration returns less than a fifth of the lease or, one time in five, more than the lease and its
// grace period.
func (injector *faultInjector) chooseOutageDuration() time.Duration {
	if injector.rand.IntN(5) == 0 {
		return injector.lease * 3 / 2
	}
	return time.Duration(injector.rand.Int64N(int64(injector.lease / 5)))
}

// scheduleRecovery calls restore after delay. runFaultTest waits for it before checking the results.
func (injector *faultInjector) scheduleRecovery(delay time.Duration, restore func()) {
	injector.pendingRecoveries.Go(func() {
		time.Sleep(delay)
		restore()
	})
}

func (injector *faultInjector) runFaultTest() {
	startTime := time.Now()
	injector.t.Logf("-fault.seed=%d", *faultSeed)
	journal := injector.newJournal()
	var schedule []fault
	for kills := 0; kills < injector.killCount; {
		for _, i := range injector.rand.Perm(len(injector.faults)) {
			schedule = append(schedule, injector.faults[i])
			if injector.faults[i].isKill {
				kills++
			}
		}
	}
	injector.runCommand("sh", "-ec", baseCheckFixture)
	plan := injector.planThreads()
	injector.pool = injector.startWorkerPool(injector.workerCount, injector.workerCommands)
	defer injector.pendingRecoveries.Wait()
	for i, f := range schedule {
		// Messages are sent at the rate at which they start, so that there is work in progress at every fault.
		injector.sendMessages(plan[len(plan)*i/len(schedule) : len(plan)*(i+1)/len(schedule)])
		for range 20 {
			journal.readNewEntries()
			if len(injector.sent)-len(journal.started) < 40+len(injector.sent)/50 {
				break
			}
			time.Sleep(injector.lease / 40)
		}
		time.Sleep(time.Duration(injector.rand.IntN(60)) * time.Millisecond)
		injector.waitUntil("a target for the fault "+f.name, f.inject)
		injector.injectionCounts[f.name]++
	}
	injector.pendingRecoveries.Wait()
	retriedCount := injector.drainQueue(journal)
	injector.pool.stopWorkers()
	injector.waitUntil("the agents' processes to be gone", journal.haveAgentsExited)
	runs := injector.assertInvariants(journal)
	injector.checkIntegrity()
	injector.t.Logf("%d messages in %d runs, %d threads dead from losses, %d workers started, %v; %d faults: %v",
		len(injector.sent), runs, retriedCount, injector.pool.startCount, time.Since(startTime).Round(time.Second/10), len(schedule), injector.injectionCounts)
}

func (injector *faultInjector) checkSQLite() {
	db, err := sql.Open("sqlite3", injector.getPath("convoy.db"))
	injector.requireNoError(err)
	defer db.Close()
	var result string
	injector.requireNoError(db.QueryRow(`PRAGMA integrity_check`).Scan(&result))
	if result != "ok" {
		injector.t.Errorf("integrity_check: expected ok, actual %s", result)
	}
}
