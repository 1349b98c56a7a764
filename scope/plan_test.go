package scope_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"engage/scope"
	"engage/scope/plan"
)

// The batches must probe each allowed pair that the step asks for once, and no other.
func TestScheduleAgainstReference(t *testing.T) {
	for seed := range uint64(150) {
		s, allows := scope.RandomScope(t, seed, fmt.Sprintf("limits: {packets_per_second: %d}\n"+
			"plan: [{nmap: {ports: [1-2, 79-81, 65535], udp: [2, 80]}, timeout: 20s}]", 1+seed%20))
		var probed []scope.Box
		for _, b := range plan.Of(s).Batches {
			probed = append(probed, probesOf(t, b)...)
		}
		for _, d := range scope.ModelDests {
			want := 0
			if s.Plan[0].Nmap.Ports.Contains(d.Proto, d.Port) && allows(d) {
				want = 1
			}
			if got := scope.CountHolding(probed, d); got != want {
				t.Fatalf("seed %d: %s is probed %d times, want %d", seed, d, got, want)
			}
		}
	}
}

// probesOf reads a batch as nmap would.
func probesOf(t *testing.T, b plan.Batch) (boxes []scope.Box) {
	t.Helper()
	proto := "tcp/"
	if slices.Contains(b.Argv, "-sU") {
		proto = "udp/"
	}
	var ports scope.Ports
	if err := ports.UnmarshalText([]byte(proto + strings.ReplaceAll(option(b, "-p"), ",", ","+proto))); err != nil {
		t.Fatal(err)
	}
	for host := range strings.FieldsSeq(b.Files[option(b, "-iL")]) {
		e, err := scope.ParseEntry(host)
		if err != nil || e.First.Is6() != slices.Contains(b.Argv, "-6") {
			t.Fatalf("%s in %v: %v", host, b.Argv, err)
		}
		for _, r := range ports {
			boxes = append(boxes, scope.Box{First: e.First, Last: e.Last, PortRange: r})
		}
	}
	return boxes
}

func option(b plan.Batch, name string) string {
	if i := slices.Index(b.Argv, name); i >= 0 {
		return b.Argv[i+1]
	}
	return ""
}
