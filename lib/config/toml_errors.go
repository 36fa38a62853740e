package config

// This file builds errors that name the file, line and key of a problem in a TOML file.

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"convoy/lib/exitcode"
)

var durationType = reflect.TypeFor[Duration]()

// A keyLocation identifies a key in a TOML file. Its line number is computed only for an error.
type keyLocation struct {
	path string
	data []byte   // the content of the file
	keys []string // the parts of the dotted key; empty for the root table
}

// appendKeys returns the location of a key below l.
func (l keyLocation) appendKeys(keys ...string) keyLocation {
	l.keys = slices.Concat(l.keys, keys)
	return l
}

// newConfigError returns a usage error that starts with the file, line and key of l.
// If the file does not have the key, the line is that of its closest parent.
func (l keyLocation) newConfigError(format string, args ...any) *exitcode.CommandError {
	var bestLine, bestMatchCount int
	l.walkKeys(func(keys []string, line int, _ *unstable.Node) {
		matchCount := 0
		for matchCount < min(len(keys), len(l.keys)) && strings.EqualFold(keys[matchCount], l.keys[matchCount]) {
			matchCount++
		}
		if matchCount > bestMatchCount {
			bestLine = line
			bestMatchCount = matchCount
		}
	})
	return exitcode.Usage.Errorf("%s:%d: %s: %s", l.path, bestLine, strings.Join(l.keys, "."), fmt.Sprintf(format, args...))
}

// normalizeEnum converts *value to lower case, and returns an error unless it is empty or one of validValues.
func (l keyLocation) normalizeEnum(value *string, validValues ...string) error {
	*value = strings.ToLower(*value)
	if *value != "" && !slices.Contains(validValues, *value) {
		return l.newConfigError("unknown value %q", *value).Hintf("%s", SuggestName(*value, validValues))
	}
	return nil
}

// walkKeys calls visit for each key in the file, with its full path. value is nil for a table header.
func (l keyLocation) walkKeys(visit func(keys []string, line int, value *unstable.Node)) {
	line := 1
	offset := 0 // the byte offset up to which line has been counted
	var walkNode func(parentKeys []string, node *unstable.Node) []string
	walkNode = func(parentKeys []string, node *unstable.Node) []string {
		keys := parentKeys
		for key := node.Key(); key.Next(); {
			keyOffset := int(key.Node().Raw.Offset)
			line += strings.Count(string(l.data[offset:keyOffset]), "\n")
			offset = keyOffset
			keys = append(slices.Clip(keys), string(key.Node().Data))
		}
		if node.Kind != unstable.KeyValue {
			visit(keys, line, nil)
			return keys
		}
		visit(keys, line, node.Value())
		if node.Value().Kind == unstable.InlineTable {
			for child := node.Value().Children(); child.Next(); {
				walkNode(keys, child.Node())
			}
		}
		return keys
	}
	var parser unstable.Parser
	parser.Reset(l.data)
	var tableKeys []string
	for parser.NextExpression() {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			walkNode(tableKeys, node)
		} else {
			tableKeys = walkNode(nil, node)
		}
	}
}

// translateDecodeError replaces err, from decoding the file into rootType, with an error
// that refers to the file's keys instead of Go types.
func (l keyLocation) translateDecodeError(err error, rootType reflect.Type) error {
	var firstErr error
	l.walkKeys(func(keys []string, _ int, value *unstable.Node) {
		if firstErr == nil {
			firstErr = l.appendKeys(keys...).validateKey(rootType, value)
		}
	})
	if firstErr != nil {
		return firstErr
	}
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := decodeErr.Position()
		return exitcode.Usage.Errorf("%s:%d: %s", l.path, line, strings.TrimPrefix(decodeErr.Error(), "toml: ")).
			Hintf("the file must be valid TOML, encoded in UTF-8")
	}
	return exitcode.Usage.Errorf("%s: %w", l.path, err)
}

// validateKey returns an error if rootType has no field for l, or if value has the wrong type for that field.
func (l keyLocation) validateKey(rootType reflect.Type, value *unstable.Node) error {
	fieldType := rootType
	for i, key := range l.keys {
		switch {
		case fieldType.Kind() == reflect.Map:
			fieldType = fieldType.Elem()
		case fieldType.Kind() == reflect.Struct && fieldType != durationType:
			names, types := listTOMLFields(fieldType)
			index := slices.Index(names, strings.ToLower(key))
			if index < 0 {
				l.keys = l.keys[:i+1]
				return l.newConfigError("unknown key").Hintf("%s", SuggestName(key, names))
			}
			fieldType = types[index]
		default:
			// The file uses a scalar or a list as if it were a table.
			l.keys = l.keys[:i]
			value = nil
		}
	}
	return l.validateValue(fieldType, value)
}

// validateValue returns an error if value, which is nil for a table, cannot be decoded into fieldType.
// Only the errors of types with their own parser, such as Duration, include the value: others may be secrets.
func (l keyLocation) validateValue(fieldType reflect.Type, value *unstable.Node) error {
	expected, matches := matchValueType(fieldType, value)
	if unmarshaler, ok := reflect.New(fieldType).Interface().(encoding.TextUnmarshaler); ok {
		if value == nil || len(value.Data) == 0 {
			return l.newConfigError("must be %s", expected)
		}
		if err := unmarshaler.UnmarshalText(value.Data); err != nil {
			return l.newConfigError("%v", err)
		}
		return nil
	}
	if !matches {
		return l.newConfigError("must be %s", expected)
	}
	return nil
}

// matchValueType describes the TOML type that fieldType expects, and reports whether value has that type.
func matchValueType(fieldType reflect.Type, value *unstable.Node) (expected string, matches bool) {
	kind := unstable.InlineTable
	if value != nil {
		kind = value.Kind
	}
	if fieldType == durationType {
		return `a duration such as "90s"`, kind == unstable.String
	}
	switch fieldType.Kind() {
	case reflect.String:
		return "a string in quotes", kind == unstable.String
	case reflect.Bool:
		return "true or false", kind == unstable.Bool
	case reflect.Int, reflect.Int64:
		return "an integer", kind == unstable.Integer
	case reflect.Float64:
		return "a number", kind == unstable.Integer || kind == unstable.Float
	case reflect.Slice:
		return `a list of strings, such as ["a", "b"]`, kind == unstable.Array && containsOnlyStrings(value)
	default:
		return "a table", kind == unstable.InlineTable
	}
}

func containsOnlyStrings(array *unstable.Node) bool {
	for element := array.Children(); element.Next(); {
		if element.Node().Kind != unstable.String {
			return false
		}
	}
	return true
}

// listTOMLFields returns the TOML keys of structType, and the type of each without any pointer.
func listTOMLFields(structType reflect.Type) (names []string, types []reflect.Type) {
	for _, field := range reflect.VisibleFields(structType) {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if name == "" || name == "-" {
			continue
		}
		fieldType := field.Type
		if fieldType.Kind() == reflect.Pointer {
			fieldType = fieldType.Elem()
		}
		names = append(names, name)
		types = append(types, fieldType)
	}
	return names, types
}
