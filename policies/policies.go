// Package policies admits or refuses scopes, starts and runs, by rules written
// in Rego.
//
// There are three stages, each a Rego package with a set named deny:
// engage.scope, engage.start and engage.run. An empty set admits. An element is
// a message, or an object with cause and, if it likes, line, fix and code. An
// error, an undefined result, or a result of any other shape refuses.
//
// A team's rules use the same packages. They are compiled and evaluated apart
// from the built-in ones, so they can add refusals and cannot remove any.
// docs/policies.md describes the input.
package policies

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"engage/scope"
)

// A Set is the built-in policies and a team's. It is safe for concurrent use.
type Set struct {
	builtin, team stages
}

var loadBuiltin = sync.OnceValues(func() (stages, error) {
	return compile(context.Background(), builtinFiles, "built-in")
})

// Load compiles the built-in policies, and the .rego files under teamDir unless
// that is empty. A folder that is missing, or whose rules could never apply, is
// an error: a team that believes in a rule must not run without it.
func Load(ctx context.Context, teamDir string) (*Set, error) {
	builtin, err := loadBuiltin()
	if err != nil {
		return nil, err
	}
	set := &Set{builtin: builtin}
	if teamDir != "" {
		if set.team, err = compileDir(ctx, teamDir); err != nil {
			return nil, fmt.Errorf("the policies in %s: %w", teamDir, err)
		}
	}
	return set, nil
}

// An Actor is who asks.
type Actor struct {
	Name string `json:"name"`
	// Role is admin, operator, agent or viewer, in this engagement.
	Role string `json:"role"`
}

// AdmitScope holds a scope to the address table and to the team's rules. Its
// error is always [scope.Problems].
func (set *Set) AdmitScope(ctx context.Context, s *scope.Scope) error {
	if unenforceable := s.Unenforceable(); len(unenforceable) > 0 {
		return unenforceable
	}
	return problems(set.denials(ctx, stageScope, s, nil))
}

// A Start asks to open an engagement, or to amend one.
type Start struct {
	Actor Actor
	Amend bool
	Now   time.Time
}

// AdmitStart is AdmitScope, and the rules that apply only when packets are
// about to be sent. Its error is always [scope.Problems].
func (set *Set) AdmitStart(ctx context.Context, s *scope.Scope, start Start) error {
	if err := set.AdmitScope(ctx, s); err != nil {
		return err
	}
	open, next := s.Window.At(start.Now, start.Now)
	return problems(set.denials(ctx, stageStart, s, object{
		"actor": start.Actor,
		"start": object{"amend": start.Amend, "window_open": open, "window_over": next.IsZero()},
	}))
}

// A Kind is a kind of work.
type Kind string

// The kinds of work.
const (
	KindRun      Kind = "run"      // a command in a fresh VM
	KindPlan     Kind = "plan"     // the same, from the scope's plan
	KindExec     Kind = "exec"     // a command in a VM that stays
	KindVM       Kind = "vm"       // a new VM that stays
	KindFork     Kind = "fork"     // new VMs from a snapshot
	KindSnapshot Kind = "snapshot" // a snapshot of a VM
	KindExtend   Kind = "extend"   // a longer life for a VM
	KindDial     Kind = "dial"     // a connection from inside a VM
	KindCopyIn   Kind = "copy_in"  // files into a VM
	KindCopyOut  Kind = "copy_out" // files out of one
	KindInput    Kind = "input"    // input to a running command
)

// Usage is what an actor has used, or its budget, where zero is no bound.
type Usage struct {
	Runs      int `json:"runs"`
	VMs       int `json:"vms"` // alive at once
	VMSeconds int `json:"vm_seconds"`
}

// A Run asks for work in an engagement.
type Run struct {
	Actor   Actor
	Kind    Kind
	Command []string
	Toolkit string
	// Timeout is that of the command, or the whole life of a VM that stays.
	Timeout time.Duration
	// Shell is set for a command on a terminal that lasts as long as its VM, whose life Timeout is then.
	Shell  bool
	Reason string
	// Impact is the command's class, and Critical has the hosts of the critical targets that it names.
	Impact   scope.Impact
	Critical []string
	// Count is the number of VMs that a fork makes. Zero means one.
	Count int
	// VMTime is the longest that the new VMs can live, in all, or what an
	// extension adds.
	VMTime time.Duration
	// Used does not include this request.
	Budget, Used Usage
}

// The codes of a [Refusal].
const (
	CodeBudget   = "budget"
	CodePolicy   = "policy"
	CodeApproval = "approval"
)

// A Refusal says why work was not admitted.
type Refusal struct {
	// Code is CodeApproval if a person's word is all that is missing, CodeBudget if
	// only the budget stands in the way besides, and otherwise CodePolicy.
	Code   string `json:"code"`
	Reason string `json:"reason"`
}

func (r *Refusal) Error() string { return r.Reason }

// AdmitRun admits one piece of work. Its error is always a [*Refusal].
func (set *Set) AdmitRun(ctx context.Context, s *scope.Scope, run Run) error {
	denials := set.denials(ctx, stageRun, s, object{
		"actor":  run.Actor,
		"budget": run.Budget,
		"used":   run.Used,
		"run": object{
			"kind":            run.Kind,
			"command":         append([]string{}, run.Command...),
			"toolkit":         run.Toolkit,
			"timeout_seconds": run.Timeout.Seconds(),
			"shell":           run.Shell,
			"reason":          run.Reason,
			"vm_seconds":      run.VMTime.Seconds(),
			"impact":          cmp.Or(run.Impact, scope.Ordinary),
			"critical":        append([]string{}, run.Critical...),
			"count":           max(run.Count, 1),
		},
	})
	if len(denials) == 0 {
		return nil
	}
	refusal := &Refusal{Code: CodeApproval}
	// Nobody is asked about what would be refused all the same.
	if others := slices.DeleteFunc(slices.Clone(denials), func(d denial) bool { return d.Code == CodeApproval }); len(others) > 0 {
		refusal.Code, denials = CodeBudget, others
	}
	var reasons []string
	for _, d := range denials {
		if d.Code != refusal.Code {
			refusal.Code = CodePolicy
		}
		reasons = append(reasons, d.Message())
	}
	refusal.Reason = strings.Join(reasons, "\n")
	return refusal
}

// maxDenials keeps the answer readable when one mistake is made on every line.
const maxDenials = 100

// denials returns the denials of both sets of rules, in the order of the file.
func (set *Set) denials(ctx context.Context, stage string, s *scope.Scope, request object) []denial {
	denials := set.builtin.eval(ctx, stage, input(s, request, builtinEntries(stage)))
	if _, ok := set.team[stage]; ok {
		denials = append(denials, set.team.eval(ctx, stage, input(s, request, teamEntries(stage)))...)
	}
	slices.SortFunc(denials, func(a, b denial) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Cause, b.Cause))
	})
	if len(denials) > maxDenials {
		more := scope.Problem{Line: denials[maxDenials].Line, Cause: fmt.Sprintf("there are more; only %d are shown", maxDenials)}
		denials = append(denials[:maxDenials], denial{Problem: more})
	}
	return denials
}

func problems(denials []denial) error {
	if len(denials) == 0 {
		return nil
	}
	var ps scope.Problems
	for _, d := range denials {
		d.Line = max(d.Line, 1)
		ps = append(ps, d.Problem)
	}
	return ps
}
