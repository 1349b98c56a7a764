package mcp

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestVisible(t *testing.T) {
	for in, want := range map[string]string{
		"plain é 世\r\n\t":    "plain é 世\r\n\t",
		"\x1b[2J\x00\xff":    `\x1b[2J\x00\xff`,
		"a\u202eb\U000e0041": `a\u202eb\U000e0041`,
	} {
		if got := clip(in, 100); got != want {
			t.Errorf("%q is shown as %q, want %q", in, got, want)
		}
	}

	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", `"`, `\`, "\n", "\x00", "\xe4", "世", "\u2028", "<", "\U000e0041", "\ufffd"}
	for range 2000 {
		var in strings.Builder
		for range random.IntN(40) {
			in.WriteString(pieces[random.IntN(len(pieces))])
		}
		limit := 12 + random.IntN(60)
		joined := ""
		for rest := in.String(); rest != ""; {
			text, used := visible(rest, limit)
			hidden := strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) })
			if used == 0 || len(encode(text))-len(`""`) > limit || !utf8.ValidString(text) || hidden {
				t.Fatalf("within %d bytes, %q is shown as %q", limit, rest, text)
			}
			joined, rest = joined+text, rest[used:]
		}
		if all, _ := visible(in.String(), 1<<20); joined != all {
			t.Fatalf("%q is %q in pieces, and %q whole", in.String(), joined, all)
		}
	}
}
