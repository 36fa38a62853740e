package backlog

import (
	"regexp"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"
)

// splitFrontMatter returns the front matter of text, and the rest. The front matter has the line numbers that it has in text.
func splitFrontMatter(text string) (frontMatter, body string) {
	offset := 0
	isOpen := false
	for line := range strings.Lines(text) {
		content := strings.TrimRight(line, " \t\n")
		switch {
		case isOpen && (content == "---" || content == "..."):
			return text[:offset], text[offset+len(line):]
		case content == "---":
			isOpen = true
		case !isOpen && content != "":
			return "", text
		}
		offset += len(line)
	}
	return "", text
}

// getPlainValuePattern matches the values that people and Backlog.md write without the quotes that YAML requires:
// a title, which can contain ": " or " #", a reference such as #7, and anything with a name such as @ann.
var getPlainValuePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?im)^(?:(title:[ \t]+)([^"'|>\s].*(?:: | #).*)|([\w-]+:[ \t]+)(#\d.*|\[?[@#]\w.*\]|@.*)|([ \t]*- )([@#]\w.*))[ \t]*$`)
})

// parseFrontMatter returns the fields of frontMatter, which begins at start, or nil if it is not a mapping.
func parseFrontMatter(start location, frontMatter string) (fields, error) {
	frontMatter = getPlainValuePattern().ReplaceAllStringFunc(frontMatter, func(line string) string {
		groups := getPlainValuePattern().FindStringSubmatch(line)
		return groups[1] + groups[3] + groups[5] + "'" + strings.ReplaceAll(strings.TrimSpace(groups[2]+groups[4]+groups[6]), "'", "''") + "'"
	})
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(frontMatter), &document); err != nil {
		return nil, start.errorf("the front matter is not valid: %v", err).Hintf("put quotes around a value that contains punctuation")
	}
	if len(document.Content) == 0 {
		return nil, nil
	}
	values, _ := convertYAMLNode(document.Content[0]).(fields)
	return values, nil
}

// convertYAMLNode returns scalars as they are written, so that the id 1.10 stays distinct from 1.1.
// It resolves only the aliases of scalars, because others can expand exponentially.
func convertYAMLNode(node *yaml.Node) any {
	switch {
	case node.Kind == yaml.AliasNode && node.Alias.Kind == yaml.ScalarNode:
		return convertYAMLNode(node.Alias)
	case node.Kind == yaml.SequenceNode:
		var elements []any
		for _, element := range node.Content {
			elements = append(elements, convertYAMLNode(element))
		}
		return elements
	case node.Kind == yaml.MappingNode:
		values := fields{}
		for i := 0; i+1 < len(node.Content); i += 2 {
			values.addValue(normalizeName(node.Content[i].Value), convertYAMLNode(node.Content[i+1]))
		}
		return values
	case node.Tag == "!!null":
		return nil
	}
	return node.Value
}
