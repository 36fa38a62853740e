package cmd_test

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/testutil"
)

// TestFaultsOnPostgres adds server crashes and connection failures to the signal faults.
func TestFaultsOnPostgres(t *testing.T) {
	server := testutil.StartPostgres(t, "fsync = off") // writes survive a crash of the server process without fsync
	url := server.NewDatabase(t)
	proxy := testutil.NewProxy(t, url)
	injector := newFaultInjector(t)
	if f := flag.Lookup("fault.messages"); f.Value.String() == f.DefValue {
		injector.messageCount /= 2
		injector.killCount = 6
	}
	injector.variables = append(injector.variables, "CONVOY_DB="+url)
	proxyFlag := "--db=" + proxy.URL + "&connect_timeout=" + strconv.Itoa(int(injector.lease.Seconds()))
	injector.workerCommands[0] = append(injector.workerCommands[0], proxyFlag)
	injector.workerCommands[3] = append(injector.workerCommands[3], proxyFlag)
	injector.faults = append(injector.faults, fault{"crash the server", true, func() bool {
		injector.requireNoError(server.CrashAndRestart())
		return true
	}})
	for range 2 {
		injector.faults = append(injector.faults,
			fault{"close the connections", false, func() bool { return proxy.CloseConnections() > 0 }},
			fault{"lose replies to COMMIT", false, func() bool { return proxy.CommitRepliesToDrop.Add(8) > 0 }},
			fault{"block the connections", false, func() bool {
				injector.scheduleRecovery(injector.chooseOutageDuration(), proxy.BlockTraffic())
				return true
			}})
	}
	injector.checkIntegrity = func() {
		if proxy.DroppedCommitReplies.Load() == 0 {
			t.Error("expected at least one dropped reply to COMMIT, actual 0")
		}
		server.ExecSQL(t, url, `CREATE EXTENSION amcheck;
			SELECT bt_index_check(oid, TRUE) FROM pg_class WHERE relkind = 'i' AND relnamespace = 'public'::regnamespace`)
	}
	injector.runFaultTest()
}

// The hosts share no file locks, so only the lease prevents their agents from running concurrently.
func TestPartitionedWorkerStopsItsAgentBeforeTakeover(t *testing.T) {
	t.Parallel()
	url := testutil.Postgres.NewDatabase(t)
	proxy := testutil.NewProxy(t, url)
	local := newTestEnvironment(t)
	local.variables = append(local.variables, "CONVOY_DB="+url, "CONVOY_HOST=local")
	remoteEnv := append(slices.Clone(local.variables), "CONVOY_DB="+proxy.URL+"&connect_timeout=2", "CONVOY_HOST=remote")
	remote := &testEnvironment{t: t, home: local.home, variables: remoteEnv}
	const script = `if [ "$CONVOY_HOST" = remote ]; then trap '' TERM; echo $$ >pid; while :; do sleep 1; done; fi
		! ps -o stat= -p "$(cat pid)" | grep -v Z`
	queryRecords[store.Message](local, "convoy-send", "-t", "job", "-r", "shell", script)
	partitionedPool := remote.startWorkerPool(1, buildPipelineCommands("-f", "--lease", "3s", "--worker", "remote"))
	local.waitUntil("the first agent", func() bool {
		pid, _ := os.ReadFile(local.getPath("pid"))
		return len(pid) > 0
	})
	unblockTraffic := proxy.BlockTraffic()
	defer unblockTraffic()
	localPool := local.startWorkerPool(1, buildPipelineCommands("-f"))
	local.waitUntil("the other host to finish it", func() bool { return queryRecords[store.Thread](local, "convoy-ls")[0].IsFinished() })
	runs := queryRecords[store.Run](local, "convoy-ls", "runs")
	if last := runs[len(runs)-1]; last.Host != "local" || last.Outcome != record.Succeeded || !runs[0].Retracted {
		t.Errorf("expected a retracted first run and a successful last run on the local host, actual %s", record.Marshal(runs))
	}

	// The partitioned worker resumes when the network is restored.
	unblockTraffic()
	queryRecords[store.Message](local, "convoy-send", "-t", "after", "-r", "shell", "--host", "remote", "--wait", "true")
	partitionedPool.stopWorkers()
	localPool.stopWorkers()
}

func TestWorkerNeedsFewConnectionsAndShowsNoPassword(t *testing.T) {
	t.Parallel()
	server := testutil.GetSharedPostgres(t)
	url := server.NewDatabase(t)
	env := newTestEnvironment(t)
	_, err := env.tryCommand(strings.Repeat(`{"runtime":"shell","prompt":"exec sleep 600"}`+"\n", 20), "convoy-send", "--jsonl", "--db", url)
	env.requireNoError(err)
	worker := env.startWorkerPool(1, [][]string{{"convoy-work", "-f", "-j", "20", "--db", url}})
	env.waitUntil("all to run", func() bool {
		return len(queryRecords[store.Thread](env, "convoy-ls", "--state", "streaming", "--db", url)) == 20
	})
	env.waitUntil("three connections", func() bool {
		return server.ExecSQL(t, url, `SELECT COUNT(*) FROM pg_stat_activity WHERE usename = 'convoy' AND datname = current_database()`) == "3"
	})
	for name, pids := range env.listProcesses(worker.listWorkers()...) {
		ps := exec.Command("ps", "-ww", "-o", "args=", "-p", strconv.Itoa(pids[0]))
		if args, err := ps.Output(); err != nil || bytes.Contains(args, []byte(testutil.Password)) {
			t.Errorf("%s: expected arguments without the password, actual %q (error: %v)", name, args, err)
		}
	}
	worker.stopWorkers()
}
