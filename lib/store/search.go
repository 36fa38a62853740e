package store

// This file searches the threads' names and transcripts by scanning the log.

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strings"

	"convoy/lib/record"
	"convoy/lib/textutil"
)

var searchedKinds = []string{
	record.KindUserMessage, record.KindText, record.KindReasoning, record.KindToolInput, record.KindToolOutput,
	record.KindToolError, record.KindRuntimeNotice, record.KindWarning, record.KindApprovalRequest, record.KindRunEnd,
}

// A searchedRecord has the text fields of all searchedKinds.
type searchedRecord struct {
	record.Event
	Error  record.Failure `json:"error"`
	Stderr string         `json:"stderr"`
}

// SearchThreads lists the threads that match filter and contain text in their name or transcript,
// ignoring case. If text is "", it is the same as ListThreads.
func (db *DB) SearchThreads(ctx context.Context, filter Filter, text string) ([]*Thread, error) {
	if text == "" {
		return db.ListThreads(ctx, filter)
	}
	excerpts, err := db.searchLog(ctx, strings.ToLower(text))
	if err != nil {
		return nil, err
	}
	last := filter.Last
	filter.Last = 0
	threads, err := db.ListThreads(ctx, filter)
	for _, t := range threads {
		t.Match = excerpts[t.Thread]
	}
	threads = slices.DeleteFunc(threads, func(t *Thread) bool { return t.Match == "" })
	if last > 0 {
		threads = threads[max(0, len(threads)-last):]
	}
	return threads, err
}

// searchLog returns the first excerpt that contains text, which is in lower case, by thread name.
func (db *DB) searchLog(ctx context.Context, text string) (map[string]string, error) {
	excerpts := map[string]string{}
	literal := findLongestUnescapedPart(text)
	reader := &LogReader{db: db, query: LogQuery{All: true}}
	var firstID int64
	for {
		var rows []logRow
		err := db.runQueries(ctx, func(tx *tx) { rows = reader.loadRows(tx, firstID, math.MaxInt64, false, maxReadRows) })
		if err != nil || len(rows) == 0 {
			return excerpts, err
		}
		for _, row := range rows {
			firstID = row.id + 1
			if excerpts[row.thread] != "" {
				continue
			}
			var excerpt string
			if bytes.Contains(bytes.ToLower(row.lines), literal) { // decode only the rows that can match
				excerpt = searchLines(row.lines, text)
			}
			if excerpt == "" {
				excerpt = findExcerpt(text, row.thread)
			}
			excerpts[row.thread] = excerpt
		}
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
	}
}

// findLongestUnescapedPart returns the longest substring of text that no JSON encoder escapes.
func findLongestUnescapedPart(text string) []byte {
	canBeEscaped := func(r rune) bool { return r < ' ' || strings.ContainsRune("\"\\<>&/\u2028\u2029", r) }
	longest := ""
	for part := range strings.FieldsFuncSeq(text, canBeEscaped) {
		if len(part) > len(longest) {
			longest = part
		}
	}
	return []byte(longest)
}

// searchLines returns an excerpt of the first record in lines that contains text, or "".
func searchLines(lines []byte, text string) string {
	for line := range bytes.Lines(lines) {
		var r searchedRecord
		if !slices.Contains(searchedKinds, parseKind(line)) || record.Unmarshal(line, &r) != nil {
			continue
		}
		excerpt := findExcerpt(text, r.Text, r.Target, r.Question, r.Message, r.ErrorText, r.OutputJSON, r.InputJSON, r.Error.Message, r.Stderr)
		if excerpt != "" {
			return excerpt
		}
	}
	return ""
}

// findExcerpt returns text, which is in lower case, with its context in the first field that contains it, or "".
func findExcerpt(text string, fields ...string) string {
	for _, field := range fields {
		lowerField := strings.ToLower(field)
		index := strings.Index(lowerField, text)
		if index < 0 {
			continue
		}
		if len(lowerField) != len(field) { // index is not valid in field
			field = lowerField
		}
		before := textutil.TailUTF8(field[:index], 40)
		return textutil.FormatOneLine(before+textutil.TruncateUTF8(field[index:], len(text)+80), 200)
	}
	return ""
}
