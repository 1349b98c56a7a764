package safe_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"engage/internal/safe"
)

var places = map[string]func(string) string{
	"Line": safe.Line, "Text": safe.Text, "Stored": safe.Stored, "Cell": safe.Cell, "Markdown": safe.Markdown,
}

func TestOrdinaryTextStays(t *testing.T) {
	for _, text := range []string{
		"می\u200cخواهم", "PDF\u200cها", // Persian
		"क्\u200dष", "അവന്\u200d", // Hindi, and Malayalam at the end of a word
		"👩\u200d💻", "🏳\ufe0f\u200d🌈", "1\ufe0f\u20e3",
		"9.41\u202fAM", "a\u00a0b", "全角\u3000空白", "cafe\u0301", "\ufffd",
	} {
		for place, clean := range places {
			if got := clean(text); got != text {
				t.Errorf("%s(%+q) = %+q", place, text, got)
			}
		}
	}
}

func TestHiddenTextIsSpelledOut(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b[2J\x00\xff\u009b": `\x1b[2J\x00\xff\u009b`,
		"a\r\n\tb":              `a\r\n\tb`,
		"ب\u202eب\u2066\u200f":  `ب\u202eب\u2066\u200f`,
		"ad\u200dmin\u200b":     `ad\u200dmin\u200b`,
		"a\ufe0f\U000e0041":     `a\ufe0f\U000e0041`,
		"世\U000e0100\U000e0101": `世\U000e0100\U000e0101`,
		"ب\u200c\u200d\u200c":   "ب\u200c" + `\u200d\u200c`,
	} {
		if got := safe.Line(text); got != want {
			t.Errorf("Line(%+q) = %+q, want %+q", text, got, want)
		}
	}
}

func TestEachPlace(t *testing.T) {
	for _, c := range [][2]string{
		{safe.Text("a\r\n\tb\rc"), "a\n\tb\\rc"},
		{safe.Stored("a\r\n\a\r\u202e\u200b\xff"), "a\n" + `\x07\x0d\u202e` + "\u200b" + `\xff`},
		{safe.Cell("=1;@A\n- item"), "'=1;'@A\n- item"},
		{safe.ASCII("café"), `caf\u00e9`},
		{safe.Markdown("[a](http://www.b)\x1b"), `\[a\](http\://www\.b)\\x1b`},
		{safe.MarkdownBlock("````"), "`````text\n````\n`````"},
		{safe.Shorten("世界世界", 3), "世界…"},
		{safe.Head("世界", 5), "世"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestNoPlaceGetsAControl(t *testing.T) {
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\xff", "\xe4\xb8", "\u202e", "\u200d", "\r", "\x1b", "ب"}))
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		for place, clean := range places {
			got := clean(text)
			if !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool {
				return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) && (place == "Line" || r != '\n' && r != '\t')
			}) {
				t.Fatalf("%s(%+q) = %+q", place, text, got)
			}
		}
	})
}

func TestWholeSplitsNoCharacter(t *testing.T) {
	const text = "aé世😀"
	for n := range len(text) + 1 {
		whole, rest := safe.Whole(text[:n])
		if !utf8.ValidString(whole) || whole+rest != text[:n] || utf8.ValidString(text[:n]) && rest != "" {
			t.Errorf("Whole(%q) = %q, %q", text[:n], whole, rest)
		}
	}
	if _, rest := safe.Whole([]byte("a\xff\x80")); len(rest) > 0 {
		t.Errorf("%q waits, though nothing can complete it", rest)
	}
}
