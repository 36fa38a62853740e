package schedule

import (
	"errors"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"convoy/lib/textutil"
)

// parseYAMLMapping parses text as a mapping.
func parseYAMLMapping(text string) (map[string]yaml.Node, error) {
	if strings.ContainsFunc(text, isForbiddenControl) { // The library would silently drop some of these.
		return nil, errors.New("control characters are not allowed")
	}
	var document struct {
		Values map[string]yaml.Node `yaml:",inline"`
	}
	err := yaml.Unmarshal([]byte(text), &document)
	return document.Values, err
}

func isForbiddenControl(r rune) bool {
	return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\u0085'
}

// formatYAMLError returns err on one line. It omits the details of a type mismatch, which quote
// the value and name Go types.
func formatYAMLError(err error) string {
	message := strings.NewReplacer("yaml: ", "", "construct errors:", "").Replace(err.Error())
	message, _, _ = strings.Cut(message, "cannot construct")
	return strings.TrimSuffix(textutil.FormatOneLine(message, 200), ":")
}
