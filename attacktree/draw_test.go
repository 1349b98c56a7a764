package attacktree

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"image"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
)

func drawn(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var b strings.Builder
	if err := write(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestText(t *testing.T) {
	equal(t, "drawing", "\n"+drawn(t, build(t, sample()).WriteText), `
login (vm-1)  [vm, open, running]
│  $ login → exit 0
│  $ logout → exit 0
└─ snap-1  [snapshot, open]
   │  # signed in
   ├─ vm-2  [branch, open]
   │  │  $ get /admin → exit 0
   │  └─ snap-2  [snapshot, open]
   │     └─ export (vm-5)  [branch, kept, running]
   │           $ get /admin/export → exit 0
   │           $ sleep 600 → running
   │           ! high: Export needs no role
   │           ! info: Old banner
   ├─ vm-3  [branch, open]
   └─ vm-4  [branch, dead end, freed]
         $ get /billing → exit 22
vm-6  [vm, open]
`)
}

func TestLongNodesAreCut(t *testing.T) {
	n := Node{ID: "a", Kind: Branch, Runs: make([]Run, 50), Findings: make([]Finding, 9)}
	n.Runs[49] = Run{Command: strings.Repeat("漢", 500), Exit: new(1)}
	n.Findings[8] = Finding{Title: "Worst", Severity: "critical"}
	text := drawn(t, build(t, []Node{n}).WriteText)
	for _, want := range []string{"… 45 earlier\n", "$ " + strings.Repeat("漢", 44) + "… → exit 1\n   ! critical: Worst\n", "… 4 more\n"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestJSON(t *testing.T) {
	tree := build(t, sample())
	var back document
	if err := json.Unmarshal([]byte(drawn(t, tree.WriteJSON)), &back); err != nil {
		t.Fatal(err)
	}
	equal(t, "read back", back, document{1, tree.Nodes()})
}

// svgLinks checks that a drawing is well-formed and made only of what a strict
// content security policy admits. It returns the links.
func svgLinks(t *testing.T, svg string) (links []string) {
	t.Helper()
	for d := xml.NewDecoder(strings.NewReader(svg)); ; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return links
		} else if err != nil {
			t.Fatalf("%v in %s", err, svg)
		}
		element, ok := token.(xml.StartElement)
		if ok && !slices.Contains([]string{"svg", "g", "a", "path", "rect", "text", "title"}, element.Name.Local) {
			t.Fatalf("element %s in %s", element.Name.Local, svg)
		}
		for _, a := range element.Attr {
			if name := a.Name.Local; name == "href" {
				links = append(links, a.Value)
			} else if name == "style" || name == "id" || strings.HasPrefix(name, "on") {
				t.Fatalf("attribute %s in %s", name, svg)
			}
		}
	}
}

func TestSVGLinks(t *testing.T) {
	tree := build(t, sample()[1:2])
	for link, allowed := range map[string]bool{
		`/vms/1?a=1&b="2"`: true, "#vm-1": true, "https://example.com/": true,
		"": false, "javascript:void(0)": false, "JavaScript:void(0)": false, "data:text/html,x": false, "//example.com": false, "/\t/example.com": false,
	} {
		svg := drawn(t, func(w io.Writer) error { return tree.WriteSVG(w, func(Node) string { return link }) })
		equal(t, "links to "+link, slices.Equal(svgLinks(t, svg), []string{link}), allowed)
	}
	empty := build(t, nil)
	equal(t, "an empty tree", svgLinks(t, drawn(t, func(w io.Writer) error { return empty.WriteSVG(w, nil) })), nil)
}

func TestCardsNeverOverlap(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		cards, width, height := build(t, randomNodes(random)).layout()
		var placed []image.Rectangle
		for _, c := range cards {
			box := image.Rect(c.x, c.y, c.x+c.w, c.y+c.h)
			if !box.In(image.Rect(0, 0, width, height)) || slices.ContainsFunc(placed, box.Overlaps) {
				t.Fatalf("%v is outside %dx%d, or on one of %v", box, width, height, placed)
			}
			placed = append(placed, box)
		}
	}
}

var dotNode = regexp.MustCompile(`^  n0 \[label="(?:[^"\\&]|\\["\\l]|&amp;)*", style="solid", color=black\];$`)

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"</text><script>x</script>", `"]; n9 [URL="x`, `\`, `\N &#10;`, "\x1b[2J\r\n└─ forged", "\u202e\x00\xff\uffff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		tree := build(t, []Node{{
			ID: "n" + s, Kind: Branch, Label: s, Note: "n" + s, State: s,
			Runs: []Run{{Command: s, State: s}}, Findings: []Finding{{Title: s, Severity: s}},
		}})
		text, dot := drawn(t, tree.WriteText), drawn(t, tree.WriteDOT)
		svg := drawn(t, func(w io.Writer) error { return tree.WriteSVG(w, nil) })
		equal(t, "lines of text", strings.Count(text, "\n"), 4)
		if lines := strings.Split(dot, "\n"); len(lines) != 6 || !dotNode.MatchString(lines[3]) {
			t.Errorf("DOT: %s", dot)
		}
		equal(t, "links", svgLinks(t, svg), nil)
		if strings.ContainsFunc(text+dot+svg, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("an invisible character in %q", text+dot+svg)
		}
	})
}
