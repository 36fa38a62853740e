package worker

import (
	"errors"
	"syscall"
	"testing"

	"convoy/lib/exitcode"
	"convoy/lib/pipeline/claim"
)

func TestSelectError(t *testing.T) {
	crash := errors.New("crash")
	for name, test := range map[string]struct {
		results           stageResults
		shutdownRequested bool
		expected          error
	}{
		"all stages succeed": {},
		"a run fails": {
			results:  stageResults{appendErr: exitcode.Failed},
			expected: exitcode.Failed,
		},
		"a run is interrupted by the shutdown": {
			results:           stageResults{appendErr: exitcode.TempFail},
			shutdownRequested: true,
		},
		"spawn crashes and its runs fail": {
			results:  stageResults{claimErr: claim.ErrHangup, spawnErr: crash, appendErr: exitcode.Failed},
			expected: crash,
		},
		"append crashes and breaks every pipe": {
			results:  stageResults{claimErr: syscall.EPIPE, spawnErr: exitcode.BrokenPipe, normalizeErr: exitcode.BrokenPipe, appendErr: crash},
			expected: crash,
		},
		"claim fails": {
			results:  stageResults{claimErr: crash, appendErr: exitcode.IO},
			expected: crash,
		},
	} {
		if actual := test.results.selectError(test.shutdownRequested); !errors.Is(actual, test.expected) {
			t.Errorf("%s: expected %v, actual %v", name, test.expected, actual)
		}
	}
}
