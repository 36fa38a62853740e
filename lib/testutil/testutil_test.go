package testutil

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestValidateRecords(t *testing.T) {
	const validRecord = `{"kind":"raw","run":"r1","n":1,"stream":"stdout","data":"hi"}` + "\n"
	if err := validateRecords([]byte(validRecord)); err != nil {
		t.Errorf("expected no error for %s, actual %v", validRecord, err)
	}
	for line, expected := range map[string]string{
		`{"kind":"nonesuch"}`: `kind "nonesuch" is not described`,
		`{"kind":`:            "does not match schema/records.json",
		strings.Replace(validRecord, `"data"`, `"undescribed":1,"data"`, 1): "/undescribed",
	} {
		if err := validateRecords([]byte(validRecord + line)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: expected an error containing %q, actual %v", line, expected, err)
		}
	}
}

func TestWaitUntil(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for delay, expected := range map[time.Duration]bool{WaitTimeout / 2: true, 2 * WaitTimeout: false} {
			startTime := time.Now()
			if actual := WaitUntil(func() bool { return time.Since(startTime) >= delay }); actual != expected {
				t.Errorf("condition true after %v: expected %v, actual %v", delay, expected, actual)
			}
		}
	})
}
