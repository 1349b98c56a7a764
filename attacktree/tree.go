// Package attacktree holds the tree of an engagement's snapshots and branches:
// what was tried from where, what came of it, and what may be pruned. It draws
// the tree as text, JSON, DOT and SVG, and touches no file, clock or network.
//
// Labels, notes, commands and titles come from agents and targets. Every
// drawing bounds them and keeps them text.
//
// # JSON
//
// A tree is {"version": 1, "nodes": [...]}: a flat list of [Node], each after
// its parent, in the order of the drawings.
package attacktree

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Kind says what a node is.
type Kind string

// The kinds of node.
const (
	Branch   Kind = "branch"   // a VM: fresh if it is a root, otherwise forked from its parent
	Snapshot Kind = "snapshot" // the saved state of its parent
)

// An Outcome is the tester's judgement of a node.
type Outcome string

// The outcomes.
const (
	Open    Outcome = "open"
	Kept    Outcome = "kept"
	DeadEnd Outcome = "dead_end"
)

// ParseOutcome reads an outcome as people type it.
func ParseOutcome(s string) (Outcome, error) {
	o := Outcome(strings.NewReplacer(" ", "_", "-", "_").Replace(strings.ToLower(strings.TrimSpace(s))))
	if o != Open && o != Kept && o != DeadEnd {
		return "", fmt.Errorf("unknown outcome %.40q: use open, kept or dead-end", s)
	}
	return o, nil
}

// A Node is a snapshot or a branch.
type Node struct {
	ID      string    `json:"id"`
	Parent  string    `json:"parent,omitempty"` // empty for a root
	Kind    Kind      `json:"kind"`
	Label   string    `json:"label,omitempty"`
	Note    string    `json:"note,omitempty"`
	Outcome Outcome   `json:"outcome"`         // empty is read as Open
	State   string    `json:"state,omitempty"` // shown as it is, such as "running"
	Created time.Time `json:"created,omitzero"`
	// Freed means that the VM or the snapshot's files are gone. The node stays as evidence.
	Freed    bool      `json:"freed,omitempty"`
	Runs     []Run     `json:"runs,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
}

// A Run is a command that ran in a branch.
type Run struct {
	ID      string `json:"id"`
	Command string `json:"command"`
	State   string `json:"state,omitempty"` // shown when there is no exit status, such as "lost"
	Exit    *int   `json:"exit,omitempty"`
	// Started tells which runs a snapshot holds: those not after its Created.
	Started time.Time `json:"started,omitzero"`
}

// A Finding names something that was found in a branch.
type Finding struct {
	ID       string `json:"id"`
	Title    string `json:"title"`
	Severity string `json:"severity"`
	Run      string `json:"run,omitempty"` // the ID of the run that found it
}

// ErrNoNode is wrapped by the error for an ID that is not in the tree.
var ErrNoNode = errors.New("not in the tree")

// A Tree is a forest of nodes. It never changes, and is safe for concurrent use.
type Tree struct {
	entries []entry // depth first, so a subtree is a span
	index   map[string]int
}

type entry struct {
	Node
	parent int  // -1 for a root
	depth  int  // 0 for a root
	end    int  // just past the last descendant
	last   bool // it has no later sibling
}

// New builds a tree from nodes in any order. Siblings are ordered by Created
// and runs by Started; ties keep the order given.
func New(nodes []Node) (*Tree, error) {
	known := make(map[string]bool, len(nodes))
	for _, n := range nodes {
		if n.ID == "" || known[n.ID] {
			return nil, fmt.Errorf("node ID %.80q is empty or used twice", n.ID)
		}
		known[n.ID] = true
	}
	children := map[string][]Node{}
	for _, n := range nodes {
		if n.Outcome == "" {
			n.Outcome = Open
		}
		switch {
		case n.Kind != Branch && n.Kind != Snapshot:
			return nil, fmt.Errorf("node %.80q has the unknown kind %.40q", n.ID, n.Kind)
		case n.Outcome != Open && n.Outcome != Kept && n.Outcome != DeadEnd:
			return nil, fmt.Errorf("node %.80q has the unknown outcome %.40q", n.ID, n.Outcome)
		case n.Parent != "" && !known[n.Parent]:
			return nil, fmt.Errorf("the parent %.80q of node %.80q is %w", n.Parent, n.ID, ErrNoNode)
		}
		n.Runs, n.Findings = slices.Clone(n.Runs), slices.Clone(n.Findings)
		slices.SortStableFunc(n.Runs, func(a, b Run) int { return compareStarts(a.Started, b.Started) })
		children[n.Parent] = append(children[n.Parent], n)
	}
	t := &Tree{index: make(map[string]int, len(nodes))}
	t.add(children, "", -1, 0)
	for _, n := range nodes {
		if _, reached := t.index[n.ID]; !reached {
			return nil, fmt.Errorf("the ancestors of node %.80q form a cycle", n.ID)
		}
	}
	return t, nil
}

// compareStarts puts runs that have not started last.
func compareStarts(a, b time.Time) int {
	if a.IsZero() != b.IsZero() {
		return b.Compare(a)
	}
	return a.Compare(b)
}

func (t *Tree) add(children map[string][]Node, id string, parent, depth int) {
	siblings := children[id]
	slices.SortStableFunc(siblings, func(a, b Node) int { return a.Created.Compare(b.Created) })
	for k, n := range siblings {
		i := len(t.entries)
		t.index[n.ID] = i
		t.entries = append(t.entries, entry{Node: n, parent: parent, depth: depth, last: k == len(siblings)-1})
		t.add(children, n.ID, i, depth+1)
		t.entries[i].end = len(t.entries)
	}
}

// Nodes returns every node, each after its parent, in the order of the drawings.
func (t *Tree) Nodes() []Node {
	nodes := make([]Node, len(t.entries))
	for i, e := range t.entries {
		nodes[i] = e.Node
	}
	return nodes
}

func (t *Tree) find(id string) (int, error) {
	i, ok := t.index[id]
	if !ok {
		return 0, fmt.Errorf("node %.80q is %w", id, ErrNoNode)
	}
	return i, nil
}
