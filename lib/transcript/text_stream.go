package transcript

// This file renders streaming text, reasoning and stderr for TextRenderer.

import (
	"regexp"
	"strings"
	"sync"

	"convoy/lib/textutil"
)

// maxPendingBytes limits the text that is buffered until its line or escape sequence ends.
const maxPendingBytes = 4 << 10

// A textBuffer holds the text of one part that has not been printed yet.
type textBuffer struct {
	pending        string
	started        bool // something other than blank lines has been printed
	blankLineCount int  // blank lines that are printed if more follows
}

// incompleteEscapePattern matches an incomplete escape sequence at the end of a text.
var incompleteEscapePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)$`)
})

// renderText prints the text that c appended to a text, reasoning or stderr part.
func (t *TextRenderer) renderText(s *messageRenderState, c Change) {
	p := c.Part
	f := s.buffers[p]
	if f == nil {
		f = &textBuffer{started: p.Continues}
		s.buffers[p] = f
		if p.Continues && t.lastMessage == s && t.lineOwner != nil && t.lineOwner.Type == PartText {
			t.lineOwner = p
		} else if p.Type == PartText && !p.Continues && t.lastMessage == s && t.lastKind == PartText {
			t.lastKind = PartReasoning // a different type makes beginLine separate the two blocks
		}
	}
	if c.Replaced {
		t.flushText(s, p, f, true)
		t.writeAnnotation(s, p, "[replaced by what follows]")
	}
	f.pending += c.Text
	t.flushText(s, p, f, p.State != StateOpen)
	if p.State == StatePartial && !s.Script { // for a script, the outcome line says why it stopped
		t.writeAnnotation(s, p, "[cut short]")
	}
	if p.State != StateOpen {
		delete(s.buffers, p)
	}
}

// writeAnnotation ends the text of p with note.
func (t *TextRenderer) writeAnnotation(s *messageRenderState, p *Part, note string) {
	if t.lineOwner == p {
		note = " " + note
	} else {
		t.beginLine(s, p.Type, p.Depth)
	}
	t.writeStyled(yellow, note)
	t.endLine()
}

// flushText prints the buffered text of p. Unless force is true, it keeps an incomplete escape
// sequence, and an incomplete line if other output could interrupt that line.
func (t *TextRenderer) flushText(s *messageRenderState, p *Part, f *textBuffer, force bool) {
	size := len(f.pending)
	rest := f.pending[strings.LastIndexByte(f.pending, '\n')+1:]
	if !force && len(rest) <= maxPendingBytes {
		if t.isInterleaved() || p.Depth > 0 || p.Type == PartStderr {
			size -= len(rest)
		} else if strings.Contains(rest, "\x1b") {
			size -= len(incompleteEscapePattern().FindString(rest))
		}
	}
	color, prefix := plain, ""
	switch p.Type {
	case PartReasoning:
		color, prefix = dim, "┊ "
	case PartStderr:
		color, prefix = yellow, "2> "
	}
	for line := range strings.Lines(textutil.StripControlCharacters(f.pending[:size])) {
		line, hasNewline := strings.CutSuffix(line, "\n")
		if t.lineOwner != p {
			if line == "" {
				f.blankLineCount++
				continue
			}
			for ; f.started && f.blankLineCount > 0; f.blankLineCount-- {
				t.beginLine(s, p.Type, p.Depth)
				t.writeStyled(color, strings.TrimSpace(prefix))
				t.endLine()
			}
			t.beginLine(s, p.Type, p.Depth)
			t.lineOwner = p
			f.started = true
			f.blankLineCount = 0
			line = prefix + line
		}
		t.writeStyled(color, line)
		if hasNewline {
			t.endLine()
		}
	}
	f.pending = f.pending[size:]
}
