package testutil

import (
	"os"
	"os/exec"
	"testing"
)

// RequireBubblewrap skips the test where bubblewrap is unusable, or fails it if CONVOY_TEST_NO_SKIP is set.
func RequireBubblewrap(t testing.TB) {
	t.Helper()
	output, err := exec.Command("bwrap", "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc", "true").CombinedOutput()
	switch {
	case err == nil:
	case os.Getenv("CONVOY_TEST_NO_SKIP") == "":
		t.Skipf("bubblewrap is unusable: %v: %s", err, output)
	default:
		t.Fatalf("bubblewrap is unusable: %v: %s", err, output)
	}
}
