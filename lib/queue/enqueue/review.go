package enqueue

import (
	"fmt"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/runtime"
)

// resolveReviewer verifies that the --review runtime, if any, can review, and replaces an alias
// with the name under which its usage limits are stored.
func resolveReviewer(cfg *config.Config, settings *record.Settings) error {
	switch {
	case settings.Review == "" && settings.ReviewModel != "":
		return exitcode.Usage.Errorf("--review-model requires a reviewer").Hintf("add --review RUNTIME")
	case settings.Review == "":
		return nil
	case settings.Worktree == "":
		return exitcode.Usage.Errorf("--review requires a worktree").Hintf("add --worktree")
	}
	reviewer, err := runtime.Find(settings.Review, cfg.Runtimes)
	if err != nil {
		return fmt.Errorf("--review: %w", err)
	}
	if reviewer.Capabilities.Script {
		return exitcode.Usage.Errorf("--review: %s would run the prompt as a script", reviewer.ConfiguredName).
			Hintf("--check runs a script")
	}
	if settings.MaxCostUSD > 0 && !reviewer.Capabilities.Cost {
		return fmt.Errorf("--review: %w", newCostUnsupportedError(reviewer))
	}
	settings.Review = reviewer.ConfiguredName
	return nil
}
