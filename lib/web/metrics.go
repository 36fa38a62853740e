package web

// This file serves metrics in Prometheus's text format.

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/store"
)

// metricSamples are the values of one metric, by their formatted labels. The key "" means no labels.
type metricSamples map[string]float64

var labelValueEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func formatLabel(name, value string) string {
	return name + `="` + labelValueEscaper.Replace(value) + `"`
}

// getMetrics computes every metric from the database. The counters include the runs of deleted threads.
func (s *Server) getMetrics(w http.ResponseWriter, r *http.Request) error {
	health, err := s.db.GetHealth(r.Context())
	if err != nil {
		return err
	}
	workers, err := s.db.ListWorkers(r.Context())
	if err != nil {
		return err
	}
	usageRows, err := s.db.ListUsage(r.Context(), 0)
	if err != nil {
		return err
	}

	threadCounts := metricSamples{
		formatLabel("state", record.StatePending): float64(health.Pending),
		formatLabel("state", "running"):           float64(health.Running),
		formatLabel("state", record.StateWaiting): float64(health.Waiting),
		formatLabel("state", record.StateDead):    float64(health.Dead),
	}
	workerCounts := metricSamples{
		formatLabel("state", store.WorkerOnline):   0,
		formatLabel("state", store.WorkerStopping): 0,
		formatLabel("state", store.WorkerOffline):  0,
	}
	slotCounts := metricSamples{}
	for _, worker := range workers {
		workerCounts[formatLabel("state", worker.State)]++
		if worker.AcceptsQueue(worker.Queue) {
			slotCounts[formatLabel("queue", worker.Queue)] += float64(worker.Jobs)
		}
	}
	runCounts := metricSamples{}
	tokenCounts := metricSamples{}
	costs := metricSamples{}
	for _, row := range usageRows {
		runtimeLabel := formatLabel("runtime", row.Runtime)
		runCounts[runtimeLabel] += float64(row.Runs)
		tokenCounts[runtimeLabel+","+formatLabel("type", "input")] += float64(row.Usage.InputTokens)
		tokenCounts[runtimeLabel+","+formatLabel("type", "output")] += float64(row.Usage.OutputTokens)
		costs[runtimeLabel] += row.Usage.CostUSD
	}

	var out bytes.Buffer
	writeMetric(&out, "threads", "gauge", "Threads that are not idle.", threadCounts)
	writeMetric(&out, "approvals", "gauge", "Requests that wait for a user's answer.", metricSamples{"": float64(health.Approvals)})
	writeMetric(&out, "problems", "gauge", "Problems that need a user's action.", metricSamples{"": float64(len(health.Problems))})
	writeMetric(&out, "workers", "gauge", "Registered workers.", workerCounts)
	writeMetric(&out, "worker_slots", "gauge", "Threads that the online workers can run at once.", slotCounts)
	writeMetric(&out, "runs_total", "counter", "Runs that were ordered.", runCounts)
	writeMetric(&out, "tokens_total", "counter", "Tokens that runs used.", tokenCounts)
	writeMetric(&out, "cost_usd_total", "counter", "The cost of runs in USD, if the runtime reports it.", costs)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, err = out.WriteTo(w)
	return err
}

// writeMetric writes the metric "convoy_"+name, with its samples sorted by their labels.
func writeMetric(out *bytes.Buffer, name, metricType, help string, samples metricSamples) {
	name = "convoy_" + name
	fmt.Fprintf(out, "# HELP %s %s\n", name, help)
	fmt.Fprintf(out, "# TYPE %s %s\n", name, metricType)
	for _, labels := range slices.Sorted(maps.Keys(samples)) {
		series := name
		if labels != "" {
			series += "{" + labels + "}"
		}
		fmt.Fprintf(out, "%s %v\n", series, samples[labels])
	}
}
