package web

// This file is the API for the log, as in convoy-tail(1). It returns either a range of events
// as a JSON array, or a stream that delivers every event exactly once.

import (
	"bufio"
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/store"
)

func (s *Server) getEvents(w http.ResponseWriter, r *http.Request) error {
	query, follow, err := parseLogQuery(r)
	if err != nil {
		return err
	}
	if query.Raw && getRequestRole(r) != RoleAdmin {
		return withHTTPStatus(http.StatusForbidden, exitcode.Usage.Errorf("raw output needs the role admin"))
	}
	if query.Thread != "" {
		// The query uses the thread's ID, because its name can be reused by a later thread.
		thread, err := s.db.GetThread(r.Context(), query.Thread)
		if err != nil {
			return err
		}
		query.Thread = thread.ID
	}
	reader, err := s.db.NewLogReader(r.Context(), query)
	if err != nil {
		return err
	}
	if follow {
		return s.streamEvents(w, r, query, reader)
	}
	return writeEventArray(w, r, reader)
}

// parseLogQuery returns the query that r specifies, and whether r asks for a stream.
func parseLogQuery(r *http.Request) (query store.LogQuery, follow bool, err error) {
	parameters := queryParser{Values: r.URL.Query()}
	query = store.LogQuery{
		Thread: r.PathValue("thread"),
		Raw:    parameters.parseBool("raw"),
		All:    parameters.parseBool("all"),
		After:  int64(parameters.parseInteger("after")),
		Cursor: parameters.Get("cursor"),
	}
	follow = parameters.parseBool("follow") || strings.Contains(r.Header.Get("Accept"), "text/event-stream")
	for _, kinds := range parameters.Values["kind"] {
		query.Kinds = append(query.Kinds, strings.Split(kinds, ",")...)
	}
	if parameters.Has("last") {
		query.Last = new(parameters.parseInteger("last"))
	}
	if parameters.Has("before") {
		query.Before = int64(max(parameters.parseInteger("before"), 1))
	}
	// A browser reconnects with its original URL and this header, so the header overrides the parameters.
	if lastEventID := r.Header.Get("Last-Event-ID"); lastEventID != "" {
		query.Last = nil
		if seq, err := strconv.ParseUint(lastEventID, 10, 62); err == nil {
			query.After = int64(seq)
			query.Cursor = ""
		} else {
			query.Cursor = lastEventID
		}
	}
	switch {
	case follow && query.Before != 0:
		parameters.recordError(exitcode.Usage.Errorf(`the parameter "before" cannot be used with a stream`))
	case query.Raw && query.After+query.Before > 0:
		parameters.recordError(exitcode.Usage.Errorf(`"after" and "before" cannot be used with "raw": raw records have no seq`).
			Hintf(`use "cursor" instead`))
	}
	return query, follow, parameters.err
}

// writeEventArray responds with the events of reader as a JSON array, one per line.
func writeEventArray(w http.ResponseWriter, r *http.Request, reader *store.LogReader) error {
	w.Header().Set("Content-Type", "application/json")
	role := getRequestRole(r)
	out := bufio.NewWriterSize(w, 64<<10) // it keeps its first error, so not every write is checked
	_ = out.WriteByte('[')
	separator := "\n"
	err := reader.Read(r.Context(), func(entry *store.LogEntry) error {
		_, _ = out.WriteString(separator)
		separator = ",\n"
		_, err := out.Write(redactEvent(role, entry))
		return err
	})
	if err != nil {
		return err
	}
	_, _ = out.WriteString("\n]\n")
	return out.Flush()
}

// streamEvents sends the existing events from reader, and then new events from the feed cache,
// which it shares with other streams, until the request is canceled.
func (s *Server) streamEvents(w http.ResponseWriter, r *http.Request, query store.LogQuery, reader *store.LogReader) error {
	ctx := r.Context()
	role := getRequestRole(r)
	stream := newEventStream(w)
	if query.Last != nil {
		// A client that reconnects before its first event must also resume from this position.
		stream.writeFrames([]byte("id: " + cmp.Or(reader.Cursor(), "0") + "\n\n"))
	}
	err := reader.Read(ctx, func(entry *store.LogEntry) error {
		stream.writeEvent(entry.Cursor, redactEvent(role, entry))
		return stream.err
	})
	if err != nil {
		return err
	}
	poll := time.NewTicker(store.FallbackPollInterval)
	defer poll.Stop()
	key := newFeedCacheKey(query, role, reader.Cursor())
	for ctx.Err() == nil {
		batch := s.feedCache.getBatch(ctx, s.db, key)
		if batch.err != nil {
			return batch.err
		}
		key.cursor = batch.endCursor
		if len(batch.frames) > 0 {
			stream.writeFrames(batch.frames)
		}
		if err := stream.flushEvents(); err != nil {
			return err
		}
		select {
		case <-batch.stale:
		case <-poll.C:
		case <-ctx.Done():
		}
	}
	return nil
}
