package cmd_test

// This file starts and signals worker processes. It signals only processes that the test started, and their
// descendants.

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"convoy/lib/testutil"
)

// A pipeline is a sequence of commands connected by pipes, in its own process group.
type pipeline struct {
	stages []*exec.Cmd
	done   chan struct{} // closed when the stages and their supervisors, which share stderr, have exited
	stderr bytes.Buffer  // safe to read only after done is closed
}

func (env *testEnvironment) launchStages(commands [][]string) (*pipeline, error) {
	stderrReader, stderr, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	p := &pipeline{done: make(chan struct{})}
	var goroutines sync.WaitGroup
	goroutines.Go(func() {
		_, _ = io.Copy(&p.stderr, stderrReader)
		_ = stderrReader.Close()
	})
	var in io.Reader
	for i, args := range commands {
		cmd := env.newCommand(args...)
		cmd.Stdin = in
		cmd.Stderr = stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if i > 0 {
			cmd.SysProcAttr.Pgid = p.stages[0].Process.Pid
		}
		if i < len(commands)-1 {
			r, w, err := os.Pipe()
			if err != nil {
				return nil, err
			}
			defer r.Close()
			defer w.Close()
			cmd.Stdout = w
			in = r
		}
		if err := cmd.Start(); err != nil {
			return nil, err
		}
		p.stages = append(p.stages, cmd)
	}
	for _, cmd := range p.stages {
		goroutines.Go(func() { _ = cmd.Wait() })
	}
	go func() {
		goroutines.Wait()
		close(p.done)
	}()
	return p, nil
}

// startPipeline starts commands as a pipeline. The test's cleanup kills it, and fails if a stage crashed.
func (env *testEnvironment) startPipeline(commands ...[]string) *pipeline {
	p, err := env.launchStages(commands)
	env.requireNoError(err)
	env.t.Cleanup(func() {
		p.signalStages(syscall.SIGKILL)
		if !testutil.WaitUntil(p.hasExited) {
			env.t.Error("expected all processes of the pipeline to exit after SIGKILL, but some are running")
		} else if crashPattern.Match(p.stderr.Bytes()) {
			env.t.Errorf("a stage crashed:\n%s", &p.stderr)
		}
	})
	return p
}

func (p *pipeline) signalStages(s syscall.Signal) {
	for _, cmd := range p.stages {
		_ = cmd.Process.Signal(s) // it may have ended
	}
}

func (p *pipeline) hasExited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// A workerPool restarts each of its workers when it exits, as a service manager would.
type workerPool struct {
	*testEnvironment
	restartLoops sync.WaitGroup

	mu               sync.Mutex
	workers          []*pipeline
	startCount       int
	restartsDisabled bool
}

var crashPattern = regexp.MustCompile(`(?m)^(panic:|fatal error:|WARNING: DATA RACE)`)

func (env *testEnvironment) startWorkerPool(workerCount int, commands [][]string) *workerPool {
	pool := &workerPool{testEnvironment: env, workers: make([]*pipeline, workerCount)}
	startWorker := func(i int) (p *pipeline, err error) {
		pool.mu.Lock()
		defer pool.mu.Unlock()
		if !pool.restartsDisabled {
			p, err = env.launchStages(commands)
			pool.startCount++
		}
		pool.workers[i] = p
		return p, err
	}
	for i := range workerCount {
		pool.restartLoops.Go(func() {
			for {
				p, err := startWorker(i)
				if err != nil {
					env.t.Error(err)
				}
				if p == nil {
					return
				}
				<-p.done
				if crashPattern.Match(p.stderr.Bytes()) {
					env.t.Errorf("a worker crashed:\n%s", &p.stderr)
				} else if p.stderr.Len() > 0 {
					env.t.Logf("%.1000s", &p.stderr)
				}
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	env.t.Cleanup(func() {
		for _, p := range pool.disableRestarts() {
			p.signalStages(syscall.SIGKILL)
		}
		pool.restartLoops.Wait()
	})
	return pool
}

func (pool *workerPool) listWorkers() []*pipeline {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(pool.workers), func(p *pipeline) bool { return p == nil })
}

// disableRestarts stops the pool from starting workers, and returns the current ones.
func (pool *workerPool) disableRestarts() []*pipeline {
	pool.mu.Lock()
	pool.restartsDisabled = true
	pool.mu.Unlock()
	return pool.listWorkers()
}

// stopWorkers sends SIGTERM to each worker, and fails the test unless all their processes exit.
func (pool *workerPool) stopWorkers() {
	last := pool.disableRestarts()
	for _, p := range last {
		_ = p.stages[0].Process.Signal(syscall.SIGTERM)
	}
	for _, p := range last {
		if !testutil.WaitUntil(p.hasExited) {
			pool.t.Fatalf("expected the workers to exit after SIGTERM, still running: %v", pool.listProcesses(last...))
		}
	}
}

// findProcess returns a worker process with the given name, or nil. If there are several, choice selects one.
func (pool *workerPool) findProcess(name string, choice int) *os.Process {
	pids := pool.listProcesses(pool.listWorkers()...)[name]
	if len(pids) == 0 {
		return nil
	}
	pid := pids[choice%len(pids)]
	p, _ := os.FindProcess(pid) // the handle guards against pid reuse after the next check
	if !slices.Contains(pool.listProcesses(pool.listWorkers()...)[name], pid) {
		return nil
	}
	return p
}

// listProcesses returns the pids of the running stages of pipelines and of their descendants, by process name.
func (env *testEnvironment) listProcesses(pipelines ...*pipeline) map[string][]int {
	table, err := exec.Command("ps", "-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "args=").Output()
	env.requireNoError(err)
	names := map[int]string{}
	children := map[int][]int{}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 2 {
			pid, _ := strconv.Atoi(fields[0])
			parent, _ := strconv.Atoi(fields[1])
			names[pid] = filepath.Base(fields[2])
			children[parent] = append(children[parent], pid)
		}
	}
	var pids []int
	for _, p := range pipelines {
		for _, cmd := range p.stages {
			if slices.Contains(children[os.Getpid()], cmd.Process.Pid) && cmd.Process.Signal(syscall.Signal(0)) == nil {
				pids = append(pids, cmd.Process.Pid)
			}
		}
	}
	found := map[string][]int{}
	for i := 0; i < len(pids); i++ {
		found[names[pids[i]]] = append(found[names[pids[i]]], pids[i])
		pids = append(pids, children[pids[i]]...)
	}
	return found
}
