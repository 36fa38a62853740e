package web

import (
	"strings"
	"testing"
)

func TestRenderMarkdown(t *testing.T) {
	formatLink := func(url, label string) string {
		return `<a href="` + url + `" target="_blank" rel="noopener noreferrer">` + label + `</a>`
	}
	for _, test := range []struct{ name, markdown, expected string }{
		{"emphasis", "*a* **b** ~~c~~", "<p><em>a</em> <strong>b</strong> <del>c</del></p>"},
		{"line break", "a\nb", "<p>a<br>\nb</p>"},
		{"HTML block", "<script>x</script>", "<p>&lt;script&gt;x&lt;/script&gt;</p>"},
		{"inline HTML", "a <b>c</b>", "<p>a &lt;b&gt;c&lt;/b&gt;</p>"},
		{"web link", "[a](https://example.com/?b&amp;c)", formatLink("https://example.com/?b&amp;c", "a")},
		{"mail link", "[a](mailto:b@example.com)", formatLink("mailto:b@example.com", "a")},
		{"bare URL", "www.example.com", formatLink("http://www.example.com", "www.example.com")},
		{"bare URL before a delimiter", "https://example.com/a|b", formatLink("https://example.com/a", "https://example.com/a")},
		{"bare address", "git@example.com", `<span title="git@example.com">git@example.com</span>`},
		{"script link", "[a](javascript:b)", `<span title="javascript:b">a</span>`},
		{"script autolink", "<javascript:b>", `<span title="javascript:b">javascript:b</span>`},
		{"relative link", "[a](/logout)", `<span title="/logout">a</span>`},
		{"image", "![a](https://example.com/b.png)", formatLink("https://example.com/b.png", "Image: a")},
		{"table", "| a |\n|--:|\n| b |", `<td align="right">b</td>`},
		{"task list", "- [x] a", `<li><input checked="" disabled="" type="checkbox"> a</li>`},
		{"too long", "*<*" + strings.Repeat("a", maxMarkdownBytes), `<p class="wrap">*&lt;*a`},
		{"too many delimiters", strings.Repeat(">", maxMarkdownDelimiters+1), `<p class="wrap">&gt;&gt;`},
	} {
		if actual := string(renderMarkdown(test.markdown)); !strings.Contains(actual, test.expected) {
			t.Errorf("%s: expected HTML that contains %q, actual %.200q", test.name, test.expected, actual)
		}
	}
}

func TestTruncateMarkdownStart(t *testing.T) {
	const maxBytes = 8
	for _, test := range []struct{ text, expected string }{
		{"```\nab", "```\nab"},
		{"```\nfirst\nsecond", "```\nsecond"},
		{"text\n```\nfirst\nsecond", "```\nsecond"},
		{"```\ncode\n```\nfirst\nsecond", "second"},
	} {
		if actual := truncateMarkdownStart(test.text, maxBytes); actual != test.expected {
			t.Errorf("%q: expected %q, actual %q", test.text, test.expected, actual)
		}
	}
}
