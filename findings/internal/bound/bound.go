// Package bound makes the text and the lists of a report safe to store, and of bounded size.
package bound

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"engage/internal/safe"
)

// Bounds on what comes out of a report: bytes for text, items for lists.
const (
	Word     = 64
	Name     = 255
	Title    = 300
	URL      = 2 << 10
	Prose    = 8 << 10
	Evidence = 16 << 10
	Written  = 32 << 10 // prose that a person writes
	Items    = 64
)

// CutMark ends text that was cut.
const CutMark = "…[cut]"

// Text makes s safe to store and to show, and at most limit bytes long.
func Text(s string, limit int) string {
	s = safe.Stored(safe.Head(strings.TrimSpace(s), 2*limit+8)) // no text shrinks by more than half
	if len(s) <= limit {
		return s
	}
	return safe.Head(s, limit-len(CutMark)) + CutMark
}

// Line is Text on one line.
func Line(s string, limit int) string {
	if strings.ContainsAny(s, "\n\t") {
		s = strings.Join(strings.Fields(safe.Head(s, 16*limit)), " ")
	}
	return Text(s, limit)
}

// Identifier is Line for a part of a key. When cut it ends in a hash of the
// whole, so that two long names with one beginning stay two.
func Identifier(s string, limit int) string {
	whole := Line(s, 4*len(s)+len(CutMark))
	if len(whole) <= limit {
		return whole
	}
	sum := sha256.Sum256([]byte(whole))
	tail := fmt.Sprintf("…%x", sum[:8])
	return safe.Head(whole, limit-len(tail)) + tail
}

// List returns the first distinct items that clean does not turn into "".
func List[S ~string](items []S, clean func(string) string) []string {
	var out []string
	for _, item := range items {
		if s := clean(string(item)); s != "" && !slices.Contains(out, s) {
			if out = append(out, s); len(out) == Items {
				break
			}
		}
	}
	return out
}

// Paragraphs joins the parts that are not empty.
func Paragraphs(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part = strings.TrimSpace(part); part != "" && !slices.Contains(kept, part) {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, "\n\n")
}
