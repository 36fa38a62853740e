package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"convoy/lib/record"
	"convoy/lib/testutil"
)

// However records were batched, every way of reading agrees with reading all of them.
func TestWindowsAndCursorsAgree(t *testing.T) {
	testutil.RunOnEachEngine(t, func(t *testing.T, engine testutil.Engine) {
		s := openTestDB(t, engine.NewDatabase(t))
		for n, batch := int64(1), 0; batch < 40; batch++ {
			name := []string{"a", "b"}[batch%3%2]
			stream := &RunBatch{Run: name, Thread: name}
			for range batch * 7 % 5 {
				kind := []string{record.KindText, record.KindRaw, record.KindWarning, record.KindText}[n*n%7%4]
				s.assertNoError(stream.Add(new(mustSucceed(record.Parse(fmt.Appendf(nil, `{"kind":%q,"run":%q,"n":%d,"text":%q}`, kind, name, n, strings.Repeat("x", int(n%9/8)*maxLogRowBytes)))))))
				n++
			}
			mustSucceed(s.Append(t.Context(), []*RunBatch{stream}))
		}
		read := func(q LogQuery) (entries []LogEntry) {
			s.assertNoError(mustSucceed(s.NewLogReader(t.Context(), q)).Read(t.Context(), func(e *LogEntry) error {
				entries = append(entries, LogEntry{Kind: e.Kind, Thread: e.Thread, Cursor: e.Cursor, Seq: e.Seq})
				return nil
			}))
			return entries
		}
		everything := read(LogQuery{})
		rapid.Check(t, func(t *rapid.T) {
			q := LogQuery{Thread: rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "thread"), Kinds: rapid.SampledFrom([][]string{nil, {record.KindText}}).Draw(t, "kinds")}
			expected := slices.Clone(everything)
			if at := rapid.IntRange(-len(expected), len(expected)-1).Draw(t, "cursor"); at >= 0 {
				q.Cursor, expected = expected[at].Cursor, expected[at+1:]
			}
			if q.Thread != "" {
				q.After, q.Before = max(0, rapid.Int64Range(-20, 45).Draw(t, "after")), max(0, rapid.Int64Range(-20, 45).Draw(t, "before"))
			}
			expected = slices.DeleteFunc(expected, func(e LogEntry) bool {
				return q.Thread != "" && e.Thread != q.Thread || q.Kinds != nil && e.Kind != q.Kinds[0] || e.Seq <= q.After || q.Before > 0 && e.Seq >= q.Before
			})
			if n := rapid.IntRange(-10, 30).Draw(t, "last"); n >= 0 {
				q.Last, expected = &n, expected[max(0, len(expected)-n):]
			}
			if actual := read(q); !slices.EqualFunc(actual, expected, func(a, b LogEntry) bool { return a.Cursor == b.Cursor }) {
				t.Fatalf("%+v gives\n%v, expected\n%v", q, actual, expected)
			}
		})
	})
}
