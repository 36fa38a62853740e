package schedule

// This file decodes the YAML front matter of a schedule file.

import (
	"encoding"
	"errors"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/textutil"
)

// decodeFrontMatter sets the fields of f from frontMatter. Each key is the name of a flag, in any
// letter case and with optional - or _ between words. path is used only in error messages.
func (f *File) decodeFrontMatter(path, frontMatter string) error {
	frontMatter = quoteCronValue(frontMatter)
	values, err := parseYAMLMapping(frontMatter)
	if err != nil {
		return exitcode.Usage.Errorf("%s: the front matter is not valid: %s", path, formatYAMLError(err)).
			Hintf("each line is KEY: VALUE, in YAML; put quotes around a value that contains punctuation")
	}

	fieldByKey, knownKeys := f.indexFields()
	seenKeys := map[string]bool{}
	// YAML counts these three characters as line breaks too.
	lines := strings.Split(strings.NewReplacer("\u0085", "\n", "\u2028", "\n", "\u2029", "\n").Replace(frontMatter), "\n")
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value := values[key]
		newKeyError := func(cause string) *exitcode.CommandError {
			return exitcode.Usage.Errorf("%s:%d: %s: %s", path, value.Line, textutil.FormatOneLine(key, 80), cause)
		}
		normalizedKey := normalizeKey(key)
		field, isKnown := fieldByKey[normalizedKey]
		if !isKnown {
			return newKeyError("unknown key").Hintf("%s", config.SuggestName(key, knownKeys))
		}
		if seenKeys[normalizedKey] {
			return newKeyError("the key is given twice")
		}
		seenKeys[normalizedKey] = true
		line := []rune(lines[value.Line-1])
		if value.Column <= len(line) && line[value.Column-1] == '!' {
			return newKeyError("put quotes around a value that begins with !, which YAML would parse as a tag")
		}
		if err := decodeValue(value, field); err != nil {
			return newKeyError(err.Error())
		}
	}
	return nil
}

// quoteCronValue quotes a cron expression that begins with * or @. Users write those without
// quotes, but both characters are reserved in YAML.
func quoteCronValue(frontMatter string) string {
	pattern := regexp.MustCompile(`(?im)^([ \t]*cron[ \t]*:[ \t]+)([*@](?:[^'#\n]*[^'#\s])?)`)
	return pattern.ReplaceAllString(frontMatter, "$1'$2' ")
}

func normalizeKey(key string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(key))
}

// indexFields returns the fields of f by normalized key, and the keys as their json tags spell them.
func (f *File) indexFields() (fieldByKey map[string]reflect.Value, keys []string) {
	fieldByKey = map[string]reflect.Value{}
	fileValue := reflect.ValueOf(f).Elem()
	for _, field := range reflect.VisibleFields(fileValue.Type()) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key != "" && key != "-" {
			keys = append(keys, key)
			fieldByKey[normalizeKey(key)] = fileValue.FieldByIndex(field.Index)
		}
	}
	return fieldByKey, keys
}

// decodeValue decodes value into field. A scalar is accepted as a list of one element. The error
// for a type mismatch does not include the value, which may be a secret.
func decodeValue(value yaml.Node, field reflect.Value) error {
	if field.Kind() == reflect.Slice && value.Kind == yaml.ScalarNode && value.Tag != "!!null" {
		value = yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{new(value)}}
	}
	target := field.Addr().Interface()
	if merge, ok := target.(*config.MergeTarget); ok {
		target = (*config.WorktreeBase)(merge) // both take true or a name
	}
	if base, ok := target.(*config.WorktreeBase); ok {
		var enabled bool
		if value.Decode(&enabled) == nil {
			return base.UnmarshalJSON([]byte(strconv.FormatBool(enabled)))
		}
	}
	valueType := field.Type()
	if valueType.Kind() == reflect.Pointer {
		valueType = valueType.Elem()
	}
	parsesText := reflect.PointerTo(valueType).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())

	err := value.Decode(target)
	loadErrors, isLoadError := errors.AsType[*yaml.LoadErrors](err)
	switch {
	case !isLoadError:
		return err
	case parsesText && value.Kind == yaml.ScalarNode:
		return errors.New(loadErrors.Errors[0].Message) // the error from UnmarshalText
	}
	return errors.New("must be " + describeKind(field.Kind()))
}

func describeKind(kind reflect.Kind) string {
	switch kind {
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
	case reflect.Slice:
		return "a list of strings"
	default:
		return "a single value of the kind that its flag takes"
	}
}
