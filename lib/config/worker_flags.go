package config

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/textutil"
)

const (
	maxWorkerJobs  = 1000
	minWorkerLease = 100 * time.Millisecond

	// maxHostNameBytes is how much of the host name goes into a default worker name.
	maxHostNameBytes = 100
)

// QueueFlag selects a worker's queue. It is separate from WorkerFlags because it is the only one of
// them that convoy-serve has: there -j defaults to 0, which starts no worker, and ignores CONVOY_JOBS.
type QueueFlag struct {
	Queue string `env:"CONVOY_QUEUE" placeholder:"NAME" help:"Queue that the worker takes threads from (default: default)."`
}

// WorkerFlags are the flags that convoy-claim, convoy-work and convoy-connect share.
type WorkerFlags struct {
	Jobs int `short:"j" env:"CONVOY_JOBS" default:"1" placeholder:"N" help:"Number of threads to run concurrently (default: 1)."`
	QueueFlag
	Lease  *Duration `env:"CONVOY_LEASE" placeholder:"TIME" help:"How long this worker keeps a thread if it hangs, or cannot reach the database or server (default: 60s)."`
	Worker string    `env:"CONVOY_WORKER" placeholder:"NAME" help:"Name of this worker (default: its host name and PID)."`
	Force  bool      `help:"Register under that name even if a worker that is online has it."`

	Sandbox bool `help:"Confine every run of this worker: see convoy-sandbox(7)."`
}

// ResolveWorkerName returns the value of --worker, or else hostName followed by this process's PID.
func (f WorkerFlags) ResolveWorkerName(hostName string) string {
	defaultName := fmt.Sprintf("%s-%d", textutil.TruncateUTF8(hostName, maxHostNameBytes), os.Getpid())
	return cmp.Or(f.Worker, defaultName)
}

// ValidateRanges returns a usage error if -j or --lease is out of range.
func (f WorkerFlags) ValidateRanges() error {
	if f.Jobs < 1 || f.Jobs > maxWorkerJobs {
		return exitcode.Usage.Errorf("invalid -j value %d: must be from 1 to %d", f.Jobs, maxWorkerJobs)
	}
	if f.Lease != nil && f.Lease.Duration < minWorkerLease {
		return exitcode.Usage.Errorf("invalid --lease value %v: must be at least %v", f.Lease, minWorkerLease)
	}
	return nil
}
