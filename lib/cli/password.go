package cli

import (
	"os"
	"regexp"
	"strings"
	"unsafe"

	"convoy/lib/record"
)

// redactProcessArguments removes the password in --db from the command line that ps shows.
// The strings in os.Args point to the memory that the kernel reads for ps, so it overwrites
// that memory, after replacing the element of os.Args with a copy.
func redactProcessArguments() {
	for i, arg := range os.Args {
		url, hasFlagPrefix := strings.CutPrefix(arg, "--db=")
		followsFlag := i > 0 && os.Args[i-1] == "--db"
		if !hasFlagPrefix && !followsFlag {
			continue
		}
		redacted := record.RedactDatabaseName(url)
		if redacted == url {
			continue
		}
		os.Args[i] = strings.Clone(arg)
		argumentMemory := unsafe.Slice(unsafe.StringData(url), len(url))
		copy(argumentMemory, redacted+strings.Repeat(" ", len(url)))
	}
}

// redactPasswords removes from text the password of each PostgreSQL URL in os.Args. An error
// message can quote any argument, such as a URL that was passed to the wrong flag.
func redactPasswords(text string) string {
	urlRegexp := regexp.MustCompile(`(?i)postgres(ql)?://\S+`)
	for _, arg := range os.Args {
		for _, url := range urlRegexp.FindAllString(arg, -1) {
			text = strings.ReplaceAll(text, url, record.RedactDatabaseName(url))
		}
	}
	return text
}
