package attacktree

import (
	"fmt"
	"slices"
)

// A Plan says what keeping or pruning changes. The caller carries it out. No
// node leaves the tree: runs, findings and flows stay as evidence.
type Plan struct {
	Kept     []string `json:"kept"`      // to be marked Kept
	DeadEnds []string `json:"dead_ends"` // to be marked DeadEnd
	// Free lists the VMs and snapshots to destroy, each before its parent, so
	// that no snapshot goes while a branch still needs it.
	Free []Node `json:"free"`
}

// Keep plans to keep one node and prune its rivals: the other children of its
// parent, with all below them. A rival that is kept itself, or leads to a kept
// node, is left alone. Roots are separate lines of work, and are no rivals.
// A dead end cannot be kept: that would give up the living for what is gone.
func (t *Tree) Keep(id string) (Plan, error) {
	i, err := t.find(id)
	if err != nil {
		return Plan{}, err
	}
	if t.entries[i].Outcome == DeadEnd {
		return Plan{}, fmt.Errorf("%.80q is a dead end, and cannot be kept", id)
	}
	plan := Plan{Kept: []string{id}}
	parent := t.entries[i].parent
	if parent < 0 {
		return plan, nil
	}
	for rival := parent + 1; rival < t.entries[parent].end; rival = t.entries[rival].end {
		if rival != i && t.keptIn(rival, t.entries[rival].end) < 0 {
			t.prune(rival, &plan)
		}
	}
	return plan, nil
}

// Prune plans to give up one node and all below it. It refuses if one of those
// below is kept: a pruned VM cannot be brought back.
func (t *Tree) Prune(id string) (Plan, error) {
	i, err := t.find(id)
	if err != nil {
		return Plan{}, err
	}
	if kept := t.keptIn(i+1, t.entries[i].end); kept >= 0 {
		return Plan{}, fmt.Errorf("%.80q leads to %.80q, which is kept: prune that first", id, t.entries[kept].ID)
	}
	var plan Plan
	t.prune(i, &plan)
	return plan, nil
}

// keptIn returns the first kept entry of a span, or -1.
func (t *Tree) keptIn(from, to int) int {
	for i := from; i < to; i++ {
		if t.entries[i].Outcome == Kept {
			return i
		}
	}
	return -1
}

func (t *Tree) prune(i int, plan *Plan) {
	for _, e := range slices.Backward(t.entries[i:t.entries[i].end]) {
		if e.Outcome != DeadEnd {
			plan.DeadEnds = append(plan.DeadEnds, e.ID)
		}
		if !e.Freed {
			plan.Free = append(plan.Free, e.Node)
		}
	}
}
