package spawn

// This file confines the processes of a run that has the setting Sandbox: its agent, its setup and its checks.

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"convoy/lib/execution/sandbox"
	"convoy/lib/execution/supervise"
	"convoy/lib/execution/worktree"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/runtime"
	"convoy/lib/runtime/adapter"
	"convoy/lib/textutil"
)

// sandboxTailBytes is how much of a script's last output is searched for an error that the sandbox caused.
const sandboxTailBytes = 16 << 10

// A confinement is the state of a run's latest sandbox.
type confinement struct {
	layout     *sandbox.Layout // nil until a process has been confined
	outputTail string
}

// validateSandbox returns why the order cannot run in a sandbox, if it needs one and that is known in advance.
func (r *run) validateSandbox() error {
	if !r.Sandbox {
		return nil
	}
	if r.Worktree == "" && sandbox.ContainsPath(r.Cwd, sandbox.GetHomeDir()) {
		return exitcode.Usage.Errorf("--sandbox would make %s writable, which includes the home directory", r.Cwd).
			Hintf("run it in a project's directory")
	}
	_, err := sandbox.FindBubblewrap()
	return cmp.Or(r.Runtime.GetSandboxAccess(r.Order).Refusal, err)
}

// getSandboxAccess returns what the next process needs. A setup has no access to the agent's login.
func (r *run) getSandboxAccess() adapter.SandboxAccess {
	if r.tree != nil && r.tree.CurrentJob == worktree.JobSetup {
		return adapter.SandboxAccess{}
	}
	return r.Runtime.GetSandboxAccess(r.Order)
}

func (r *run) getSandboxCacheDir() string {
	if r.tree != nil {
		return sandbox.GetCacheDir(r.tree.CommonDir)
	}
	return sandbox.GetCacheDir(r.Cwd)
}

// listSecretMounts returns the mounts that hide the database and Convoy's configuration.
func (r *run) listSecretMounts() []sandbox.Mount {
	configPath, _ := filepath.Abs(r.stage.ConfigPath)
	mounts := append(sandbox.ListDatabaseMounts(r.stage.Database), sandbox.ListDatabaseMounts(r.DB)...)
	if r.stage.ConfigPath != "" {
		mounts = append(mounts, sandbox.Mount{Path: configPath, Access: sandbox.Hidden})
	}
	return mounts
}

// markWorktreeSandboxed must precede the checkout of r.tree, whose filters may come from a sandboxed run.
func (r *run) markWorktreeSandboxed() {
	if r.Sandbox {
		r.tree.EnableSandbox(r.listSecretMounts())
	}
}

// getInheritedEnvironment returns the variables that a process has before those of its runtime and its order.
func (r *run) getInheritedEnvironment() []string {
	if !r.Sandbox {
		return r.stage.inheritedEnv
	}
	env := sandbox.FilterEnvironment(r.stage.inheritedEnv, r.getSandboxAccess().Variables)
	return supervise.BuildEnvironment(env, nil, sandbox.BuildVariables(r.getSandboxCacheDir()))
}

// confineCommand returns a command that runs command in a new sandbox, or command itself if the run has none.
func (r *run) confineCommand(command supervise.Command) (supervise.Command, error) {
	if !r.Sandbox {
		return command, nil
	}
	mounts, err := r.listSandboxMounts(command)
	if err != nil {
		return supervise.Command{}, err
	}
	layout, err := sandbox.NewLayout(mounts)
	if err != nil {
		return supervise.Command{}, exitcode.Usage.Errorf("%w", err)
	}
	r.confinement = confinement{layout: layout}
	return layout.ConfineCommand(command)
}

// listSandboxMounts returns the mounts for command, in order of increasing precedence.
func (r *run) listSandboxMounts(command supervise.Command) (mounts []sandbox.Mount, err error) {
	var checkoutMounts, workMounts []sandbox.Mount
	if r.tree == nil {
		checkoutMounts = sandbox.ListCheckoutMounts(r.Cwd)
		workMounts = sandbox.NewMounts(sandbox.Writable, r.Cwd)
	} else {
		checkoutMounts = r.tree.ListCheckoutMounts()
		if workMounts, err = r.tree.ExportRepository(); err != nil {
			return nil, err
		}
	}
	if command.TempDirectory != "" { // attachments may arrive later, but the mount needs the directory now
		if err := os.MkdirAll(command.TempDirectory, 0o700); err != nil {
			return nil, err
		}
	}
	job := adapter.Job{Order: r.Order, Config: r.Runtime.Config}
	return slices.Concat(
		sandbox.ListHostMounts(job.Getenv("PATH"), append(sandbox.ListExecutableMounts(command.Path), checkoutMounts...)),
		sandbox.NewMounts(sandbox.Hidden, runtime.ListStateDirs(r.stage.Runtimes)...),
		sandbox.NewMounts(sandbox.Writable, r.getSandboxCacheDir()),
		sandbox.NewMounts(sandbox.ReadOnly, command.TempDirectory),
		r.getSandboxAccess().Mounts,
		workMounts,
		sandbox.NewUserMounts(r.SandboxRead, r.SandboxWrite),
		r.listSecretMounts(),
	), nil
}

// observeOutput records the output of a script, if it is confined.
func (c *confinement) observeOutput(data []byte) {
	if c.layout != nil {
		c.outputTail = textutil.TailUTF8(c.outputTail+string(data), sandboxTailBytes)
	}
}

// findHint returns the flag that would have prevented the failure of a confined script, or "".
func (c *confinement) findHint(exit *supervise.Exit) string {
	if c.layout == nil || exit == nil || exit.Reason != record.ReasonExit || exit.Status == nil || *exit.Status == 0 {
		return ""
	}
	return c.layout.FindHint(c.outputTail)
}

// reportSandbox adds the hint to the run-end, and warns of the commits and stashes that are not on the branch.
func (r *run) reportSandbox() {
	r.end.SandboxHint = r.confinement.findHint(r.agentExit)
	if r.tree == nil || len(r.tree.GetKeptRefs()) == 0 {
		return
	}
	r.emitRunStart()
	r.emitRecord(&record.Event{
		Head:    r.allocateHead(record.KindWarning),
		Code:    "sandbox-commits",
		Message: "commits or stashes that were made in the sandbox are not on the branch, and are kept as " + strings.Join(r.tree.GetKeptRefs(), ", "),
	})
}
