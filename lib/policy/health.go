package policy

// This file writes the problems that convoy-ls health reports.

import (
	"fmt"
	"maps"
	"slices"
)

// HealthFacts count the work that makes no progress without a user.
type HealthFacts struct {
	Unserved      []UnservedWork
	RuntimeWaits  map[string]int // threads whose runtime cannot run, by queue
	ExpiredLeases int
	StuckThreads  int // threads that need a cancelled or deleted thread
	DeadThreads   int
	MissingAgents map[string]string // by schedule, the agent that it needs and that is not deployed
}

// UnservedWork counts the threads or schedules that are due and that no online worker accepts.
type UnservedWork struct {
	IsSchedule bool
	Queue      string
	Host       string // the only host that may run them, or ""
	Count      int
}

// ListProblems returns one line for each problem in facts, sorted. A healthy queue has none.
func ListProblems(facts HealthFacts) []string {
	counts := map[string]int{
		"leases that have run out":                     facts.ExpiredLeases,
		"threads that need a cancelled or deleted one": facts.StuckThreads,
		"dead threads":                                 facts.DeadThreads,
	}
	for queue, count := range facts.RuntimeWaits {
		counts["threads whose runtime cannot run, in queue "+queue] = count
	}
	for _, work := range facts.Unserved {
		description := "pending threads with no worker"
		if work.IsSchedule {
			description = "due schedules with no worker"
		}
		if work.Host != "" {
			description += " on " + work.Host
		}
		counts[description+", in queue "+work.Queue] += work.Count
	}
	var problems []string
	for _, description := range slices.Sorted(maps.Keys(counts)) {
		if counts[description] > 0 {
			problems = append(problems, fmt.Sprintf("%s: %d", description, counts[description]))
		}
	}
	for _, schedule := range slices.Sorted(maps.Keys(facts.MissingAgents)) {
		problems = append(problems, fmt.Sprintf("schedule %s cannot fire: agent %s is not deployed", schedule, facts.MissingAgents[schedule]))
	}
	return problems
}
