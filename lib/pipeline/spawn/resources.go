package spawn

// This file detects that the worker has run out of file descriptors, processes or memory.

import (
	"errors"
	"slices"
	"strings"
	"syscall"

	"convoy/lib/record"
)

// setupFailurePrefix begins the error of a --setup command that ran, whose output may contain any text.
const setupFailurePrefix = "--setup failed: "

var resourceErrnos = []syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN, syscall.ENOMEM}

// findResourceFailure returns the failure for err if its cause is one of resourceErrnos, and
// otherwise nil. It also compares the text, which is all that a supervisor or git reports.
func findResourceFailure(err error) *record.Failure {
	text := err.Error()
	isCause := func(errno syscall.Errno) bool {
		return errors.Is(err, errno) || strings.Contains(text, ": "+errno.Error())
	}
	isExhausted := slices.ContainsFunc(resourceErrnos, isCause) || strings.Contains(text, "cannot fork")
	if !isExhausted || strings.HasPrefix(text, setupFailurePrefix) {
		return nil
	}
	message := strings.ReplaceAll(text, "\n", "; ") + "; lower the worker's -j, or raise its limits (ulimit)"
	return &record.Failure{Class: record.ClassRuntime, Code: record.CodeResources, Message: message}
}
