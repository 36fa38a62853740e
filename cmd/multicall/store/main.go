// Command store is the multi-call executable for the commands that link SQLite but not net/http.
package main

import (
	"convoy/lib/cli"
	"convoy/lib/command/answer"
	appendcmd "convoy/lib/command/append"
	"convoy/lib/command/attach"
	"convoy/lib/command/await"
	"convoy/lib/command/cancel"
	"convoy/lib/command/claim"
	"convoy/lib/command/diff"
	"convoy/lib/command/dump"
	"convoy/lib/command/edit"
	"convoy/lib/command/leasereaper"
	"convoy/lib/command/ls"
	"convoy/lib/command/merge"
	"convoy/lib/command/note"
	"convoy/lib/command/pause"
	"convoy/lib/command/purge"
	"convoy/lib/command/report"
	"convoy/lib/command/resume"
	"convoy/lib/command/retry"
	"convoy/lib/command/run"
	"convoy/lib/command/schedule"
	"convoy/lib/command/send"
	"convoy/lib/command/step"
	"convoy/lib/command/tail"
	"convoy/lib/command/wait"
	"convoy/lib/command/work"
)

func main() {
	cli.Dispatch(map[string]func(){
		"convoy-answer":       answer.Main,
		"convoy-append":       appendcmd.Main,
		"convoy-attach":       attach.Main,
		"convoy-await":        await.Main,
		"convoy-cancel":       cancel.Main,
		"convoy-claim":        claim.Main,
		"convoy-diff":         diff.Main,
		"convoy-dump":         dump.Main,
		"convoy-edit":         edit.Main,
		"convoy-lease-reaper": leasereaper.Main,
		"convoy-ls":           ls.Main,
		"convoy-merge":        merge.Main,
		"convoy-note":         note.Main,
		"convoy-pause":        pause.Main,
		"convoy-purge":        purge.Main,
		"convoy-report":       report.Main,
		"convoy-resume":       resume.Main,
		"convoy-retry":        retry.Main,
		"convoy-run":          run.Main,
		"convoy-schedule":     schedule.Main,
		"convoy-send":         send.Main,
		"convoy-step":         step.Main,
		"convoy-tail":         tail.Main,
		"convoy-wait":         wait.Main,
		"convoy-work":         work.Main,
	})
}
