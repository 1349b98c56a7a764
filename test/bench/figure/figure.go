// Package figure carries samples from benchmarks in any package to the program
// behind `make bench`, as lines of their output: "figure " and then a [Sample] in JSON.
package figure

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"
)

// A Sample is one measurement, with that of its baseline if it has one.
type Sample struct {
	Name     string  `json:"name"`
	Value    float64 `json:"value"`
	Baseline float64 `json:"baseline,omitempty"`
}

const prefix = "figure "

// Add prints a sample. A baseline of zero is none.
func Add(name string, value, baseline float64) {
	line, err := json.Marshal(Sample{name, value, baseline})
	if err != nil {
		panic(fmt.Sprintf("%s measured %v against %v", name, value, baseline))
	}
	fmt.Printf("\n%s%s\n", prefix, line) // package testing may have begun a line
}

// Parse reads a line that Add has printed.
func Parse(line string) (s Sample, ok bool) {
	text, ok := strings.CutPrefix(line, prefix)
	return s, ok && json.Unmarshal([]byte(text), &s) == nil
}

var turns sync.Map

// Pair measures work and its baseline, one straight after the other and each
// first in turn, so that whatever else the machine does falls on both alike.
func Pair(name string, work, baseline func() float64) {
	if _, second := turns.LoadAndDelete(name); second {
		base := baseline()
		Add(name, work(), base)
		return
	}
	turns.Store(name, true)
	Add(name, work(), baseline())
}

// Milliseconds returns how long f takes.
func Milliseconds(f func()) float64 {
	began := time.Now()
	f()
	return Since(began)
}

// Since returns the milliseconds since a time.
func Since(t time.Time) float64 { return time.Since(t).Seconds() * 1000 }
