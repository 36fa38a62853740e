package sandbox

// This file recognizes the failures that a sandbox has caused.

import (
	"os"
	"regexp"
	"strings"
	"sync"

	"convoy/lib/textutil"
)

var (
	absolutePathPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|[\s'"‘(=])(/[^\s'"’:,)]+)`) })
	accessErrorPattern  = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)no such file|not found|cannot (open|find|create)|can't (open|cd)|not exist|permission denied|ENOENT|EACCES`)
	})
)

// FindHint returns the flag that would have prevented an error in output, or "" if the sandbox caused none.
func (l *Layout) FindHint(output string) string {
	for line := range strings.Lines(output) {
		if strings.Contains(strings.ToLower(line), "read-only file system") || strings.Contains(line, "EROFS") {
			return "that path is read-only in the sandbox: --sandbox-write PATH makes it writable"
		}
		if !accessErrorPattern().MatchString(line) {
			continue
		}
		for _, match := range absolutePathPattern().FindAllStringSubmatch(line, -1) {
			path, _ := resolvePath(match[1])
			if _, err := os.Lstat(path); err == nil && !l.findMount(path).Access.showsHost() {
				return "the sandbox hides " + textutil.FormatOneLine(match[1], 200) + ": --sandbox-read PATH or --sandbox-write PATH shows it"
			}
		}
	}
	return ""
}
