// Package plan turns the plan of a scope into commands. It is pure.
//
// A plan's steps fall into stages. A stage ends before the first step that needs
// what one of its steps finds, so its batches can all be queued at once:
//
//	resolve, discover   where names lead, and which addresses answer
//	nmap                their open ports and services
//	checks, each        what fits each service
//
// What a guest reports only ever chooses among what the scope allows.
package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"go4.org/netipx"

	"engage/scope"
)

// A Schedule is some of the plan as runs. Its batches run one after another: each
// is tuned to use the engagement's caps alone.
type Schedule struct {
	Batches  []Batch
	Untested []scope.Untested
	// Estimate is that of the nmap batches together. It is rough.
	Estimate time.Duration
}

// A Batch is one command in a fresh VM.
type Batch struct {
	// Name is safe as a file name.
	Name string
	Argv []string
	Env  map[string]string
	// Files go into the guest before the command, by absolute path.
	Files   map[string]string
	Toolkit string
	Timeout time.Duration
	// Hosts, Ports (on each host) and Estimate are zero unless it is nmap's.
	Hosts, Ports int
	Estimate     time.Duration

	// Finds says what its output gives to later stages, if anything.
	Finds Finds
	// Probed are the addresses that a batch which finds hosts tries.
	Probed []netipx.IPRange
}

// Digest is the same for batches that do the same.
func (b Batch) Digest() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", b.Name, b.Argv, b.Env, b.Files, b.Toolkit)))
}

// Bounds on a stage. What lies beyond is reported as untested.
const (
	maxBatches  = 10_000
	maxUntested = 1000
)

// A Stage is steps of which none needs what another finds.
type Stage struct {
	steps []scope.Step
	// resolves says that it looks the names up first.
	resolves bool
}

func (st Stage) name() string {
	var names []string
	if st.resolves {
		names = append(names, resolveStep)
	}
	for _, step := range st.steps {
		names = append(names, step.Name)
	}
	return strings.Join(names, ", ")
}

// Stages depends on the scope's file alone, so an approval or a narrower scope
// leaves them as they are.
func Stages(s *scope.Scope) []Stage {
	var stages []Stage
	current := Stage{resolves: slices.ContainsFunc(s.Plan, scansNames(s))}
	findsHosts, findsServices, swept := current.resolves, false, hasSweep(s)
	for _, step := range s.Plan {
		if step.Discover != nil && !swept {
			continue
		}
		if step.Nmap != nil && findsHosts || step.UsesServices() && findsServices {
			stages, current = append(stages, current), Stage{}
			findsHosts, findsServices = false, false
		}
		current.steps = append(current.steps, step)
		findsHosts, findsServices = findsHosts || step.Discover != nil, findsServices || step.Nmap != nil
	}
	if len(current.steps) > 0 {
		stages = append(stages, current)
	}
	return stages
}

// StageNames names the steps of each stage.
func StageNames(s *scope.Scope) []string {
	names := []string{}
	for _, stage := range Stages(s) {
		names = append(names, stage.name())
	}
	return names
}

// Schedule turns the stage into batches, given what the earlier ones found. They
// probe only what s allows, so call it on the scope that will be enforced.
func (st Stage) Schedule(s *scope.Scope, known *Known) Schedule {
	out := Schedule{Untested: []scope.Untested{}}
	taken := map[string]bool{}
	for _, step := range s.Plan {
		taken[step.Name] = true
	}
	caps := capsOf(s, known)
	add := func(step scope.Step, expand func(*scan)) {
		sc := &scan{scope: s, known: known, caps: caps, step: step, room: maxBatches - len(out.Batches)}
		expand(sc)
		n := 0
		for _, b := range sc.batches {
			b.Name, b.Toolkit, b.Timeout = step.Name, step.Toolkit, step.Timeout
			for len(sc.batches) > 1 && taken[b.Name] {
				n++
				b.Name = fmt.Sprintf("%s.%d", step.Name, n)
			}
			taken[b.Name] = true
			if b.Argv[0] == "nmap" {
				b.Argv = append(b.Argv, "-oX", "/engage/out/"+b.Name+".xml")
			}
			out.Batches, out.Estimate = append(out.Batches, b), out.Estimate+b.Estimate
		}
		out.Untested = append(out.Untested, sc.untested...)
	}
	if st.resolves {
		taken[resolveStep] = true
		first := s.Plan[slices.IndexFunc(s.Plan, scansNames(s))]
		add(scope.Step{Line: first.Line, Name: resolveStep, Toolkit: first.Toolkit, Timeout: s.Limits.RunTimeout}, (*scan).resolve)
	}
	for _, step := range st.steps {
		add(step, (*scan).expand)
	}
	return out
}

// Of foresees the whole plan, as if every address answered, each name had an
// IPv4 address of its own, and no service was found.
func Of(s *scope.Scope) Schedule {
	all := Schedule{Untested: []scope.Untested{}}
	for _, stage := range Stages(s) {
		one := stage.Schedule(s, &Known{foreseen: true})
		all = Schedule{append(all.Batches, one.Batches...), append(all.Untested, one.Untested...), all.Estimate + one.Estimate}
	}
	return all
}
