package enqueue

// This file reads requests from command-line arguments, stdin and JSON.

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"convoy/lib/cli"
	"convoy/lib/config"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// ReadPrompt sets r.Prompt from a command's positional arguments. With "-", or with no argument
// and no --pty, it reads stdin. With "PROMPT -" it appends stdin to PROMPT.
func (r *Request) ReadPrompt(args []string) error {
	fromStdin := false
	switch {
	case len(args) == 0 && !r.PTY:
		if cli.IsTerminal(os.Stdin) {
			return exitcode.Usage.Errorf("no prompt").Hintf("give one in quotes, or pipe it in")
		}
		fromStdin = true
	case len(args) > 0 && args[len(args)-1] == "-":
		args = args[:len(args)-1]
		fromStdin = true
	}
	if len(args) > 1 {
		return exitcode.Usage.Errorf("the prompt is in %d arguments", len(args)).Hintf("put it in quotes")
	}
	if fromStdin {
		data, err := readWithLimit(os.Stdin, MaxInputBytes)
		if err != nil {
			return exitcode.Usage.Errorf("reading the prompt: %w", err)
		}
		args = append(slices.Clip(args), strings.TrimPrefix(string(data), "\ufeff"))
	}
	r.Prompt = strings.Join(args, "\n\n")
	return nil
}

// readWithLimit reads at most limit+1 bytes, so that the caller can detect input that exceeds limit.
func readWithLimit(in io.Reader, limit int64) ([]byte, error) {
	return io.ReadAll(io.LimitReader(in, limit+1))
}

// ParseRequest decodes a request from a JSON object, whose keys are "prompt" and the long flags in camelCase.
func ParseRequest(data []byte) (*Request, error) {
	data = record.TrimLine(data)
	if !bytes.HasPrefix(data, []byte("{")) {
		return nil, exitcode.Usage.Errorf("not a JSON object").
			Hintf(`write one object per line, such as {"thread":"fix","prompt":"fix the test"}`)
	}
	request := new(Request)
	decoder := record.NewStrictDecoder(data)
	if err := decoder.Decode(request); err != nil {
		return nil, convertDecodeError(err)
	}
	if decoder.InputOffset() < int64(len(data)) {
		return nil, exitcode.Usage.Errorf("text follows the object")
	}
	return request, nil
}

// convertDecodeError converts a JSON decoding error to a usage error that names the key, not the Go type.
func convertDecodeError(err error) error {
	if quotedKey, isUnknown := strings.CutPrefix(err.Error(), "json: unknown field "); isUnknown {
		return exitcode.Usage.Errorf("unknown key %s", textutil.TruncateUTF8(quotedKey, 80)).
			Hintf("%s", config.SuggestName(strings.Trim(quotedKey, `"`), listRequestKeys()))
	}
	if typeErr, ok := errors.AsType[*record.JSONTypeError](err); ok {
		key := typeErr.Field[strings.LastIndexByte(typeErr.Field, '.')+1:]
		err = fmt.Errorf("invalid value for key %q: unexpected %s", key, typeErr.Value)
	} else if _, ok := errors.AsType[*record.JSONSyntaxError](err); ok || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("not valid JSON: %w", err)
	}
	return exitcode.Usage.Errorf("%w", err)
}

func listRequestKeys() []string {
	var keys []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Request]()) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}
