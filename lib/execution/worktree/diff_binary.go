package worktree

// This file finds secrets in a binary diff, whose compression hides them from redaction.

import (
	"bytes"
	"compress/zlib"
	"encoding/ascii85"
	"io"
	"strings"
)

// gitBase85Digits are git's digits. Ascii85 has the same encoding, with the digits from '!' to 'u'.
const gitBase85Digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"

// maxInflatedBytes limits the content of a binary hunk that is searched.
const maxInflatedBytes = 64 << 20

// binaryHunkPattern matches a binary hunk, and captures its data. A line of a text hunk never begins with a letter.
var binaryHunkPattern = compileLazily(`(?m)^(?:literal|delta) \d+\n((?:.+\n)+)`)

// mayHaveBinarySecret reports whether diff, the diff of one file, has a binary hunk that redact
// would change, or that cannot be searched.
func mayHaveBinarySecret(diff string, redact func(string) string) bool {
	if !strings.Contains(diff, "\nGIT binary patch\n") {
		return false
	}
	for _, groups := range binaryHunkPattern().FindAllStringSubmatch(diff, -1) {
		content, err := decodeBinaryHunk(groups[1])
		if err != nil || len(content) == maxInflatedBytes || redact(content) != content {
			return true
		}
	}
	return false
}

// decodeBinaryHunk returns up to maxInflatedBytes of the content that the lines of data encode.
func decodeBinaryHunk(data string) (string, error) {
	var digits []byte
	for line := range strings.Lines(data) {
		// The first character is the line's length. Only the last line has padding, which zlib ignores.
		for _, digit := range []byte(line[1 : len(line)-1]) {
			digits = append(digits, '!'+byte(strings.IndexByte(gitBase85Digits, digit)))
		}
	}
	reader, err := zlib.NewReader(ascii85.NewDecoder(bytes.NewReader(digits)))
	if err != nil {
		return "", err
	}
	var content strings.Builder
	_, err = io.Copy(&content, io.LimitReader(reader, maxInflatedBytes))
	return content.String(), err
}
