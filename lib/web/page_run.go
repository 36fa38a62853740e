package web

// This file loads the data of templates/run.html, and serves the step outputs that it links to.

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

// The tabs of a run's page.
const (
	tabSteps    = "steps"
	tabEvents   = "events"
	tabRaw      = "raw"
	tabTerminal = "terminal"
)

type runData struct {
	*store.Run
	Tabs           []string
	SelectedTab    string
	Steps          []*store.Step
	Records        []recordRow
	TerminalOutput string
	MoreURL        string
}

// A recordRow shows one record of the log as a line that can be expanded to its Body.
type recordRow struct {
	ID      string
	Number  int64 // the seq of an event, or the n of a raw record
	Time    string
	Kind    string
	Summary string
	Body    string
}

func loadRunPage(r *pageRequest) (*runData, error) {
	runID := r.httpRequest.PathValue("run")
	logRange, err := r.db.GetRunLogRange(r.ctx, runID)
	if err != nil {
		return nil, err
	}
	runs, err := r.db.ListRuns(r.ctx, store.Filter{Run: runID})
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 {
		return nil, exitcode.NoResult.Errorf("run %s has been deleted", runID)
	}
	data := &runData{Run: runs[0]}
	r.Title = "A run of " + data.Thread
	data.Steps, err = r.db.ListSteps(r.ctx, store.Filter{Thread: data.Thread, Run: runID, Last: r.getRowLimit()})
	if err != nil {
		return nil, err
	}
	data.Tabs = data.listTabs(r.Admin)
	data.SelectedTab = r.GetParameter("tab")
	if !slices.Contains(data.Tabs, data.SelectedTab) {
		data.SelectedTab = data.Tabs[0]
	}
	if data.SelectedTab == tabSteps {
		data.MoreURL = r.GetMoreURL(len(data.Steps))
		return data, nil
	}
	return data, data.loadRecords(r, logRange)
}

// listTabs returns the tabs that the run has, the default first. Only an admin may see raw output.
func (d *runData) listTabs(isAdmin bool) []string {
	var tabs []string
	if isAdmin && d.PTY {
		tabs = append(tabs, tabTerminal)
	}
	if len(d.Steps) > 0 {
		tabs = append(tabs, tabSteps)
	}
	tabs = append(tabs, tabEvents)
	if isAdmin {
		tabs = append(tabs, tabRaw)
	}
	return tabs
}

// loadRecords sets Records, TerminalOutput and MoreURL from the last records in logRange, up to the row limit.
func (d *runData) loadRecords(r *pageRequest, logRange store.LogRange) error {
	reader, err := r.db.NewLogReader(r.ctx, store.LogQuery{
		Thread: d.Thread,
		All:    true,
		Raw:    d.SelectedTab != tabEvents,
		After:  logRange.After,
		Before: logRange.Before,
		Last:   new(r.getRowLimit()),
	})
	if err != nil {
		return err
	}
	var terminalOutput strings.Builder
	entryCount := 0
	err = reader.Read(r.ctx, func(entry *store.LogEntry) error {
		entryCount++
		data := redactEvent(r.role, entry)
		line, err := record.Parse(data)
		if err != nil || line.Run != d.Run.Run {
			return nil // skip malformed records and those of other runs
		}
		if line.Kind == record.KindRaw && line.Stream == record.PTY {
			terminalOutput.Write(line.Bytes())
		}
		d.Records = append(d.Records, newRecordRow(entry.Cursor, &line, data))
		return nil
	})
	d.TerminalOutput = applyCarriageReturns(strings.ToValidUTF8(terminalOutput.String(), "\ufffd"))
	d.MoreURL = r.GetMoreURL(entryCount)
	return err
}

// newRecordRow returns the row for line, which was parsed from data.
func newRecordRow(cursor string, line *record.Line, data []byte) recordRow {
	row := recordRow{
		ID:     cursor,
		Number: cmp.Or(line.Seq, line.N),
		Time:   line.At.Time().Format(time.TimeOnly),
	}
	if line.Kind == record.KindRaw {
		row.Kind = line.Stream
		row.Body = strings.ToValidUTF8(string(line.Bytes()), "\ufffd")
		row.Summary = row.Body
	} else {
		row.Kind = line.Kind
		row.Body = string(data)
		row.Summary = summarizeEvent(line)
	}
	row.Summary = textutil.FormatOneLine(row.Summary, 200)
	row.Body = textutil.TruncateUTF8(row.Body, record.MaxRawBytes)
	return row
}

// summarizeEvent returns the most informative field of line that is not empty.
func summarizeEvent(line *record.Line) string {
	var event struct {
		Outcome, Text, Target, ErrorText, OutputJSON, Question string
		Name, Runtime, Decision, SessionID, Message            string
	}
	_ = line.Decode(&event) // fields that cannot be decoded remain empty
	return cmp.Or(event.Outcome, event.Text, event.Target, event.ErrorText, event.OutputJSON, event.Question,
		event.Name, event.Runtime, event.Decision, event.SessionID, event.Message)
}

func (s *Server) getStepOutput(w http.ResponseWriter, r *http.Request) error {
	output, err := s.db.GetStepOutput(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, err = w.Write(output)
	return err
}
