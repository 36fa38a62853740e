//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"convoy/lib/testutil"
)

const inputSize = 30 << 20

func readRecordings(glob string) (text string) {
	for _, path := range must(filepath.Glob(filepath.Join(testutil.GetRepositoryRoot(), "testdata/recordings", glob))) {
		text += string(must(os.ReadFile(path)))
	}
	return text
}

func formatAssistantLine(text string) string {
	return `{"type":"assistant","message":{"id":"m","content":[{"type":"text","text":"` + text + `"}]}}` + "\n"
}

// compareWithJq times filter and jq on the file named "input", and reports the speedup.
func (b *benchEnvironment) compareWithJq(label, filter string, factor float64) {
	duration, baseline := measureMedians(3, b.newCommandTimer("sh", "-c", filter+" <input"), b.newCommandTimer("sh", "-c", "jq -c . <input"))
	b.reportSpeedup(label, duration, "`jq -c .`", baseline, factor)
}

func TestRow03(t *testing.T) {
	b := newBenchEnvironment(t)
	if !b.checkInstalled("jq") {
		return
	}
	for _, input := range [][3]string{
		{"claude-code", "its recordings", readRecordings("claude-code/[b-t]*.out.jsonl")},
		{"codex", "its recordings", readRecordings("codex/app-*.out.jsonl")},
		{"codex-exec", "its recordings", readRecordings("codex/exec-*.out.jsonl")},
		{"opencode", "its recordings", readRecordings("opencode/serve-[a-e]*.out.jsonl")},
		{"acp", "its recordings", readRecordings("acp/*.out.jsonl")},
		{"cursor", "constructed samples", readRecordings("cursor/*.jsonl")},
		{"claude-code", "tiny lines", formatAssistantLine("a")},
		{"claude-code", "10 MB lines", formatAssistantLine(strings.Repeat(`a line of code();\n`, 550_000))},
		{"claude-code", "non-ASCII text", formatAssistantLine(strings.Repeat("Ξεσκεπάζω 日本語 🙂 ", 20))},
	} {
		b.writeFile("input", strings.Repeat(input[2], inputSize/len(input[2])))
		b.compareWithJq(fmt.Sprintf("Normalize 30 MB of %s: %s", input[0], input[1]), "convoy-normalize -r "+input[0], 2)
	}
	text := readRecordings("claude-code/[b-t]*.out.jsonl")
	b.writeFile("input", strings.Repeat(text, inputSize/len(text)))
	measurePeakMemory := func(times int) float64 {
		out := must(b.newCommand("sh", "-c", fmt.Sprintf(`mkfifo in; convoy-normalize -r claude-code <in >/dev/null & exec 3>in; rm in
			for i in $(seq %d); do cat input >&3; done; awk '/VmHWM/ { print $2 }' /proc/$!/status`, times)).Output())
		var kilobytes float64
		_, _ = fmt.Sscan(string(out), &kilobytes) // it stays 0 without /proc
		return kilobytes / 1000
	}
	if small, large := measurePeakMemory(1), measurePeakMemory(10); small > 0 {
		b.printRow("Peak memory on 300 MB", fmt.Sprintf("%.0f MB", large), fmt.Sprintf("on 30 MB: %.0f MB", small),
			fmt.Sprintf("%.1f times", large/small), "constant", large < 1.5*small)
	}
}

// TestRow13 measures the throughput of the commands that store, read and render records.
func TestRow13(t *testing.T) {
	b := newBenchEnvironment(t)
	if !b.checkInstalled("jq") {
		return
	}
	text := readRecordings("claude-code/[b-t]*.out.jsonl")
	b.writeFile("bare", strings.Repeat(text, inputSize/len(text)))
	b.timeScript("convoy-normalize -r claude-code <bare >input")
	b.compareWithJq("`convoy-append` on that output", "rm -f convoy.db*; convoy-append -t t", 2)
	b.timeScript("convoy-tail t >input")
	b.compareWithJq("`convoy-tail` on its events", "convoy-tail t", 2)
	for _, flags := range []string{"--format text", "--format markdown", "--format messages", "--format ai-sdk", "--final"} {
		b.compareWithJq("`convoy-render "+flags+"` on them", "convoy-render "+flags, 2)
	}
	b.timeScript("convoy-dump >input")
	b.compareWithJq("`convoy-dump`", "convoy-dump", 2)
	b.compareWithJq("`convoy-dump --restore`", "rm -f copy*; convoy-dump --restore --db copy", 1)
}
