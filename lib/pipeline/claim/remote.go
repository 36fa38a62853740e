package claim

// A remote worker gets a new Claimer for each connection. Its registration, leases and controls
// are in the database, and each of its requests lists the orders that it has received.

import (
	"cmp"
	"context"

	"convoy/lib/config"
	"convoy/lib/record"
	"convoy/lib/store"
)

// maxRemoteLeaseMs keeps the lease that a remote worker requests from overflowing a time.Duration.
const maxRemoteLeaseMs = 1 << 40

// NewRemote returns the Claimer of a remote worker, which need not be registered yet.
// It writes the default values of omitted fields back to session.
func NewRemote(db *store.DB, cfg *config.Config, workerID string, session *record.RemoteSession) (*Claimer, error) {
	session.Host = cmp.Or(session.Host, "remote")
	session.Jobs = cmp.Or(session.Jobs, 1)
	flags := Flags{
		Follow: true,
		Jobs:   session.Jobs,
		Queue:  cmp.Or(session.Queue, store.DefaultQueue),
		Worker: cmp.Or(session.Worker, session.Session),
		Host:   session.Host,
	}
	if session.LeaseMs != 0 {
		leaseMs := min(max(session.LeaseMs, 0), maxRemoteLeaseMs)
		flags.Lease = &config.Duration{Duration: record.DurationFromMs(leaseMs)}
	}
	worker, err := flags.buildWorker(cfg)
	if err != nil {
		return nil, err
	}
	worker.ID = workerID
	worker.PID = session.PID
	worker.LockNamespaceID = ""
	worker.Remote = true

	session.Worker = worker.Name
	session.Queue = worker.Queue
	session.LeaseMs = worker.Lease.Milliseconds()

	c := newClaimer(db, cfg, flags, worker)
	c.pipelineVerified = true // A remote pipeline has no filter that could buffer its records.
	return c, nil
}

// Resume restores the orders that the remote worker holds, and revokes those that it never received.
// The Run of the worker's previous Claimer must have returned.
func (c *Claimer) Resume(ctx context.Context, held []record.HeldOrder) error {
	for _, order := range held {
		c.threads[order.Scope] = &leaseState{ID: order.Scope, Thread: order.Thread, Run: order.Run}
	}
	return c.db.RevokeUndeliveredOrders(ctx, c.Worker, held)
}

// filterPrintedControls returns the controls that have not been printed yet. The store returns
// a remote worker's controls on every poll, until the worker acknowledges them.
func (c *Claimer) filterPrintedControls(controls []record.Control) []record.Control {
	if !c.Worker.Remote {
		return controls
	}
	var unprinted []record.Control
	stored := make(map[int64]bool, len(controls))
	for _, control := range controls {
		stored[control.Seq] = true
		if !c.printedControls[control.Seq] {
			unprinted = append(unprinted, control)
		}
	}
	c.printedControls = stored
	return unprinted
}
