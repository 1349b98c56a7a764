package mcp

import (
	"encoding/hex"
	"fmt"
	"strings"

	"engage/engagement"
	"engage/internal/safe"
)

// A place is how much of a run an agent has been told: whole chunks, bytes of
// the next, and blocked destinations.
type place struct {
	chunk, byte, blocks int
	// held is the end of each stream that cannot be shown until more has come.
	// It travels in the cursor, since the other stream's chunks may come between.
	held map[engagement.Stream]string
}

// maxHeld is the most that what is held takes in JSON, when it is spelled out.
const maxHeld = len(`\\u200c\\xff\\xff\\xff`)

func beginning() place { return place{held: map[engagement.Stream]string{}} }

func (p place) cursor() string {
	return strings.TrimRight(fmt.Sprintf("%d.%d.%d.%x.%x", p.chunk, p.byte, p.blocks, p.held[engagement.Stdout], p.held[engagement.Stderr]), ".")
}

func parsePlace(cursor string) (p place, ok bool) {
	if p = beginning(); cursor == "" {
		return p, true
	}
	if _, err := fmt.Sscanf(cursor, "%d.%d.%d", &p.chunk, &p.byte, &p.blocks); err != nil || p.byte < 0 {
		return p, false
	}
	for i, stream := range []engagement.Stream{engagement.Stdout, engagement.Stderr} {
		held, err := hex.DecodeString(strings.Split(cursor+"..", ".")[3+i])
		if err != nil {
			return p, false
		}
		p.held[stream] = string(held)
	}
	return p, true
}

// take adds whole characters of the chunks to the text of their streams, and
// moves past them. It stops when one stream's text is full.
func (p *place) take(chunks []engagement.Chunk, texts map[engagement.Stream]string) (full bool) {
	for _, chunk := range chunks {
		before := texts[chunk.Stream] + p.held[chunk.Stream]
		text, rest := settled(before + string(chunk.Data[min(p.byte, len(chunk.Data)):]))
		_, used := visible(text, maxText)
		texts[chunk.Stream] = text[:used]
		if used < len(text) {
			p.held[chunk.Stream] = before[min(used, len(before)):]
			p.byte += max(0, used-len(before))
			return true
		}
		p.chunk, p.byte, p.held[chunk.Stream] = p.chunk+1, 0, rest
	}
	return false
}

// settled splits off the start of a character, and a joiner that would be
// spelled out unless the right letter follows.
func settled(s string) (text, rest string) {
	text, _ = safe.Whole(s)
	for _, joiner := range []string{"\u200c", "\u200d"} {
		if before, ok := strings.CutSuffix(text, joiner); ok && !strings.HasSuffix(safe.Line(text), joiner) {
			return before, s[len(before):]
		}
	}
	return text, s[len(text):]
}
