package main

import (
	"strings"
	"testing"

	"engage/test/bench/figure"
)

func TestSummarize(t *testing.T) {
	pairs := []figure.Sample{{Value: 300, Baseline: 1000}, {Value: 100, Baseline: 100}, {Value: 200, Baseline: 500}}
	alone := []figure.Sample{{Value: 30}, {Value: 2}, {Value: 4}}
	for want, got := range map[string][]string{
		"|200 ms|300|500, bare|0.40|≤ 0.5, met|3":        wanted{unit: "ms", baseline: "bare", atMost: 0.5}.summarize(pairs),
		"|200 /s|100|500, bare|0.40|≥ 0.9, **missed**|3": wanted{unit: "/s", baseline: "bare", atLeast: 0.9}.summarize(pairs),
		"|4.0 ms|30|||≤ 3, **missed**|3":                 wanted{unit: "ms", atMost: 3}.summarize(alone),
		"|4.0 ms|30||||3":                                wanted{unit: "ms", baseline: "absent", atMost: 0.5}.summarize(alone),
	} {
		if line := strings.Join(got, "|"); line != want {
			t.Errorf("got %s, want %s", line, want)
		}
	}
}
