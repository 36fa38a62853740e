package runtime

import (
	"os"

	"convoy/lib/config"
	"convoy/lib/record"
)

// ListCompletions returns the values of flag, which is "runtime" or "mode", for shell completion.
func ListCompletions(flag string) []string {
	switch flag {
	case "mode":
		return []string{record.ModePlan, record.ModeAsk, record.ModeEdit, record.ModeAuto}
	case "runtime":
		cfg, err := config.Flags{Config: os.Getenv("CONVOY_CONFIG")}.Load()
		if err != nil {
			return ListNames(nil)
		}
		return ListNames(cfg.Runtimes)
	}
	return nil
}
