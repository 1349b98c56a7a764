package findings

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"engage/internal/safe"
)

// Bounds on what comes out of a report: bytes for text, items for lists.
const (
	maxWord     = 64
	maxName     = 255
	maxTitle    = 300
	maxURL      = 2 << 10
	maxText     = 8 << 10
	maxEvidence = 16 << 10
	maxList     = 64
	maxScripts  = 128
)

const cutMark = "…[cut]"

// Clean makes text from a person, a guest or a target as safe as that of a
// report: valid UTF-8, with every control character but newline and tab spelled
// out. It cuts nothing but the space at either end.
func Clean(s string) string { return text(s, 4*len(s)+len(cutMark)) }

// text makes s safe to store and to show, and at most limit bytes long.
func text(s string, limit int) string {
	s = safe.Stored(safe.Head(strings.TrimSpace(s), 2*limit+8)) // no text shrinks by more than half
	if len(s) <= limit {
		return s
	}
	return safe.Head(s, limit-len(cutMark)) + cutMark
}

// line is text on one line.
func line(s string, limit int) string {
	if strings.ContainsAny(s, "\n\t") {
		s = strings.Join(strings.Fields(safe.Head(s, 16*limit)), " ")
	}
	return text(s, limit)
}

// identifier is line for a part of a key. When cut it ends in a hash of the
// whole, so that two long names with one beginning stay two.
func identifier(s string, limit int) string {
	whole := line(s, 4*len(s)+len(cutMark))
	if len(whole) <= limit {
		return whole
	}
	sum := sha256.Sum256([]byte(whole))
	tail := fmt.Sprintf("…%x", sum[:8])
	return safe.Head(whole, limit-len(tail)) + tail
}

// list returns the first distinct items that clean does not turn into "".
func list[S ~string](items []S, clean func(string) string) []string {
	var out []string
	for _, item := range items {
		if s := clean(string(item)); s != "" && !slices.Contains(out, s) {
			if out = append(out, s); len(out) == maxList {
				break
			}
		}
	}
	return out
}

// paragraphs joins the parts that are not empty.
func paragraphs(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part = strings.TrimSpace(part); part != "" && !slices.Contains(kept, part) {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, "\n\n")
}
