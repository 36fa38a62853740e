package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cpuguy83/go-md2man/v2/md2man"
)

// renderRoff converts markdown, a page without its title line, to roff.
func renderRoff(name, section, markdown string) []byte {
	markdown = commentLine.ReplaceAllString(markdown, "")
	markdown = optionItem.ReplaceAllString(markdown, "$1\n: $2\n")
	rendered := string(md2man.Render([]byte("# TITLE\n" + markdown)))
	preamble, body, _ := strings.Cut(rendered, ".nh\n.TH TITLE")
	body = asciiEscaper.Replace(tableBlock.ReplaceAllStringFunc(body, wrapTableCells))
	body = emptyParagraph.ReplaceAllString(codeIndenter.Replace(body), "$1")
	// Justification and hyphenation are disabled, so that a search in the pager finds every flag.
	return fmt.Appendf(nil, "%s.TH %s %s \"\" Convoy \"Convoy Manual\"\n.nr HY 0\n.nh\n.ds AD l\n.ad l%s", preamble, strings.ToUpper(name), section, body)
}

var (
	commentLine = regexp.MustCompile(`(?m)^<!--.*-->\n`)
	// optionItem matches a list item that consists of a term, a hard line break and a description.
	// It becomes a definition list entry, which md2man supports and GitHub does not.
	optionItem = regexp.MustCompile(`(?m)^- (.+)\\\n  (.+)$`)

	// asciiEscaper stops roff from replacing ASCII characters with typographic ones, so that examples can be copied.
	asciiEscaper   = strings.NewReplacer(`\\`, `\e`, `\-`, `\-`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "^", `\(ha`, "~", `\(ti`)
	codeIndenter   = strings.NewReplacer("\n.EX\n", "\n.PP\n.RS 4\n.EX\n", "\n.EE\n", "\n.EE\n.RE\n")
	emptyParagraph = regexp.MustCompile(`(?m)(^\.S[HS] .*\n)\.PP\n`)
	fontEscape     = regexp.MustCompile(`\\(f[BIRP]|&)`)
	tableBlock     = regexp.MustCompile(`(?s)\n\.TS\n.*?\n\.TE\n`)
)

// wrapTableCells enables line wrapping in every cell of a tbl(1) table, so that the table
// fits the terminal. md2man enables it only for some long cells.
func wrapTableCells(table string) string {
	lines := strings.Split(strings.NewReplacer("T{\n", "", "\nT}", "", `\\|`, "|").Replace(strings.TrimSpace(table)), "\n")
	rows := lines[4 : len(lines)-1] // skips .TS, the options line, two format lines and the final .TE
	var output strings.Builder
	fmt.Fprintf(&output, "\n.PP\n.TS\nallbox;\n%s.\n", buildColumnFormat(rows))
	for _, row := range rows {
		fmt.Fprintf(&output, "T{\n\\&%s\nT}\n", strings.ReplaceAll(row, "\t", "\nT}\tT{\n\\&"))
	}
	return output.String() + ".TE\n"
}

// buildColumnFormat returns the tbl(1) format line for rows. The column with the most text
// expands to the remaining width. Each other column gets at most an equal share of an
// 80-column page, but is never narrower than its longest word.
func buildColumnFormat(rows []string) string {
	const textWidth = 54 // 80 columns less the margins and the table's borders
	columnCount := strings.Count(rows[0], "\t") + 1
	totalLength := make([]int, columnCount)
	longestCell := make([]int, columnCount)
	longestWord := make([]int, columnCount)
	for _, row := range rows {
		for i, cell := range strings.Split(fontEscape.ReplaceAllString(row, ""), "\t") {
			totalLength[i] += len(cell)
			longestCell[i] = max(longestCell[i], utf8.RuneCountInString(cell))
			for word := range strings.FieldsSeq(cell) {
				longestWord[i] = max(longestWord[i], utf8.RuneCountInString(word))
			}
		}
	}
	formats := make([]string, columnCount)
	for i := range formats {
		formats[i] = fmt.Sprintf("lw(%dn)", max(longestWord[i], min(longestCell[i], textWidth/columnCount)))
	}
	formats[slices.Index(totalLength, slices.Max(totalLength))] = "lx"
	return strings.Join(formats, " ")
}
