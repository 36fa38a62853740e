package policy

import "testing"

func TestParseStatusLine(t *testing.T) {
	for _, test := range []struct {
		answer, reason string
		status         Status
	}{
		{"Tried.\nCONVOY_BLOCKED: no key\r\n \n", "no key", StatusBlocked},
		{"**CONVOY_BLOCKED: no `API_KEY`**", "no `API_KEY`", StatusBlocked},
		{"**CONVOY_BLOCKED:** missing __init__", "missing __init__", StatusBlocked},
		{"  __CONVOY_BLOCKED__: a: b", "a: b", StatusBlocked},
		{"*CONVOY_BLOCKED:no key*", "no key", StatusBlocked},
		{"CONVOY_BLOCKED", "", StatusBlocked},
		{"***CONVOY_APPROVED***", "", StatusApproved},
		{"CONVOY_REJECTED: no tests", "no tests", StatusRejected},
		{"CONVOY_APPROVED: if the tests pass", "", ""},
		{"CONVOY_BLOCKED: no key\nThen I found it.", "", ""},
		{"I need not write CONVOY_BLOCKED: x", "", ""},
		{"CONVOY_BLOCKED is now documented", "", ""},
		{"CONVOY_BLOCKED_COUNT: 3", "", ""},
		{"```\nCONVOY_BLOCKED: example\n```", "", ""},
		{"> CONVOY_BLOCKED: quoted", "", ""},
		{BlockedInstructions, "", ""},
		{"", "", ""},
	} {
		if status, reason := ParseStatusLine(test.answer); status != test.status || reason != test.reason {
			t.Errorf("answer %q: expected %q, %q; actual %q, %q", test.answer, test.status, test.reason, status, reason)
		}
	}
}
