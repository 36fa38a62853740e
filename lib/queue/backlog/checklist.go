package backlog

// This file reads Markdown checklists.

import (
	"errors"
	"io"
	"regexp"
	"strings"
	"sync"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
)

// minChunkBytes is how much Markdown is parsed at once. A syntax tree is many times larger than its text.
const minChunkBytes = 32 << 10

// getCheckboxPattern matches the start of a checklist item. Its groups are the indentation and the mark.
var getCheckboxPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([ \t]*)(?:[-*+]|\d+[.)])[ \t]+\[[ \t\x{a0}]*([-xX/~✓✔]?)[ \t]*\](?:[^(\[]|$)`)
})

// findCheckboxLine returns the offset of the first line that resembles a checklist item, or -1.
func findCheckboxLine(text string) int {
	offset := 0
	for line := range strings.Lines(text) {
		if getCheckboxPattern().MatchString(line) {
			return offset
		}
		offset += len(line)
	}
	return -1
}

// readMarkdown reads a checklist, or a single task if the front matter has an id.
func (b *Backlog) readMarkdown(input *textInput, prefix string) error {
	start := input.locateLine(1)
	frontMatter, body := splitFrontMatter(prefix)
	values, _ := parseFrontMatter(start, frontMatter) // a checklist does not need valid front matter
	hasID := regexp.MustCompile(`(?im)^[ \t]*["']?id["']?[ \t]*:`).MatchString(frontMatter)
	if hasID || len(values) > 0 && len(prefix) < prefixBytes && findCheckboxLine(body) < 0 {
		return b.readTaskFile(input, &task{location: start})
	}
	r := &checklistReader{backlog: b, start: start, parser: parser.New()}
	if len(values) > 0 {
		skippedText := prefix[:len(prefix)-len(body)]
		r.start.line += strings.Count(skippedText, "\n")
		if _, err := input.Discard(len(skippedText)); err != nil {
			return err
		}
	}
	if err := r.readChunks(input); err != nil {
		return err
	}
	if len(b.tasks) == 0 {
		return start.errorf("no tasks found").Hintf("a checklist has lines such as \"- [ ] fix the login\", and a table has a header such as ID,Title")
	}
	return nil
}

type checklistReader struct {
	backlog *Backlog
	parser  parser.Parser
	text    string   // the rest of the current chunk
	offset  int      // in text, of the line at start
	start   location // of the last task
	heading string   // the last one before the current block
}

// readChunks parses input in chunks. Each begins at the last unindented block of the previous one, which may be incomplete there.
func (r *checklistReader) readChunks(input io.Reader) error {
	for isLastChunk := false; !isLastChunk; {
		if len(r.text) > maxTaskBytes {
			return r.start.errorf("the block is longer than %d MiB", maxTaskBytes>>20)
		}
		var chunk strings.Builder
		chunk.WriteString(r.text)
		_, err := io.CopyN(&chunk, input, int64(max(minChunkBytes, len(r.text))))
		if isLastChunk = errors.Is(err, io.EOF); err != nil && !isLastChunk {
			return err
		}
		r.text = chunk.String()
		endOffset := len(r.text)
		if !isLastChunk {
			endOffset = strings.LastIndexByte(r.text, '\n') + 1
		}
		document := r.parser.ParseStringSource(r.text[:endOffset])
		if !isLastChunk {
			endOffset = r.findLastUnindentedBlock(document)
		}
		if err := r.readBlocks(document, endOffset); err != nil {
			return err
		}
		r.advanceTo(endOffset)
		r.text = r.text[endOffset:]
		r.offset = 0
	}
	return nil
}

func (r *checklistReader) advanceTo(offset int) {
	r.start.line += strings.Count(r.text[r.offset:offset], "\n")
	r.offset = offset
}

func (r *checklistReader) findLineStart(node ast.Node) int {
	return strings.LastIndexByte(r.text[:max(node.Pos(), 0)], '\n') + 1
}

// findLastUnindentedBlock returns the offset of the last child of parent, or item of such a list, that is not indented.
func (r *checklistReader) findLastUnindentedBlock(parent ast.Node) int {
	for node := parent.LastChild(); node != nil; node = node.PreviousSibling() {
		offset := r.findLineStart(node)
		if node.Kind() == ast.KindList {
			offset = r.findLastUnindentedBlock(node)
		}
		if offset > 0 && measureIndentation(r.text[offset:]) == 0 {
			return offset
		}
	}
	return 0
}

// readBlocks adds the tasks among the children of parent that begin before endOffset.
func (r *checklistReader) readBlocks(parent ast.Node, endOffset int) error {
	for node := range parent.Children() {
		startOffset := r.findLineStart(node)
		if startOffset >= endOffset {
			break
		}
		nodeEndOffset := endOffset
		if next := node.NextSibling(); next != nil {
			nodeEndOffset = min(endOffset, max(startOffset, r.findLineStart(next)))
		}
		firstLine, _, _ := strings.Cut(r.text[startOffset:], "\n")
		var err error
		switch kind := node.Kind(); {
		case kind == ast.KindHeading:
			r.heading = strings.Clone(strings.Trim(firstLine, "# \t"))
		case kind == ast.KindListItem && getCheckboxPattern().MatchString(firstLine):
			err = r.addItem(firstLine, startOffset, nodeEndOffset)
		case kind == ast.KindList || kind == ast.KindListItem:
			err = r.readBlocks(node, nodeEndOffset)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addItem adds the list item between the offsets, with the indented lines that follow it.
func (r *checklistReader) addItem(firstLine string, startOffset, endOffset int) error {
	for line := range strings.Lines(r.text[endOffset:]) {
		isIndented := measureIndentation(line) > measureIndentation(firstLine)
		if strings.TrimSpace(line) != "" && (!isIndented || getCheckboxPattern().MatchString(line)) {
			break
		}
		endOffset += len(line)
	}
	r.advanceTo(startOffset)
	t := &task{location: r.start, heading: r.heading}
	if mark := getCheckboxPattern().FindStringSubmatch(firstLine)[2]; mark != "" && mark != "/" && mark != "~" {
		t.state = stateFinished
	}
	_, title, _ := strings.Cut(firstLine, "]")
	_, body, _ := strings.Cut(r.text[startOffset:endOffset], "\n")
	prompt := strings.TrimSpace(strings.TrimSpace(title) + "\n" + removeIndentation(body))
	if prompt == "" {
		return nil
	}
	return r.backlog.addTask(t, prompt)
}

// measureIndentation returns the number of spaces and tabs at the start of line.
func measureIndentation(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// removeIndentation removes the indentation that the indented lines of text have in common.
func removeIndentation(text string) string {
	width := len(text)
	for line := range strings.Lines(text) {
		if indentation := measureIndentation(line); indentation > 0 && strings.TrimSpace(line) != "" {
			width = min(width, indentation)
		}
	}
	var result strings.Builder
	for line := range strings.Lines(text) {
		result.WriteString(line[min(width, measureIndentation(line)):])
	}
	return result.String()
}
