package tool

import (
	"context"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // Containers often have no time zone database.
)

type timeInput struct {
	Timezone string `json:"timezone,omitempty" jsonschema:"an IANA zone such as America/Toronto; the worker's own if left out"`
}

type timeOutput struct {
	UTC   string `json:"utc"`
	Local string `json:"local"`
}

func getTime(_ context.Context, _ Call, in timeInput) (timeOutput, error) {
	zone := time.Local
	if name := strings.TrimSpace(in.Timezone); name != "" {
		var err error
		zone, err = time.LoadLocation(name)
		if err != nil {
			return timeOutput{}, fmt.Errorf("unknown time zone %q; use an IANA name such as America/Toronto", name)
		}
	}
	now := time.Now()
	return timeOutput{
		UTC:   now.UTC().Format(time.RFC3339),
		Local: now.In(zone).Format("Monday 2006-01-02 15:04:05 -07:00 MST"),
	}, nil
}
