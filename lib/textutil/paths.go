package textutil

import (
	"fmt"
	"strings"
)

// maxListedPaths is the number of paths that FormatPaths names.
const maxListedPaths = 20

// FormatPaths returns one line that names the first of paths, and counts the others.
func FormatPaths(paths []string) string {
	var names []string
	for _, path := range paths[:min(len(paths), maxListedPaths)] {
		names = append(names, FormatOneLine(path, 200))
	}
	if omittedCount := len(paths) - len(names); omittedCount > 0 {
		names = append(names, fmt.Sprintf("and %d more", omittedCount))
	}
	return strings.Join(names, ", ")
}
