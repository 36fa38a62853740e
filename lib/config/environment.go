package config

import (
	"os"

	"convoy/lib/exitcode"
)

// readEnvironmentOptions returns the options that CONVOY_* environment variables set. They are
// kept separate from flags because they are defaults: only a flag changes an existing thread.
func readEnvironmentOptions() (Options, error) {
	var options Options
	options.Runtime = os.Getenv("CONVOY_RUNTIME")
	options.Model = os.Getenv("CONVOY_MODEL")
	options.Mode = os.Getenv("CONVOY_MODE")
	options.Queue = os.Getenv("CONVOY_QUEUE")
	for name, field := range map[string]**Duration{
		"CONVOY_TIMEOUT":           &options.Timeout,
		"CONVOY_NO_OUTPUT_TIMEOUT": &options.NoOutputTimeout,
		"CONVOY_GRACE":             &options.Grace,
		"CONVOY_ASK_TIMEOUT":       &options.AskTimeout,
	} {
		text := os.Getenv(name)
		if text == "" {
			continue
		}
		duration := new(Duration)
		if err := duration.UnmarshalText([]byte(text)); err != nil {
			return options, exitcode.Usage.Errorf("%s: %w", name, err)
		}
		*field = duration
	}
	return options, nil
}
