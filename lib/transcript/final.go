package transcript

import (
	"bufio"
	"cmp"
	"io"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/textutil"
)

// A FinalAnswerRenderer prints only the answer of each thread's last turn or fix. A run without a
// thread counts as its own thread.
type FinalAnswerRenderer struct {
	out         io.Writer
	terminal    bool
	reportError func(error)
	builder     Builder
	results     []*threadResult // in the order in which their threads appeared
	threads     map[string]*threadResult
}

type answer struct {
	run       *Message
	phase     record.Phase // "" until its run-start or run-end
	unchecked bool         // a verifying phase must follow
	retracted bool
	blocks    []string // the latest text, in the blocks into which the size limit split it
	truncated bool     // convoy-normalize stopped converting the output to text
}

// NewFinalAnswerRenderer returns a Renderer that writes answers to w. It strips control characters
// if terminal is true, and otherwise leaves answers unchanged. Close calls reportError for each thread
// that did not succeed, and then returns exitcode.Failed.
func NewFinalAnswerRenderer(w io.Writer, terminal bool, reportError func(error)) *FinalAnswerRenderer {
	return &FinalAnswerRenderer{
		out:         w,
		terminal:    terminal,
		reportError: reportError,
		builder:     Builder{Streaming: true},
		threads:     map[string]*threadResult{},
	}
}

// Add implements Renderer.
func (f *FinalAnswerRenderer) Add(line *record.Line) error {
	changes, err := f.builder.Add(line)
	for _, c := range changes {
		// The answer to a request may name no run, and then starts a message that is not a run.
		if c.Message.Role == RoleAssistant && line.Kind != record.KindApprovalResolved {
			f.applyChange(c)
		}
	}
	if result := f.threads[getResultKey(line.Thread, line.Run)]; result != nil {
		result.trackVerification(line)
	}
	return err
}

func getResultKey(thread, runID string) string {
	return cmp.Or(wrapNonEmpty("thread ", thread, ""), runID)
}

func (f *FinalAnswerRenderer) applyChange(c Change) {
	m, p := c.Message, c.Part
	key := getResultKey(m.Thread, m.ID)
	if c.Type == MessageStarted {
		if f.threads[key] == nil {
			f.threads[key] = &threadResult{}
			f.results = append(f.results, f.threads[key])
		}
		f.threads[key].startRun(m)
	}
	if f.threads[key] == nil {
		return
	}
	switch a := f.threads[key].last; {
	case a.run.ID != m.ID:
	case c.Type == MessageRetracted:
		a.retracted = true
	case p == nil || p.Depth > 0:
	case p.Type == PartText && p.State != StateOpen:
		if !p.Continues {
			a.blocks = nil
		}
		a.blocks = append(a.blocks, p.Text)
	case p.Code == "output-too-long":
		a.truncated = true
	}
}

// Flush does nothing, because a thread's last run is known only when the input ends.
func (f *FinalAnswerRenderer) Flush() error { return nil }

// Close prints the answers. On a terminal, or if there are several, each ends with a newline.
func (f *FinalAnswerRenderer) Close() error {
	if len(f.results) == 0 {
		f.reportError(exitcode.Failed.Errorf("there is no run in the input, and so no answer"))
		return exitcode.Failed
	}
	out := bufio.NewWriter(f.out)
	for _, thread := range f.results {
		a := thread.findAnswer()
		if a == nil {
			continue
		}
		text := a.resolveText()
		if f.terminal {
			text = textutil.StripControlCharacters(text)
		}
		if (f.terminal || len(f.results) > 1) && text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		_, _ = out.WriteString(text) // Flush returns the error
	}
	result := out.Flush()
	for _, thread := range f.results {
		if err := thread.checkSucceeded(); err != nil {
			f.reportError(err)
			result = cmp.Or[error](result, exitcode.Failed)
		}
	}
	return result
}

// resolveText returns the answer. The run-end has only the end of a very long answer, which is then
// restored from the preceding text blocks.
func (a *answer) resolveText() string {
	if a.retracted {
		return ""
	}
	if a.run.Truncated {
		fullText := strings.Join(a.blocks, "")
		if len(fullText) > len(a.run.Text) && strings.HasSuffix(fullText, a.run.Text) {
			a.run.Text = fullText
			a.run.Truncated = false
		}
	}
	return a.run.Text
}
