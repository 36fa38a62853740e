package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"convoy/lib/textutil"
)

// SuggestName returns a hint for an invalid name. It gives the most similar of validNames, and then all of them.
func SuggestName(name string, validNames []string) string {
	if len(validNames) == 0 {
		return "there are none"
	}
	name = strings.ToLower(textutil.TruncateUTF8(name, 100))
	computeDistance := func(candidate string) int {
		// Users often type only the part before a hyphen, such as claude for claude-code.
		prefix, _, _ := strings.Cut(candidate, "-")
		return min(levenshtein.ComputeDistance(name, candidate), levenshtein.ComputeDistance(name, prefix)+1)
	}
	nearest := slices.MinFunc(validNames, func(a, b string) int { return computeDistance(a) - computeDistance(b) })
	return fmt.Sprintf("the nearest is %s, and the valid names are: %s", nearest, strings.Join(validNames, ", "))
}
