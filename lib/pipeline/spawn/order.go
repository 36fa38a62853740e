package spawn

// This file completes and validates an order before any process is started for it.

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"convoy/lib/execution/permission"
	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/record"
)

// The size of a terminal whose order gives none.
const (
	defaultCols = 120
	defaultRows = 30
)

// prepareOrder applies defaults to the order and fills in the run-start. It returns why the
// order cannot run, if it cannot. runtimeErr is the error from looking up its runtime, if any.
func (r *run) prepareOrder(runtimeErr error) error {
	var settingsErr error
	if runtimeErr == nil {
		r.start = r.Runtime.NewRunStart()
		r.Settings.Runtime = r.Runtime.ConfiguredName
		if policy.IsReview(r.GetPhase()) && len(r.Runtime.Capabilities.Modes) == 0 {
			r.Mode = ""
		}
		settingsErr = r.Runtime.ValidateSettings(r.Settings, r.Files)
		if settingsErr == nil && len(r.Runtime.Capabilities.Modes) > 0 {
			r.Mode = cmp.Or(r.Mode, record.ModeEdit)
		}
	}
	if r.PTY {
		r.Cols = cmp.Or(r.Cols, defaultCols)
		r.Rows = cmp.Or(r.Rows, defaultRows)
	}
	if cwd, err := filepath.Abs(r.Cwd); err == nil {
		r.Cwd = cwd
	}
	r.fillRunStart()
	if r.ExpiresAt != 0 && time.Now().After(r.ExpiresAt.Time()) {
		r.setEnd(record.RunEnd{Reason: record.ReasonLeaseLost})
		return errRunEnded
	}
	if r.Host != "" && r.Host != r.stage.host { // convoy-claim learns the actual host from the run-start
		return &record.Failure{
			Class:   record.ClassLost,
			Message: fmt.Sprintf("the thread belongs on %s, and this is %s", r.Host, r.stage.host),
		}
	}
	if runtimeErr == nil && settingsErr == nil {
		settingsErr = r.validateSandbox()
	}
	return cmp.Or(runtimeErr, settingsErr, permission.ValidateRules(r.Allow), record.ValidateRestoredEnv(r.Env), checkDirectory(r.Cwd))
}

func (r *run) fillRunStart() {
	r.start.Settings = r.Settings
	r.start.Prompt = r.Prompt
	r.start.Command = r.Command
	r.start.Host = r.stage.host
	r.start.Scope = r.Scope
	r.start.ExpectChanges = r.ExpectChanges
	r.start.PhaseFields = policy.NewPhaseFields(r.GetPhase())
	r.start.SessionID = r.SessionID
	r.start.Resumed = r.SessionID != "" || r.ForkFrom != ""
	r.start.UsageBase = r.UsageBase
	r.start.Handover = r.Summary != "" && !r.start.Script
}

func checkDirectory(dir string) error {
	if err := unix.Access(dir+"/", unix.X_OK); err != nil {
		return exitcode.Usage.Errorf("directory %s: %w", dir, err)
	}
	return nil
}
