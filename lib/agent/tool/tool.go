// Package tool implements the tools of the built-in agent. A tool receives only input that
// matches its JSON Schema, and the size of its output is limited.
package tool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

// maxOutputBytes limits the JSON that a tool may return.
const maxOutputBytes = 256 << 10

// A Tool takes a JSON object and returns JSON.
type Tool struct {
	Name        string
	Description string
	Schema      *jsonschema.Schema
	ReadOnly    bool // the tool has no side effects and no network access, so no mode requires approval for it

	handler func(context.Context, Call) ([]byte, error)
}

// A Call is one invocation of a tool.
type Call struct {
	Input string
	ID    string // stays the same if the call is retried
	Env   string // a NAME=VALUE pair to add to an executable's environment
}

// newTypedTool returns a tool whose schema is derived from the struct type In.
func newTypedTool[In, Out any](name, description string, run func(context.Context, Call, In) (Out, error)) Tool {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		panic(err)
	}
	handler := func(ctx context.Context, call Call) ([]byte, error) {
		var input In
		if err := decodeJSON(call.Input, &input); err != nil {
			return nil, err
		}
		output, err := run(ctx, call, input)
		if err != nil {
			return nil, err
		}
		return record.Marshal(output), nil
	}
	return Tool{Name: name, Description: description, Schema: schema, handler: handler}
}

func markReadOnly(t Tool) Tool {
	t.ReadOnly = true
	return t
}

// decodeJSON decodes text, which must be exactly one JSON value, into target. The text comes
// from a model or a user's program, so it uses the strict syntax checks of record.Decoder.
func decodeJSON(text string, target any) error {
	decoder := record.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(target); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("unexpected text after the top-level value")
	}
	return nil
}

// ValidateInput returns an error unless input is JSON that matches the tool's schema.
func (t Tool) ValidateInput(input string) error {
	var value any
	if err := decodeJSON(input, &value); err != nil {
		return fmt.Errorf("the input is not JSON: %w", err)
	}
	schema, err := t.Schema.Resolve(nil)
	if err == nil {
		err = schema.Validate(value)
	}
	if err != nil {
		return errors.New("the input does not match the schema: " + textutil.TruncateUTF8(err.Error(), 2000))
	}
	return nil
}

// Run calls the tool. call.Input must have passed ValidateInput. The error's text is sent to the model.
func (t Tool) Run(ctx context.Context, call Call) (string, error) {
	output, err := t.handler(ctx, call)
	if len(output) > maxOutputBytes {
		return "", fmt.Errorf("the output exceeds %d KiB", maxOutputBytes>>10)
	}
	return string(output), err
}

// DescribeCall returns the action and target of a call, as used in events and permission rules.
func DescribeCall(name, input string) (action, target string) {
	var fetch fetchInput
	if name == WebFetch && decodeJSON(input, &fetch) == nil {
		return record.ActionFetch, fetch.URL
	}
	return record.ActionOther, ""
}
