package transcript

import (
	"bufio"
	"cmp"
	"io"
	"strings"

	"convoy/lib/textutil"
)

// NewMarkdownRenderer returns a Renderer that writes a document with a section for each thread.
// Text from users and agents is already Markdown, and is kept as it is. Everything else, such as a
// tool's input and a script's output, is formatted as code.
func NewMarkdownRenderer(w io.Writer) Renderer {
	return &documentRenderer{out: bufio.NewWriter(w), write: writeMarkdownDocument}
}

func writeMarkdownDocument(out *bufio.Writer, messages []*Message) {
	var order []string
	threads := map[string][]*Message{}
	for _, m := range messages {
		if threads[m.Thread] == nil {
			order = append(order, m.Thread)
		}
		threads[m.Thread] = append(threads[m.Thread], m)
	}
	md := markdownWriter{out: out}
	for _, thread := range order {
		md.writeParagraph(wrapNonEmpty("# ", FormatCodeSpan(thread), ""))
		for _, m := range threads[thread] {
			md.writeMessage(m)
		}
	}
}

type markdownWriter struct {
	out     *bufio.Writer
	started bool // something has been written
	inList  bool // the last block was a list item
}

func (md *markdownWriter) writeParagraph(text string) { md.writeBlock(text, false) }

// writeBlock writes text after a blank line, except between two list items.
func (md *markdownWriter) writeBlock(text string, isListItem bool) {
	text = strings.Trim(textutil.StripControlCharacters(text), "\n")
	if text == "" {
		return
	}
	if md.started && (!isListItem || !md.inList) {
		text = "\n" + text
	}
	_, _ = md.out.WriteString(text + "\n") // Flush returns the error
	md.started = true
	md.inList = isListItem
}

func (md *markdownWriter) writeListItem(p *Part, text string) {
	md.writeBlock(formatIndent(p.Depth)+"- "+text, true)
}

func (md *markdownWriter) writeMessage(m *Message) {
	if m.Role == RoleUser {
		md.writeParagraph("## User")
	} else if m.Phase != "" {
		md.writeParagraph("## " + FormatCodeSpan(string(m.Phase)) + wrapNonEmpty(": ", FormatCodeSpan(m.FormatPhaseCommand()), ""))
	} else {
		agent := textutil.JoinNonEmpty(", ", FormatCodeSpan(m.Runtime), FormatCodeSpan(m.Model))
		md.writeParagraph("## Assistant" + wrapNonEmpty(" (", agent, ")"))
	}
	for i, p := range m.Parts {
		if !p.Continues {
			md.writePart(m, p, joinSplitText(p, m.Parts[i+1:]))
		}
	}
	for _, d := range m.Denials {
		md.writeListItem(&Part{}, "**Denied:** "+FormatCodeSpan(m.FormatDenial(d)))
	}
	if m.Role == RoleAssistant {
		outcome := "**" + textutil.FormatOneLine(cmp.Or(m.Outcome, "unfinished"), 20) + "**"
		failure := wrapNonEmpty(": ", FormatCodeSpan(m.FormatFailure()), "")
		md.writeParagraph(textutil.JoinNonEmpty(" · ", outcome+failure, m.FormatTotals()))
	}
}

// joinSplitText returns the text of p, joined with the parts of following that continue it.
func joinSplitText(p *Part, following []*Part) string {
	if p.Type != PartText || len(p.Text) <= splitBlockBytes {
		return p.Text
	}
	blocks := []string{p.Text}
	for _, next := range following {
		if next.Continues {
			blocks = append(blocks, next.Text)
		} else if next.Type == PartText {
			break
		}
	}
	return strings.Join(blocks, "")
}

func (md *markdownWriter) writePart(m *Message, p *Part, text string) {
	switch p.Type {
	case PartText, PartReasoning:
		switch {
		case p.Depth > 0:
			md.writeListItem(p, FormatCodeSpan(text))
		case p.Type == PartReasoning:
			md.writeParagraph("> " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n> "))
		case m.Script:
			md.writeParagraph(FormatCodeBlock("", text))
		default:
			md.writeParagraph(closeCodeFence(textutil.StripControlCharacters(text)))
		}
		if p.State == StatePartial && p.Depth == 0 && !m.Script {
			md.writeParagraph("*(cut short)*")
		}
	case PartStderr:
		md.writeParagraph(FormatCodeBlock("stderr", text))
	case PartTool:
		name, target := m.FormatToolCall(p)
		mark := "→"
		if p.State == StateFailed {
			mark = "✗"
		}
		result := FormatCodeSpan(p.FormatResult())
		md.writeListItem(p, textutil.JoinNonEmpty(" ", "**"+FormatCodeSpan(name)+"**", FormatCodeSpan(target), mark, result))
	case PartApproval:
		decision := p.formatAnswerCommand()
		if p.State != StateOpen {
			decision = p.FormatDecision()
		}
		md.writeListItem(p, "**Asked:** "+FormatCodeSpan(m.FormatRequest(p))+" → "+FormatCodeSpan(decision))
	case PartPlan:
		for _, step := range p.Steps {
			box := "[ ] "
			if step.Status == "completed" {
				box = "[x] "
			}
			md.writeListItem(p, box+FormatCodeSpan(step.Text))
		}
	case PartFile:
		md.writeListItem(p, "**Attached:** "+FormatCodeSpan(p.Name))
	case PartWarning:
		md.writeListItem(p, "**Warning:** "+FormatCodeSpan(text))
	default:
		md.writeListItem(p, "**Notice:** "+FormatCodeSpan(text))
	}
}

// buildBacktickDelimiter returns at least minLength backticks, and more than any consecutive
// sequence in text.
func buildBacktickDelimiter(text string, minLength int) string {
	backtickCount := 0
	for i := range len(text) {
		backtickCount++
		if text[i] != '`' {
			backtickCount = 0
		}
		minLength = max(minLength, backtickCount+1)
	}
	return strings.Repeat("`", minLength)
}

// FormatCodeSpan returns text as a one-line code span, in which no character is markup.
func FormatCodeSpan(text string) string {
	text = textutil.FormatOneLine(text, 1000)
	delimiter := buildBacktickDelimiter(text, 1)
	if len(delimiter) > 1 {
		text = " " + text + " "
	}
	return wrapNonEmpty(delimiter, text, delimiter)
}

// FormatCodeBlock returns text as a fenced code block that text cannot close, or "" if text is empty.
func FormatCodeBlock(info, text string) string {
	text = strings.TrimRight(textutil.StripControlCharacters(text), "\n")
	delimiter := buildBacktickDelimiter(text, 3)
	return wrapNonEmpty(delimiter+info+"\n", text, "\n"+delimiter)
}

// closeCodeFence closes a fenced code block that text leaves open, as interrupted text can. The
// block would otherwise include the rest of the document.
func closeCodeFence(text string) string {
	openFence := ""
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
			continue
		}
		rest := strings.TrimLeft(line, line[:1])
		if openFence == "" && (line[0] == '~' || !strings.Contains(rest, "`")) {
			openFence = line[:len(line)-len(rest)]
		} else if strings.HasPrefix(line, openFence) && strings.TrimSpace(rest) == "" {
			openFence = ""
		}
	}
	return textutil.JoinNonEmpty("\n", strings.TrimRight(text, "\n"), openFence)
}
