//go:build bench

// Package bench implements make bench. Each row measures Convoy and a baseline in the same run, and prints their
// ratio. A row fails only if a command fails. The tests are named TestRowNN so that ROWS can select them.
package bench

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"convoy/lib/testutil"
)

var tempDirectory string // shared by all rows

func TestMain(m *testing.M) {
	tempDirectory = must(os.MkdirTemp("", "convoy-bench"))
	defer os.RemoveAll(tempDirectory)
	fmt.Print("| # | Benchmark | Convoy | Baseline | Ratio | Target | |\n|---|---|---|---|---|---|---|\n")
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A benchEnvironment is a home directory with its own database.
type benchEnvironment struct {
	*testing.T
	dir string
	env []string
}

func newBenchEnvironment(t *testing.T) *benchEnvironment {
	dir := must(os.MkdirTemp(tempDirectory, ""))
	env := append(testutil.NewEnvironment(t, dir),
		"PATH="+testutil.BuildCommands(t)+":"+os.Getenv("PATH"),
		"XDG_RUNTIME_DIR="+dir,
		"CONVOY_CONFIG="+dir+"/config.toml")
	b := &benchEnvironment{T: t, dir: dir, env: env}
	b.writeFile("config.toml", fmt.Sprintf("[runtimes.chunks]\nextends = \"acp\"\ncommand = %q\n", buildChunkAgent()))
	return b
}

func (b *benchEnvironment) writeFile(name, text string) {
	if err := os.WriteFile(filepath.Join(b.dir, name), []byte(text), 0o600); err != nil {
		b.Fatal(err)
	}
}

func buildProgram(name, source string) string {
	path := filepath.Join(tempDirectory, name)
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, source).CombinedOutput(); err != nil {
		panic(string(out))
	}
	return path
}

var buildChunkAgent = sync.OnceValue(func() string { return buildProgram("agent", "./agent") })

var buildEmptyProgram = sync.OnceValue(func() string {
	source := filepath.Join(tempDirectory, "empty.go")
	_ = os.WriteFile(source, []byte("package main\nfunc main() {}\n"), 0o600)
	return buildProgram("empty", source)
})

// measureEmptyProgram returns T, the time to run an empty Go program.
func (b *benchEnvironment) measureEmptyProgram() time.Duration {
	return b.measureCommandMedian(200, buildEmptyProgram())
}

// checkInstalled reports whether program is installed. If it is not, it prints a table row that says so.
func (b *benchEnvironment) checkInstalled(program string) bool {
	_, err := exec.LookPath(program)
	if err != nil {
		fmt.Printf("| %s | %s is missing | | | | | |\n", b.getRowNumber(), filepath.Base(program))
	}
	return err == nil
}

func (b *benchEnvironment) newCommand(args ...string) *exec.Cmd {
	if strings.HasPrefix(args[0], "convoy") {
		args = append([]string{filepath.Join(testutil.BuildCommands(b), args[0])}, args[1:]...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = b.dir, b.env
	return cmd
}

// timeCommand runs args and returns the elapsed time. Exit statuses 1 and 3 are results, not failures.
func (b *benchEnvironment) timeCommand(args ...string) time.Duration {
	cmd := b.newCommand(args...)
	log := must(os.Create(filepath.Join(b.dir, "stderr")))
	defer log.Close()
	cmd.Stderr = log
	startTime := time.Now()
	err := cmd.Run()
	elapsed := time.Since(startTime)
	if status := cmd.ProcessState.ExitCode(); err != nil && status != 1 && status != 3 {
		b.Fatalf("%v: %v\n%s", args, err, must(os.ReadFile(log.Name())))
	}
	return elapsed
}

func (b *benchEnvironment) timeScript(script string) time.Duration {
	return b.timeCommand("sh", "-c", script)
}

// requireOutput fails the row unless script prints expected. It verifies that the measured work was done.
func (b *benchEnvironment) requireOutput(script string, expected any) {
	out, _ := b.newCommand("sh", "-c", script).Output()
	if strings.TrimSpace(string(out)) != fmt.Sprint(expected) {
		b.Fatalf("%s: expected %v, actual %q", script, expected, out)
	}
}

// startCommand runs args until stop is called or the row ends.
func (b *benchEnvironment) startCommand(args ...string) (cmd *exec.Cmd, out *bufio.Reader, stop func()) {
	cmd = b.newCommand(args...)
	r, w, _ := os.Pipe()
	cmd.Stdout = w
	if err := cmp.Or(cmd.Start(), w.Close()); err != nil {
		b.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		go io.Copy(io.Discard, r) //nolint:errcheck // it ends with the command
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	b.Cleanup(stop)
	return cmd, bufio.NewReaderSize(r, 1<<16), stop
}

// startWorker starts args, discards the output, and waits until one more worker is online.
func (b *benchEnvironment) startWorker(args ...string) (cmd *exec.Cmd, stop func()) {
	countOnlineWorkers := func() int {
		return strings.Count(string(must(b.newCommand("convoy-ls", "workers").Output())), "online")
	}
	before := countOnlineWorkers()
	cmd, out, stop := b.startCommand(args...)
	go io.Copy(io.Discard, out) //nolint:errcheck // it ends with the command
	b.waitUntil(func() bool { return countOnlineWorkers() > before })
	return cmd, stop
}

func (b *benchEnvironment) waitUntil(condition func() bool) {
	if !testutil.WaitUntil(condition) {
		b.Fatalf("timed out after %v waiting for a condition", testutil.WaitTimeout)
	}
}

// createFIFO creates a named pipe, and opens it for reading and writing.
func (b *benchEnvironment) createFIFO(name string) *os.File {
	path := filepath.Join(b.dir, name)
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		b.Fatal(err)
	}
	return must(os.OpenFile(path, os.O_RDWR, 0))
}

// enqueueScripts sends script count times, each time in a new thread.
func (b *benchEnvironment) enqueueScripts(count int, script, flags string) {
	b.timeScript(fmt.Sprintf(`seq %d | sed 's/.*/{"prompt":"%s"}/' | convoy-send --jsonl -r shell %s`, count, script, flags))
}

func computePercentile(times []time.Duration, p int) time.Duration {
	slices.Sort(times)
	return times[len(times)*p/100]
}

func measureMedian(n int, measure func() time.Duration) time.Duration {
	times := make([]time.Duration, n)
	for i := range times {
		times[i] = measure()
	}
	return computePercentile(times, 50)
}

// measureMedians alternates n calls of first and second, so that a change in load affects both, and returns their
// medians.
func measureMedians(n int, first, second func() time.Duration) (a, b time.Duration) {
	var secondDurations []time.Duration
	a = measureMedian(n, func() time.Duration {
		secondDurations = append(secondDurations, second())
		return first()
	})
	return a, computePercentile(secondDurations, 50)
}

func (b *benchEnvironment) measureCommandMedian(n int, args ...string) time.Duration {
	return measureMedian(n, b.newCommandTimer(args...))
}

func (b *benchEnvironment) newCommandTimer(args ...string) func() time.Duration {
	return func() time.Duration { return b.timeCommand(args...) }
}

func (b *benchEnvironment) getRowNumber() string {
	return strings.TrimLeft(strings.TrimPrefix(b.Name(), "TestRow"), "0")
}

func formatDuration(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
}

func (b *benchEnvironment) printRow(label, duration, baseline, ratio, target string, met bool) {
	verdict := map[bool]string{true: "met", false: "MISSED"}[met]
	if target == "" {
		verdict = ""
	}
	fmt.Printf("| %s | %s | %s | %s | %s | %s | %s |\n", b.getRowNumber(), label, duration, baseline, ratio, target, verdict)
}

// reportSpeedup prints a row whose target is baseline/duration >= factor.
func (b *benchEnvironment) reportSpeedup(label string, duration time.Duration, program string, baseline time.Duration, factor float64) {
	ratio := float64(baseline) / float64(duration)
	b.printRow(label, formatDuration(duration), program+" "+formatDuration(baseline), fmt.Sprintf("%.1fx as fast", ratio), fmt.Sprintf("%gx", factor), ratio >= factor)
}

// reportRatio prints a row whose target is duration/baseline <= factor. A factor of 0 means no target.
func (b *benchEnvironment) reportRatio(label string, duration time.Duration, baselineName string, baseline time.Duration, factor float64) {
	ratio := float64(duration) / float64(baseline)
	target := ""
	if factor > 0 {
		target = fmt.Sprint("≤ ", factor)
	}
	b.printRow(label, formatDuration(duration), baselineName+" "+formatDuration(baseline), fmt.Sprintf("%.1f times", ratio), target, ratio <= factor)
}

// reportLimit prints a row whose target is amount <= limit.
func (b *benchEnvironment) reportLimit(label string, amount float64, unit string, limit float64) {
	b.printRow(label, fmt.Sprintf("%.3g %s", amount, unit), "", "", fmt.Sprintf("≤ %g %s", limit, unit), amount <= limit)
}
