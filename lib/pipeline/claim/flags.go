package claim

import (
	"cmp"
	"os"

	"convoy/lib/config"
	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/store"
)

// Flags configure a worker that opens the database itself.
type Flags struct {
	Follow bool `short:"f" help:"Keep running when the queue is empty, and wait for more work."`
	config.WorkerFlags
	Host      string                `placeholder:"NAME" help:"Host on which convoy-spawn runs, if it is not this one."`
	StopAt    config.TimeExpression `placeholder:"TIME" help:"Start no new work after this time, such as 07:00. Until then, also wait for delayed work."`
	MaxQuota  float64               `placeholder:"PERCENT" help:"Start no runs of a runtime once this percentage of its usage limit is used."`
	MaxCost   config.Dollars        `placeholder:"USD" help:"Stop when this worker's runs have cost this much."`
	MaxTokens config.Count          `placeholder:"N" help:"Stop when this worker's runs have used this many tokens, such as 50M."`
}

// buildWorker validates the flags, and returns the worker that they describe. Its ID is empty.
func (f Flags) buildWorker(cfg *config.Config) (*store.Worker, error) {
	if err := f.ValidateRanges(); err != nil {
		return nil, err
	}
	isPercentage := f.MaxQuota >= 1 && f.MaxQuota <= 100 // This is false for NaN too.
	if f.MaxQuota != 0 && !isPercentage {
		return nil, exitcode.Usage.Errorf("invalid --max-quota value %v: must be a percentage from 1 to 100", f.MaxQuota)
	}
	worker := &store.Worker{
		Name:            f.ResolveWorkerName(supervise.GetHostName()),
		Queue:           cmp.Or(f.Queue, cfg.Profile.Queue, store.DefaultQueue),
		Jobs:            f.Jobs,
		Sandbox:         f.Sandbox,
		MaxQuota:        f.MaxQuota / 100,
		Lease:           store.DefaultLease,
		LockNamespaceID: supervise.GetLockNamespaceID(),
		PID:             os.Getpid(),
		Host:            cmp.Or(f.Host, supervise.GetHostName()),
	}
	if f.Lease != nil {
		worker.Lease = f.Lease.Duration
	}
	return worker, cmp.Or(
		store.ValidateName("worker", worker.Name),
		store.ValidateName("queue", worker.Queue),
		store.ValidateName("host", worker.Host),
	)
}
