package policy

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"convoy/lib/record"
)

// The results are excerpts of testdata/recordings, with # in each value that differs between calls.
func TestRecordedMetadataHidesNoLoop(t *testing.T) {
	for recording, result := range map[string]string{
		"claude-code/bash-background": `"Command running in background with ID: b3p73h5r#. Output is being written to: /tmp/tasks/b3p73h5r#.output."`,
		"claude-code/subagent": `"Two lines.\nagentId: a4bc63584ecb1263# (use SendMessage with to: 'a4bc63584ecb1263#', summary: ` +
			`'<5-10 word recap>' to continue this agent)\n<usage>subagent_tokens: 70#\ntool_uses: 1\nduration_ms: 5#</usage>"`,
		"claude-code/tool-big-output": `"<persisted-output>\nOutput too large (1.2MB). Full output saved to: /home/dev/tool-results/byiyep6t#.txt"`,
		"opencode/serve-big-output":   `"Full output saved to: /home/dev/.local/share/opencode/tool-output/tool_2e2114209001Wg5KRed34vLCs#\n"`,
		"opencode/serve-subagent":     `"<task id=\"ses_d1df0e661ffecgTg8wdj9RP8h#\" state=\"completed\">"`,
		"acp":                         `"Signal: (none)\nProcess Group PGID: 1558#"`,
		"cursor/tools":                `{"exitCode":1,"stdout":"","executionTime":6#}`,
	} {
		const maxRepeats = 3
		detector := NewLoopDetector(maxRepeats)
		var failure *record.Failure
		for i := range maxRepeats {
			event := record.Event{Head: record.Head{Kind: record.KindToolInput}, ToolCallID: fmt.Sprint(i)}
			_, _ = detector.ObserveEvent(&event, time.Now)
			event.Kind = record.KindToolOutput
			event.OutputJSON = strings.ReplaceAll(result, "#", fmt.Sprint(i))
			_, failure = detector.ObserveEvent(&event, time.Now)
		}
		if failure == nil {
			t.Errorf("%s: expected a loop after %d calls, actual: none", recording, maxRepeats)
		}
	}
}
