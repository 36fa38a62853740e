package web

// This file is the only place where untrusted text becomes HTML. The output contains none of
// the author's own HTML, loads no resources, and links only to http, https and mailto URLs.

import (
	"bytes"
	"html/template"
	"io"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/renderer"
	"github.com/yuin/goldmark/v2/renderer/html"
	"github.com/yuin/goldmark/v2/util"

	"convoy/lib/textutil"
)

// Text that exceeds these limits is shown unformatted, because some Markdown takes quadratic time to parse.
const (
	maxMarkdownBytes      = 64 << 10
	maxMarkdownDelimiters = 4000 // characters that can open a link, a block quote or a table cell
)

// These patterns determine where a URL in plain text ends. Goldmark's default extends it to the
// next white space, which would include adjacent punctuation and Markdown delimiters.
const (
	bareHostPattern = `[-a-zA-Z0-9@:%._+~#=]{1,256}\.[a-z]+`
	barePathPattern = `(?:[/#?][-a-zA-Z0-9@:%_+.~#$!?&/=();,'">^{}\[\]` + "`" + `]*)?`
	bareURLPattern  = `^(?:http|https|ftp)://` + bareHostPattern + `(?::\d+)?` + barePathPattern
	bareWWWPattern  = `^www\.` + bareHostPattern + barePathPattern
)

// getMarkdownParser returns a parser for GitHub Flavored Markdown. It has goldmark's default
// parsers and priorities, except for the two that parse HTML, so HTML remains text.
var getMarkdownParser = sync.OnceValue(func() parser.Parser {
	return parser.New(
		parser.WithDefaultParsers(false),
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewBlockquoteParser(), 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(parser.NewLinkParser(), 200),
			util.Prioritized(parser.NewAutoLinkParser(), 300),
			util.Prioritized(parser.NewEmphasisParser(), 500),
		),
		parser.WithParagraphTransformers(util.Prioritized(parser.LinkReferenceParagraphTransformer, 100)),
		parser.WithExtensions(
			extension.NewStrikethroughParser(),
			extension.NewTaskListItemParser(),
			extension.NewTableParser(),
			extension.NewLinkifyParser(
				extension.WithURLRegexp(regexp.MustCompile(bareURLPattern)),
				extension.WithWWWRegexp(regexp.MustCompile(bareWWWPattern)),
			),
		),
	)
})

var getMarkdownRenderer = sync.OnceValue(func() html.Renderer {
	return html.New(
		html.WithHardWraps(),
		html.WithExtensions(
			extension.NewStrikethroughHTMLRenderer(),
			extension.NewTaskListItemHTMLRenderer(),
			// The default is a style attribute, which contentSecurityPolicy blocks.
			extension.NewTableHTMLRenderer(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)),
			safeLinkExtension{},
		),
	)
})

// renderMarkdown converts text to safe HTML.
func renderMarkdown(text string) template.HTML {
	text = textutil.StripControlCharacters(text)
	delimiterCount := strings.Count(text, "[") + strings.Count(text, ">") + strings.Count(text, "|")
	if len(text) > maxMarkdownBytes || delimiterCount > maxMarkdownDelimiters {
		return renderPlainText(text)
	}
	source := []byte(text)
	var out bytes.Buffer
	if err := getMarkdownRenderer().Render(&out, source, getMarkdownParser().Parse(source)); err != nil {
		return renderPlainText(text)
	}
	return template.HTML(out.String())
}

func renderPlainText(text string) template.HTML {
	return template.HTML(`<p class="wrap">` + template.HTMLEscapeString(text) + `</p>`)
}

// truncateMarkdownStart is truncateStart for Markdown: if the removed prefix ends inside a fenced code block, it reopens the block.
func truncateMarkdownStart(text string, maxBytes int) string {
	suffix := truncateStart(text, maxBytes)
	prefix := text[:len(text)-len(suffix)]
	fenceCount := strings.Count("\n"+prefix, "\n```")
	if fenceCount%2 == 1 {
		return "```\n" + suffix
	}
	return suffix
}

// safeLinkExtension replaces goldmark's renderers for links and images with renderLink.
type safeLinkExtension struct{}

func (safeLinkExtension) RendererOptions(*html.Config) []html.Option {
	linkRenderer := html.NodeRendererFunc(renderLink)
	return []html.Option{
		html.WithNodeRenderer(ast.KindLink, linkRenderer),
		html.WithNodeRenderer(ast.KindImage, linkRenderer),
		html.WithNodeRenderer(ast.KindAutoLink, linkRenderer),
	}
}

// renderLink renders a link or an image as an <a> element if isSafeLink allows its destination, and otherwise as a <span>.
func renderLink(w io.Writer, source []byte, node ast.Node, entering bool, _ renderer.Context) (ast.WalkStatus, error) {
	destination, label := getLinkContent(source, node)
	escapedDestination := template.HTMLEscapeString(destination)
	openTag := `<span title="` + escapedDestination + `">`
	closeTag := `</span>`
	if isSafeLink(destination) {
		openTag = `<a href="` + escapedDestination + `" target="_blank" rel="noopener noreferrer">`
		closeTag = `</a>`
	}
	markup := closeTag
	if entering {
		markup = openTag + template.HTMLEscapeString(label)
	}
	_, err := io.WriteString(w, markup)
	return ast.WalkContinue, err
}

// getLinkContent returns the destination of node, and the text that precedes its children.
func getLinkContent(source []byte, node ast.Node) (destination, label string) {
	switch node := node.(type) {
	case *ast.Link:
		return escapeURL(node.Destination.Value(source)), ""
	case *ast.Image:
		return escapeURL(node.Destination.Value(source)), "Image: "
	case *ast.AutoLink:
		destination = node.Destination.Value(source)
		label = node.Label.Value(source)
		if destination == "mailto:"+label {
			// Text such as git@example.com is often not an email address, so it is not linked without "mailto:".
			return label, label
		}
	}
	return destination, label
}

// escapeURL percent-encodes the characters that are not valid in a URL. It undoes the HTML escaping
// of & that util.URLEscape also applies, because renderLink escapes every destination itself.
func escapeURL(destination string) string {
	escaped := string(util.URLEscape([]byte(destination)))
	return strings.ReplaceAll(escaped, "&amp;", "&")
}

func isSafeLink(destination string) bool {
	parsed, err := url.Parse(destination)
	if err != nil {
		return false
	}
	isWebURL := parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
	return isWebURL || parsed.Scheme == "mailto"
}
