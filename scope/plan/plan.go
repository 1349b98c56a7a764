// Package plan turns the plan of a scope into commands. It is pure.
package plan

import (
	"fmt"
	"time"

	"engage/scope"
)

// A Schedule is the plan as runs. Its batches run one after another: each is
// tuned to use the engagement's caps alone.
type Schedule struct {
	Batches  []Batch          `json:"batches"`
	Untested []scope.Untested `json:"untested"`
	// Estimate is that of the nmap batches together. It is rough.
	Estimate time.Duration `json:"estimate_ns"`
}

// A Batch is one command in a fresh VM.
type Batch struct {
	// Name is unique in the schedule, and safe as a file name.
	Name string   `json:"name"`
	Step string   `json:"step"`
	Argv []string `json:"argv"`
	// Files go into the guest before the command, by absolute path.
	Files map[string]string `json:"files,omitempty"`
	// Report is where in the guest nmap leaves its XML.
	Report  string        `json:"report,omitempty"`
	Toolkit string        `json:"toolkit,omitempty"`
	Timeout time.Duration `json:"timeout_ns"`
	// Hosts, Ports (on each host) and Estimate are zero for a run step.
	Hosts    int           `json:"hosts,omitempty"`
	Ports    int           `json:"ports,omitempty"`
	Estimate time.Duration `json:"estimate_ns,omitempty"`
}

// Bounds on a schedule. What lies beyond is reported as untested.
const (
	maxBatches  = 10_000
	maxUntested = 1000
)

// Of turns the plan into batches. An nmap step probes only what s allows,
// so call it on the scope that will be enforced.
func Of(s *scope.Scope) Schedule {
	out := Schedule{Batches: []Batch{}, Untested: []scope.Untested{}}
	taken := map[string]bool{}
	for _, step := range s.Plan {
		taken[step.Name] = true
	}
	for _, step := range s.Plan {
		batches := []Batch{{Argv: []string{"/bin/sh", "-c", step.Run}}}
		if step.Nmap != nil {
			sc := scan{scope: s, step: step, room: maxBatches - len(out.Batches)}
			sc.expand()
			batches, out.Untested = sc.batches, append(out.Untested, sc.untested...)
		}
		n := 0
		for _, b := range batches {
			b.Name, b.Step, b.Toolkit, b.Timeout = step.Name, step.Name, step.Toolkit, step.Timeout
			for len(batches) > 1 && taken[b.Name] {
				n++
				b.Name = fmt.Sprintf("%s.%d", step.Name, n)
			}
			taken[b.Name] = true
			if step.Nmap != nil {
				b.Report = "/engage/out/" + b.Name + ".xml"
				b.Argv = append(b.Argv, "-oX", b.Report)
			}
			out.Batches = append(out.Batches, b)
			out.Estimate += b.Estimate
		}
	}
	return out
}
