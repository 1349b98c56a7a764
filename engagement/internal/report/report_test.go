package report

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markdownhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"

	"engage/attacktree"
	"engage/engagement"
	"engage/findings"
	"engage/internal/safe"
	"engage/scope"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var noon = time.Date(2027, 1, 11, 12, 0, 0, 0, time.UTC)

func written(in *Input, format string) []byte {
	d, _, err := Compose(in)
	return must(Write(must(d, err), format, nil))
}

// saying returns an input in which every text that is not engage's own holds s.
func saying(s string) *Input {
	s = "say " + s + " end"
	asset := findings.Asset{Address: "203.0.113.7", Hostname: s, Port: 443, Protocol: "tcp"}
	finding := func(id string, status engagement.FindingStatus) engagement.Finding {
		return engagement.Finding{
			ID: id, Status: status, Sighting: engagement.Sighting{Run: "run-1"}, Citations: []engagement.Citation{{Run: "run-1", Artifact: s}},
			Finding: findings.Finding{Title: s, Severity: findings.High, Asset: asset, Tool: s, Check: s, Description: s, Remediation: s, Evidence: s, References: []string{s}},
		}
	}
	host := engagement.HostCoverage{Host: s, State: engagement.CoverageBlocked}
	return &Input{
		Generated: noon, Author: s, Scope: must(scope.Parse([]byte("name: t\nauthorization: {reference: T-1}\ntargets: [203.0.113.0/24]"))),
		Status: engagement.Status{Client: s, Reference: s, Objective: s, Findings: map[string]int{"high": 1}, Verdict: engagement.Verdict{
			Result: engagement.Violation, Gaps: []engagement.Gap{{VM: "vm-1", Reason: s}}, Breaches: []engagement.Breach{{Destination: s, Reason: s}},
		}},
		Revisions: []engagement.Revision{{Actor: s, Reason: s}, {Actor: s, Reason: s}},
		Coverage: engagement.Coverage{
			Targets: []engagement.TargetCoverage{{Target: s, Cells: []engagement.CoverageCell{{First: s, State: engagement.CoverageBlocked}}}},
			Hosts:   []engagement.HostCoverage{host}, Outside: []engagement.HostCoverage{host},
		},
		Findings: []engagement.Finding{finding("find-1", engagement.FindingOpen), finding("find-2", engagement.FindingFixed)},
		Services: []engagement.Service{{Service: findings.Service{Asset: asset, Name: s, Banner: s}}},
		Sources:  []engagement.Source{{Name: s, Actor: s, Summary: findings.Summary{Warnings: []string{s}}}},
		Cleanups: []engagement.Cleanup{{CleanupRequest: engagement.CleanupRequest{Target: s, Change: s, Undo: s}}, {Done: &noon, DoneBy: s, Note: s}},
		Runs:     []engagement.Run{{ID: "run-1", Actor: s, Started: &noon, Command: engagement.Command{Argv: []string{s}}}},
		Tree: must(attacktree.New([]attacktree.Node{{
			ID: "vm-1", Kind: attacktree.Branch, Label: s, Runs: []attacktree.Run{{ID: "run-1", Command: s}}, Findings: []attacktree.Finding{{ID: "find-1", Title: s, Severity: "high"}},
		}})),
	}
}

// shape reads a page as a browser does, and returns its elements with the names
// of their attributes, and its text. Code spans and line breaks are only looks.
func shape(page []byte) (elements []string, words string) {
	for n := range must(html.Parse(bytes.NewReader(page))).Descendants() {
		switch {
		case n.Type == html.TextNode:
			words += n.Data
		case n.Data != "code" && n.Data != "br":
			element := n.Data
			for _, a := range n.Attr {
				element += " " + a.Key
			}
			elements = append(elements, element)
		}
	}
	return elements, words
}

// rendered returns the Markdown report as a trusting reader shows it, raw HTML and all.
func rendered(in *Input) []byte {
	var page bytes.Buffer
	reader := goldmark.New(goldmark.WithExtensions(extension.GFM, extension.Footnote, extension.DefinitionList), goldmark.WithRendererOptions(markdownhtml.WithUnsafe()))
	err := reader.Convert(written(in, "markdown"), &page)
	return must(page.Bytes(), err)
}

func staysText(t *testing.T, s string) {
	for name, write := range map[string]func(*Input) []byte{"HTML": func(in *Input) []byte { return written(in, "html") }, "Markdown": rendered} {
		want, _ := shape(write(saying("nothing")))
		page := write(saying(s))
		got, words := shape(page)
		if !slices.Equal(got, want) {
			i := 0
			for i < min(len(got), len(want)) && got[i] == want[i] {
				i++
			}
			t.Errorf("in %s, %q made the elements %q", name, s, got[max(0, i-3):min(i+3, len(got))])
		}
		if findings.Clean(string(page)) != strings.TrimSpace(string(page)) {
			t.Errorf("in %s, %q left a control character", name, s)
		}
		// The remediation follows its heading.
		squeezed := func(s string) string { return strings.Join(strings.Fields(s), "") }
		if !strings.Contains(squeezed(words), squeezed("What to do"+safe.Text("say "+s+" end"))) {
			t.Errorf("in %s, %q is not shown as it is", name, s)
		}
	}
}

func FuzzTextStaysText(f *testing.F) {
	for _, s := range []string{
		`<b id=x>bold</b></pre></td></title></svg><!-- " ' &amp; &#60;`,
		"**a** _b_ ~~c~~ `d` [e](https://example.com) ![f](g) <https://example.com> [^1] $x$ \\",
		"https://example.com www.example.com (WWW.example.com) a@example.com",
		"a | b \\| c \\\\| d `|`",
		"\n# h\n- a\n+ b\n* c\n1. d\n2) e\n> f\n---\n===\n: g\n\n    code\n\t[x]: y\n|a|b|\n|-|-|\n",
		"\n```\n<b>out</b>\n````\n~~~\n",
		"\x1b[2J\x1b]0;title\a\r\x00\u009b\u202e\xff",
		"=SUM(1,2)",
	} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if len(s) < 1000 {
			staysText(t, s)
		}
	})
}

func TestThePageStandsAlone(t *testing.T) {
	in := saying("nothing")
	in.Findings[0].References = []string{"https://example.com/advisory"}
	var policy, css string
	ids, links := map[string]bool{}, []string{}
	for n := range must(html.Parse(bytes.NewReader(written(in, "html")))).Descendants() {
		if n.Type == html.ElementNode && slices.Contains([]string{"script", "link", "img", "iframe", "object", "form"}, n.Data) {
			t.Errorf("it has a <%s>", n.Data)
		}
		if n.Type == html.ElementNode && n.Data == "style" {
			css += n.FirstChild.Data
		}
		for _, a := range n.Attr {
			switch {
			case a.Key == "style" || a.Key == "src":
				t.Errorf("a <%s> has %s, which the policy refuses", n.Data, a.Key)
			case a.Key == "id":
				ids["#"+a.Val] = true
			case a.Key == "href":
				links = append(links, a.Val)
			case strings.HasPrefix(a.Val, "default-src 'none'"):
				policy = a.Val
			}
		}
	}
	sum := sha256.Sum256([]byte(css))
	if !strings.Contains(policy, base64.StdEncoding.EncodeToString(sum[:])) || strings.Contains(css, "url(") || strings.Contains(css, "@import") {
		t.Errorf("the policy %q does not admit the style, or the style loads something", policy)
	}
	if outward := slices.DeleteFunc(links, func(link string) bool { return ids[link] }); !slices.Equal(outward, in.Findings[0].References) {
		t.Errorf("the links that lead nowhere in the page are %q", outward)
	}
}

func TestWhatAReportSays(t *testing.T) {
	in := saying("nothing")
	for i := range 12 {
		f := in.Findings[0]
		f.ID, f.Title, f.Severity, f.Asset, f.Evidence = fmt.Sprint("find-many-", i), "Shared", findings.Critical, findings.Asset{Address: fmt.Sprint("203.0.113.", i)}, "proof of it"
		in.Findings = append(in.Findings, f)
	}
	in.Findings[1].Title = "Mended"
	in.Runs[0].State, in.Runs[0].Conditions = engagement.RunTimedOut, []engagement.Condition{engagement.WasThrottled}
	targets := "name: t\nauthorization: {reference: T-1}\nexclude: [{host: 11.0.0.0, reason: fragile}]\ntargets:\n"
	for i := range maxRows + 1 {
		targets += fmt.Sprintf("- 11.0.%d.%d\n", i/100, i%100*2)
	}
	in.Scope = must(scope.Parse([]byte(targets)))
	md := string(written(in, "markdown"))
	for _, want := range []string{
		"| F1 | critical | Shared | 12 places |", "| `203.0.113.11` | open | `find-many-11` |", "| fixed | Mended (high)", "(timed out; throttled)",
		"**The test left its scope.**", "**1 change made on targets still needs to be undone.**", "| Excluded | 11.0.0.0 (fragile) | enforced |",
	} {
		if !strings.Contains(md, want) {
			t.Errorf("it lacks %q", want)
		}
	}
	if n := strings.Count(md, "proof of it"); n != maxEvidenced || strings.Count(md, "Mended") != 1 {
		t.Errorf("it shows the evidence of %d places, or lists a fixed finding as standing", n)
	}
}
