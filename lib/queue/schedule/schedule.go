// Package schedule converts a user's specification of what to send, and when, to a schedule for
// the store. All settings are resolved here, so firing a schedule needs no configuration file.
package schedule

import (
	"cmp"

	"convoy/lib/config"
	"convoy/lib/queue/enqueue"
	"convoy/lib/store"
)

// A Spec holds the timing and the settings of a schedule, from flags or from front matter.
type Spec struct {
	Cron     string `json:"cron" placeholder:"EXPR" help:"When: minute, hour, day, month and weekday, as in '30 6 * * mon-fri'; or @hourly, @daily or '@every 90m'."`
	Timezone string `json:"timezone" placeholder:"ZONE" help:"Time zone, such as Europe/Berlin (default: this machine's)."`
	config.Options
	File config.List `sep:"none" json:"file" placeholder:"PATH" help:"Attach an image or file, as it is now."`
	Host string      `json:"host" placeholder:"NAME" help:"Run only on this host."`
}

// New merges specs into a schedule. Later specs override earlier ones. It rejects any prompt or
// setting that convoy-send would reject.
func New(cfg *config.Config, name, prompt string, specs ...Spec) (*store.Schedule, error) {
	schedule := &store.Schedule{
		Schedule: name,
		Config:   store.ThreadConfig{IsNew: true, Env: map[string]string{}},
	}
	var requests []*enqueue.Request
	for _, spec := range specs {
		schedule.Cron = cmp.Or(spec.Cron, schedule.Cron)
		schedule.Timezone = cmp.Or(spec.Timezone, schedule.Timezone)
		requests = append(requests, &enqueue.Request{Prompt: prompt, Options: spec.Options, File: spec.File, Host: spec.Host})
	}
	draft, err := enqueue.BuildDraft(cfg, requests...)
	if err != nil {
		return nil, err
	}
	schedule.Prompt = draft.Prompt
	schedule.Files = draft.Files
	schedule.Host = draft.Host
	return schedule, draft.Configure(&schedule.Config)
}
