package ls

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"convoy/lib/cli"
	"convoy/lib/cli/output"
	"convoy/lib/exitcode"
	"convoy/lib/policy"
	"convoy/lib/queue/mergestate"
	"convoy/lib/record"
	"convoy/lib/runtime"
	"convoy/lib/store"
	"convoy/lib/textutil"
	"convoy/lib/transcript"
)

// A listing is one value of convoy-ls's argument.
type listing struct {
	printItems            func(*command, context.Context) error
	states                []string // the values of --state; nil if that flag does not apply
	hasThreadFilters      bool     // -t, -n and --since apply
	needsNoDatabase       bool
	needsExistingDatabase bool // a missing database is an error, and is not created
}

// threadOutcomes are also accepted by --state, because the table shows them as the states of idle threads.
var threadOutcomes = []string{record.Succeeded, record.Failed, record.Cancelled}

// mergeStates are the values of --state that select threads by their branch.
var mergeStates = []string{store.Merged, store.Unmerged}

// listings maps each name to its listing. The singular of a name is accepted too.
var listings = map[string]listing{
	"threads":   {printItems: (*command).printThreads, states: slices.Concat(record.ThreadStates, threadOutcomes, mergeStates), hasThreadFilters: true},
	"messages":  {printItems: (*command).printMessages, states: record.MessageStates, hasThreadFilters: true},
	"runs":      {printItems: (*command).printRuns, states: record.RunStates, hasThreadFilters: true},
	"approvals": {printItems: (*command).printApprovals, hasThreadFilters: true},
	"steps":     {printItems: (*command).printSteps, states: record.StepStates, hasThreadFilters: true},
	"workers":   {printItems: (*command).printWorkers, states: []string{store.WorkerOnline, store.WorkerStopping, store.WorkerOffline}},
	"schedules": {printItems: (*command).printSchedules},
	"runtimes":  {printItems: (*command).printRuntimes, needsNoDatabase: true},
	// A mistyped --db would otherwise create an empty database, and report it as healthy.
	"health": {printItems: (*command).printHealth, needsExistingDatabase: true},
}

func (c *command) printThreads(ctx context.Context) error {
	threads, err := mergestate.SearchThreads(ctx, c.db, c.filter, c.Search)
	if err != nil {
		return err
	}
	c.reportIfEmpty(len(threads), "no threads; convoy-send queues a message")
	if err := output.PrintThreads(c.Format, threads); err != nil {
		return err
	}
	if len(threads) > 1 && c.IsHumanReadable() {
		totals := fmt.Sprintf("%d threads: %s", len(threads), output.FormatTotals(threads))
		width := cmp.Or(cli.GetTerminalWidth(os.Stdout), cli.DefaultTerminalWidth)
		_, err = fmt.Printf("\n%s\n", strings.Join(cli.WrapText(totals, width), "\n"))
	}
	return err
}

func (c *command) printMessages(ctx context.Context) error {
	messages, err := c.db.ListMessages(ctx, c.filter)
	if err != nil {
		return err
	}
	c.reportIfEmpty(len(messages), "no messages")
	return output.PrintList(c.Format, messages, "THREAD MESSAGE STATE AGE PROMPT", func(message *store.Message) []string {
		return []string{message.Thread, message.Message, message.State, output.FormatAge(message.At), message.Prompt}
	})
}

func (c *command) printRuns(ctx context.Context) error {
	runs, err := c.db.ListRuns(ctx, c.filter)
	if err != nil {
		return err
	}
	c.reportIfEmpty(len(runs), "no runs")
	return output.PrintList(c.Format, runs, "THREAD RUN STATE RUNTIME PID QUIET TIME TOKENS COST BILLING ERROR", formatRunRow,
		"BILLING", "TOKENS", "COST", "TIME", "QUIET", "PID", "RUNTIME")
}

func formatRunRow(run *store.Run) []string {
	var pid, timeSinceOutput, errorMessage string
	if run.State != record.RunExited {
		pid = output.FormatNumber(run.PID)
		timeSinceOutput = output.FormatAge(run.LastOutputAt)
	}
	if run.Error != nil {
		errorMessage = run.Error.Message
	}
	runtimeName := run.Runtime
	if policy.IsCheck(run.GetPhase()) {
		runtimeName = "(" + string(run.GetPhase()) + ")"
	}
	return []string{
		run.Thread,
		run.Run,
		cmp.Or(run.Outcome, run.State),
		runtimeName,
		pid,
		timeSinceOutput,
		transcript.FormatDuration(record.DurationFromMs(run.DurationMs)),
		transcript.FormatTokens(run.Usage.TotalTokens()),
		transcript.FormatUsageCost(run.Usage),
		run.Billing,
		errorMessage,
	}
}

func (c *command) printApprovals(ctx context.Context) error {
	approvals, err := c.db.ListApprovals(ctx, c.filter)
	if err != nil {
		return err
	}
	c.reportIfEmpty(len(approvals), "nothing is waiting for an answer")
	return output.PrintList(c.Format, approvals, "ID THREAD AGE TYPE REQUEST", func(approval *store.Approval) []string {
		return []string{approval.ApprovalID, approval.Thread, output.FormatAge(approval.At), approval.Type, approval.DescribeRequest()}
	})
}

func (c *command) printSteps(ctx context.Context) error {
	steps, err := c.db.ListSteps(ctx, c.filter)
	if err != nil {
		return err
	}
	c.reportIfEmpty(len(steps), "no steps")
	return output.PrintList(c.Format, steps, "THREAD STEP STATE BEGAN TOOK WHY", formatStepRow)
}

func formatStepRow(step *store.Step) []string {
	duration := ""
	if step.State != record.StepRunning && step.State != record.StepWaiting {
		duration = transcript.FormatDuration(record.DurationFromMs(step.DurationMs))
	}
	reason := step.ErrorText + transcript.DescribeWait(&step.Step)
	return []string{step.Thread, step.Path(), step.State, output.FormatAge(step.At), duration, reason}
}

func (c *command) printWorkers(ctx context.Context) error {
	workers, err := c.db.ListWorkers(ctx)
	if err != nil {
		return err
	}
	if c.filter.State != "" {
		workers = slices.DeleteFunc(workers, func(worker *store.WorkerStatus) bool { return worker.State != c.filter.State })
	}
	c.reportIfEmpty(len(workers), "no workers; convoy-work starts one")
	return output.PrintList(c.Format, workers, "WORKER STATE HOST PID QUEUE RUNNING TOKENS COST AGE", formatWorkerRow,
		"TOKENS", "AGE", "QUEUE", "HOST")
}

func formatWorkerRow(worker *store.WorkerStatus) []string {
	return []string{
		worker.Worker,
		worker.State,
		worker.Host,
		output.FormatNumber(worker.PID),
		worker.Queue,
		fmt.Sprintf("%d of %d", worker.Running, worker.Jobs),
		transcript.FormatTokens(worker.Tokens),
		transcript.FormatCost(worker.CostUSD),
		output.FormatAge(worker.CreatedAt),
	}
}

func (c *command) printSchedules(ctx context.Context) error {
	schedules, err := c.db.ListSchedules(ctx)
	if err != nil {
		return err
	}
	c.reportIfEmpty(len(schedules), "no schedules; convoy-schedule adds one")
	return output.PrintSchedules(c.Format, schedules)
}

func (c *command) printRuntimes(context.Context) error {
	cfg, err := c.Load()
	if err != nil {
		return err
	}
	return output.PrintList(c.Format, runtime.Probe(cfg.Runtimes), "RUNTIME VERSION EXECUTABLE ABILITIES", formatRuntimeRow)
}

func formatRuntimeRow(info runtime.Info) []string {
	if info.Why != "" {
		return []string{info.Runtime, "", "", "cannot run: " + info.Why}
	}
	isSupported := map[string]bool{
		"approvals": info.Ask,
		"cost":      info.Cost,
		"files":     info.Files,
		"questions": info.Question,
		"resume":    info.Resume,
		"sandbox":   info.Sandbox,
		"scripts":   info.Script,
		"steer":     info.Steer,
		"steps":     info.Steps,
	}
	var capabilities []string
	for name, supported := range isSupported {
		if supported {
			capabilities = append(capabilities, name)
		}
	}
	slices.Sort(capabilities)
	description := textutil.JoinNonEmpty("; modes ", strings.Join(capabilities, ", "), strings.Join(info.Modes, ", "))
	if info.SandboxWhy != "" {
		description += "; no sandbox: " + info.SandboxWhy
	}
	return []string{info.Runtime, info.Version, info.Executable, description}
}

// printHealth returns exitcode.Failed if the queue has a problem.
func (c *command) printHealth(ctx context.Context) error {
	health, err := c.db.GetHealth(ctx)
	if err != nil {
		return err
	}
	err = output.PrintList(c.Format, []store.Health{health}, "WORKERS RUNNING PENDING WAITING ASKING DEAD PROBLEMS", formatHealthRow)
	if err == nil && !health.OK {
		return exitcode.Failed
	}
	return err
}

func formatHealthRow(health store.Health) []string {
	var row []string
	for _, count := range []int{health.Workers, health.Running, health.Pending, health.Waiting, health.Approvals, health.Dead} {
		row = append(row, strconv.Itoa(count))
	}
	return append(row, cmp.Or(strings.Join(health.Problems, "; "), "none"))
}
