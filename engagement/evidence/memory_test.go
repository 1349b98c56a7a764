package evidence_test

import (
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"engage/engagement/evidence"
)

// A gauge reads nothing, and notes how much memory is live when its turn comes.
type gauge struct{ live uint64 }

func (g *gauge) Read([]byte) (int, error) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	g.live = stats.HeapAlloc
	return 0, io.EOF
}

func TestMemoryIsFlat(t *testing.T) {
	const repeats = 15_000
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // what is read ahead grows with the cores
	lines := load(t).lines
	// The first batch of flows, with its entry, is repeated.
	first := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, `{"flow"`) })
	end := first + slices.IndexFunc(lines[first:], func(line string) bool { return strings.HasPrefix(line, `{"entry"`) })
	signed, _ := newForger(t).sign("eng-a", slices.Concat(lines[1:end], slices.Repeat(lines[first-1:end], repeats), lines[end:]))
	text := strings.Join(signed, "")

	var early, late gauge
	tenth := len(text) / 10
	r, err := evidence.Verify(io.MultiReader(
		strings.NewReader(text[:tenth]), &early, strings.NewReader(text[tenth:9*tenth]), &late, strings.NewReader(text[9*tenth:])), evidence.Options{})
	if err != nil || r.Flows < repeats {
		t.Fatalf("got %+v, %v", r, err)
	}
	if late.live > early.live+512<<10 {
		t.Errorf("over %d flows, live memory grew from %d to %d bytes", r.Flows, early.live, late.live)
	}
}
