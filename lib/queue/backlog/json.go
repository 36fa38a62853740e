package backlog

// This file reads JSON arrays, JSON lines, and objects that contain a list of tasks.

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/record"
)

const (
	maxJSONDepth = 100
	defaultTag   = "master" // to which Task Master moves the tasks of a file without tags
)

// listNames are the normalized keys under which an object contains its tasks.
var listNames = []string{"tasks", "userstories", "stories", "issues", "items"}

func beginsWithJSON(prefix string) bool {
	return regexp.MustCompile(`^\s*(\{|\[\s*([{"]|\]\s*$))`).MatchString(prefix)
}

// A jsonReader adds each task as soon as it is decoded, so that memory does not depend on the file's size.
type jsonReader struct {
	backlog *Backlog
	input   *textInput
	decoder *record.Decoder
	pending bytes.Buffer // what the decoder has read after offset
	offset  int64
	line    int      // at offset
	tags    []string // of every list so far
}

func (b *Backlog) readJSON(input *textInput) error {
	r := &jsonReader{backlog: b, input: input, line: 1}
	r.decoder = record.NewDecoder(io.TeeReader(input, &r.pending))
	r.decoder.UseNumber()
	for {
		token, err := r.decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = r.readDocument(token)
		}
		if err != nil {
			return r.wrapError(err)
		}
	}
	if tag := b.options.Tag; tag != "" && !slices.Contains(r.tags, tag) {
		return exitcode.Usage.Errorf("--tag %s: no such tag", tag).Hintf("the tags are: %s", strings.Join(slices.Compact(r.tags), ", "))
	}
	return nil
}

func (r *jsonReader) wrapError(err error) error {
	if _, isSyntaxError := errors.AsType[*record.JSONSyntaxError](err); isSyntaxError {
		return r.locateToken().errorf("invalid JSON at or after this line: %v", err)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return r.locateToken().errorf("invalid JSON: the input ends inside a value")
	}
	return err
}

// locateToken returns the line on which the last token ends.
func (r *jsonReader) locateToken() location {
	offset := r.decoder.InputOffset()
	r.line += bytes.Count(r.pending.Next(int(offset-r.offset)), []byte("\n"))
	r.offset = offset
	return r.input.locateLine(r.line)
}

// isDelimiter reports whether token is this bracket or brace, and not a string with the same text.
func isDelimiter(token any, delimiter string) bool {
	stringer, isStringer := token.(fmt.Stringer)
	return isStringer && stringer.String() == delimiter
}

// readDocument reads a top-level value that begins with token: a list, an object with lists, or one task.
func (r *jsonReader) readDocument(token any) error {
	start := r.locateToken()
	if isDelimiter(token, "[") {
		return r.readList(defaultTag)
	}
	if !isDelimiter(token, "{") {
		return start.errorf("expected a JSON object or array, found %s", quoteValue(fmt.Sprint(token)))
	}
	taskCount, listCount := len(r.backlog.tasks), len(r.tags)
	values, err := r.readObject(defaultTag, 0)
	if err != nil {
		return err
	}
	if len(r.tags) == listCount {
		return r.backlog.addFields(&task{location: start}, values)
	}
	// Each feature of Ralph has its own branch, and numbers its stories from US-001.
	for _, t := range r.backlog.tasks[taskCount:] {
		t.scope = cmp.Or(t.scope, strings.TrimPrefix(values.getText("branchname"), "ralph/"))
	}
	return nil
}

// readList adds the elements of the current array as tasks of tag.
func (r *jsonReader) readList(tag string) error {
	r.tags = append(r.tags, tag)
	return r.visitElements(func(token any) error {
		t := &task{location: r.locateToken()}
		if tag != defaultTag {
			t.scope = tag
		}
		value, err := r.readValue(token, 2)
		if err != nil || cmp.Or(r.backlog.options.Tag, tag) != tag {
			return err
		}
		if title, isString := token.(string); isString {
			value = fields{"title": {title}}
		}
		values, isObject := value.(fields)
		if !isObject {
			return t.errorf("expected a task, as a JSON object or string")
		}
		return r.backlog.addFields(t, values)
	})
}

// visitElements calls visit with the first token of each element, or with each key, of the current array or object.
func (r *jsonReader) visitElements(visit func(token any) error) error {
	for {
		token, err := r.decoder.Token()
		if err != nil || isDelimiter(token, "]") || isDelimiter(token, "}") {
			return err
		}
		if err := visit(token); err != nil {
			return err
		}
	}
}

// readObject reads the current object. At depth 0, and in a tag at depth 1, it adds the tasks of its lists.
func (r *jsonReader) readObject(tag string, depth int) (fields, error) {
	values := fields{}
	return values, r.visitElements(func(keyToken any) error {
		key, _ := keyToken.(string)
		name := normalizeName(key)
		token, err := r.decoder.Token()
		var value any
		switch {
		case err != nil:
		case isDelimiter(token, "[") && (depth == 0 && slices.Contains(listNames, name) || depth == 1 && name == "tasks"):
			err = r.readList(tag)
		case isDelimiter(token, "{") && depth == 0:
			value, err = r.readObject(key, 1)
		default:
			value, err = r.readValue(token, depth+2)
		}
		values.addValue(name, value)
		return err
	})
}

// readValue reads the value that begins with token. It returns numbers and booleans as strings.
func (r *jsonReader) readValue(token any, depth int) (any, error) {
	switch {
	case depth > maxJSONDepth:
		return nil, r.locateToken().errorf("the JSON is nested too deeply")
	case token == nil:
		return nil, nil
	case isDelimiter(token, "{"):
		return r.readObject("", depth)
	case isDelimiter(token, "["):
		var elements []any
		err := r.visitElements(func(token any) error {
			element, err := r.readValue(token, depth+1)
			elements = append(elements, element)
			return err
		})
		return elements, err
	}
	return fmt.Sprint(token), nil
}
