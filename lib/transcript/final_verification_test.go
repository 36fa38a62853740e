package transcript

import (
	"strings"
	"testing"
)

func TestFinalAnswerAndResultAcrossPhases(t *testing.T) {
	const (
		turn = `{"kind":"run-start","thread":"t","run":"1","runtime":"agent"}
			{"kind":"run-end","thread":"t","run":"1","phase":"turn","unchecked":true,"outcome":"succeeded","text":"answer"}`
		fix          = `{"kind":"run-end","thread":"t","run":"5","phase":"fix","unchecked":true,"outcome":"succeeded","text":"fixed"}`
		checkStart   = `{"kind":"run-start","thread":"t","run":"2","phase":"check"}`
		checkPassed  = `{"kind":"run-end","thread":"t","run":"2","checking":true,"outcome":"succeeded","text":"output"}`
		checkFailed  = `{"kind":"run-end","thread":"t","run":"3","phase":"check","outcome":"failed","text":"output"}`
		checkChanged = `{"kind":"run-end","thread":"t","run":"2","phase":"check","outcome":"succeeded","unacceptedFiles":["Makefile"]}`
		basePassed   = `{"kind":"run-end","thread":"t","run":"4","phase":"base-check","outcome":"succeeded","unacceptedFiles":["Makefile"]}`
		baseFailed   = `{"kind":"run-end","thread":"t","run":"4","phase":"base-check","outcome":"failed","text":"output"}
			{"kind":"approval-request","thread":"t","run":"4","approvalId":"a","type":"changes","durable":true}`
		allowed = `{"kind":"approval-resolved","thread":"t","approvalId":"a","decision":"allow"}`
		denied  = `{"kind":"approval-resolved","thread":"t","approvalId":"a","decision":"deny"}`
	)
	for name, test := range map[string]struct {
		records   []string
		answer    string
		succeeded bool
	}{
		"check pending":      {[]string{turn}, "answer", false},
		"check running":      {[]string{turn, checkStart}, "answer", false},
		"check passed":       {[]string{turn, checkStart, checkPassed}, "answer", true},
		"check failed":       {[]string{turn, checkFailed}, "answer", false},
		"fixed":              {[]string{turn, checkFailed, fix, checkPassed}, "fixed", true},
		"check only":         {[]string{checkPassed}, "", false},
		"base-check pending": {[]string{turn, checkChanged}, "answer", false},
		"base-check passed":  {[]string{turn, checkChanged, basePassed}, "answer", true},
		"approval pending":   {[]string{turn, checkChanged, baseFailed}, "answer", false},
		"allowed":            {[]string{turn, checkChanged, baseFailed, allowed}, "answer", true},
		"denied":             {[]string{turn, checkChanged, baseFailed, denied}, "answer", false},
	} {
		var out strings.Builder
		renderer := NewFinalAnswerRenderer(&out, false, func(error) {})
		err := Render(strings.NewReader(strings.Join(test.records, "\n")), renderer, func(err error) { t.Error(err) })
		if out.String() != test.answer || (err == nil) != test.succeeded {
			t.Errorf("%s: expected answer %q and success %v, actual %q and error %v", name, test.answer, test.succeeded, &out, err)
		}
	}
}
