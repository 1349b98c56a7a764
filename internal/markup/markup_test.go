package markup

import (
	"strings"
	"testing"
)

func TestHTML(t *testing.T) {
	for markdown, want := range map[string]string{
		"Use **TLS 1.2** and `ssl_protocols`.": "<p>Use <strong>TLS 1.2</strong> and <code>ssl_protocols</code>.</p>",
		"# Cause":                              "<h4>Cause</h4>",
		"[RFC](https://example.com/a?b=1&c=2)": `<p><a href="https://example.com/a?b=1&amp;c=2">RFC</a></p>`,
		"<b>bold</b>":                          "<p>&lt;b&gt;bold&lt;/b&gt;</p>",
		"<div>\nkept\n</div>":                  "<p>&lt;div&gt;\nkept\n&lt;/div&gt;</p>",
		"![a *b*](https://example.com/p.png)":  "<p>![a <em>b</em>](https://example.com/p.png)</p>",
		"[here](/e/acme/stop)":                 "<p>[here](/e/acme/stop)</p>",
		"[share](file://host/c)":               "<p>[share](file://host/c)</p>",
		"<ftp://example.com/x>":                "<p>&lt;ftp://example.com/x&gt;</p>",
		"| a |\n|--:|\n| 1 |":                  "<table>\n<thead>\n<tr>\n<th align=\"right\">a</th>\n</tr>\n</thead>\n<tbody>\n<tr>\n<td align=\"right\">1</td>\n</tr>\n</tbody>\n</table>",
	} {
		if got := strings.TrimSpace(HTML(markdown)); got != want {
			t.Errorf("%q gives\n%s\nwant\n%s", markdown, got, want)
		}
	}
}
