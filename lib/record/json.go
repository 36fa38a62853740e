package record

// This file is Convoy's JSON codec. No other file imports a JSON library.

import (
	"bytes"
	stdjson "encoding/json"
	"io"

	json "github.com/goccy/go-json"
)

// RawJSON is an encoded JSON value whose decoding is deferred.
type RawJSON = json.RawMessage

// Marshal encodes v without escaping HTML. It panics if the type of v cannot be encoded.
func Marshal(v any) []byte {
	data, err := json.MarshalWithOption(v, json.DisableHTMLEscape())
	if err != nil {
		panic(err)
	}
	return data
}

// The errors that Unmarshal returns for a value of the wrong type and for malformed JSON.
type (
	unmarshalTypeError   = json.UnmarshalTypeError
	unmarshalSyntaxError = json.SyntaxError
)

// An Encoder writes JSON values, one per line.
type Encoder = json.Encoder

// NewEncoder returns an Encoder that writes to out without escaping HTML.
func NewEncoder(out io.Writer) *Encoder {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder
}

// Unmarshal decodes data into v. It ignores unknown keys.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

// IsValidJSON reports whether data is exactly one JSON value.
func IsValidJSON(data []byte) bool { return json.Valid(data) }

// CompactJSON returns data without insignificant white space.
func CompactJSON(data []byte) ([]byte, error) {
	var out bytes.Buffer
	err := json.Compact(&out, data)
	return out.Bytes(), err
}

// IndentJSON returns data indented by two spaces per level.
func IndentJSON(data []byte) ([]byte, error) {
	var out bytes.Buffer
	err := stdjson.Indent(&out, data, "", "  ")
	return out.Bytes(), err
}

// A Decoder reads JSON values from a stream. It is the standard library's, which is slower
// than Unmarshal but reports exactly where a value ends and which key has the wrong type.
// Use it for input that users write.
type Decoder = stdjson.Decoder

// The errors that a Decoder returns for a value of the wrong type and for malformed JSON.
type (
	JSONTypeError   = stdjson.UnmarshalTypeError
	JSONSyntaxError = stdjson.SyntaxError
)

// NewDecoder returns a Decoder that reads from in and ignores unknown keys.
func NewDecoder(in io.Reader) *Decoder { return stdjson.NewDecoder(in) }

// NewStrictDecoder returns a Decoder that reads data and rejects unknown keys.
func NewStrictDecoder(data []byte) *Decoder {
	decoder := NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder
}
