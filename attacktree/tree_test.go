package attacktree

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func at(minute int) time.Time { return time.Date(2027, 1, 11, 9, minute, 0, 0, time.UTC) }

// sample is a login that was snapshotted and tried three ways, out of order.
func sample() []Node {
	return []Node{
		{ID: "vm-5", Parent: "snap-2", Kind: Branch, Label: "export", Outcome: Kept, State: "running", Created: at(9),
			Runs: []Run{
				{ID: "r-7", Command: "sleep 600", State: "running", Started: at(11)},
				{ID: "r-6", Command: "get /admin/export", Exit: new(0), Started: at(10)},
			},
			Findings: []Finding{{ID: "f-2", Title: "Old banner", Severity: "info"}, {ID: "f-1", Title: "Export needs no role", Severity: "high", Run: "r-6"}}},
		{ID: "vm-1", Kind: Branch, Label: "login", State: "running", Created: at(0), Runs: []Run{
			{ID: "r-1", Command: "login", Exit: new(0), Started: at(1)},
			{ID: "r-2", Command: "logout", Exit: new(0), Started: at(3)},
		}},
		{ID: "snap-1", Parent: "vm-1", Kind: Snapshot, Note: "signed in", Created: at(2)},
		{ID: "vm-4", Parent: "snap-1", Kind: Branch, Outcome: DeadEnd, Freed: true, Created: at(6),
			Runs: []Run{{ID: "r-5", Command: "get /billing", Exit: new(22), Started: at(7)}}},
		{ID: "vm-2", Parent: "snap-1", Kind: Branch, Created: at(4), Runs: []Run{{ID: "r-3", Command: "get /admin", Exit: new(0), Started: at(5)}}},
		{ID: "vm-3", Parent: "snap-1", Kind: Branch, Created: at(5)},
		{ID: "snap-2", Parent: "vm-2", Kind: Snapshot, Created: at(8)},
		{ID: "vm-6", Kind: Branch, Created: at(20)},
	}
}

func build(t testing.TB, nodes []Node) *Tree {
	t.Helper()
	tree, err := New(nodes)
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func ids(nodes []Node) (list []string) {
	for _, n := range nodes {
		list = append(list, n.ID)
	}
	return list
}

func TestBadTrees(t *testing.T) {
	for want, nodes := range map[string][]Node{
		"empty":           {{Kind: Branch}},
		"used twice":      {{ID: "a", Kind: Branch}, {ID: "a", Kind: Branch}},
		"unknown kind":    {{ID: "a", Kind: `"><x`}},
		"unknown outcome": {{ID: "a", Kind: Branch, Outcome: `"><x`}},
		"not in the tree": {{ID: "a", Parent: "b", Kind: Branch}},
		"cycle":           {{ID: "a", Parent: "b", Kind: Branch}, {ID: "b", Parent: "a", Kind: Snapshot}},
	} {
		if _, err := New(nodes); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestParseOutcome(t *testing.T) {
	for given, want := range map[string]Outcome{"Dead end": DeadEnd, "dead-end": DeadEnd, "kept": Kept, "dead": "", "": ""} {
		if got, err := ParseOutcome(given); got != want || (err != nil) != (want == "") {
			t.Errorf("ParseOutcome(%q) = %q, %v", given, got, err)
		}
	}
}

func TestPath(t *testing.T) {
	tree := build(t, sample())
	steps := func(path []Node, err error) (list []string) {
		if err != nil {
			t.Fatal(err)
		}
		for _, n := range path {
			list = append(list, n.ID)
			for _, r := range n.Runs {
				list = append(list, r.Command)
			}
		}
		return list
	}
	// The logout came after the snapshot, and the sleep after the finding.
	want := []string{"vm-1", "login", "snap-1", "vm-2", "get /admin", "snap-2", "vm-5", "get /admin/export"}
	equal(t, "to the finding", steps(tree.PathToRun("r-6")), want)
	equal(t, "to its node", steps(tree.Path("vm-5")), append(want, "sleep 600"))
	equal(t, "to the root", steps(tree.Path("vm-1")), []string{"vm-1", "login", "logout"})
	if _, err := tree.PathToRun("r-0"); !errors.Is(err, ErrNoNode) {
		t.Errorf("an unknown run gave %v", err)
	}
}

func TestKeepAndPrune(t *testing.T) {
	tree := build(t, sample())
	for _, c := range []struct {
		name string
		plan func(string) (Plan, error)
		id   string
		want string // kept, dead ends, freed
	}{
		{"keep frees a rival", tree.Keep, "vm-2", "[vm-2] [vm-3] [vm-3]"},
		{"keep spares the way to a kept node", tree.Keep, "vm-3", "[vm-3] [] []"},
		{"roots are no rivals", tree.Keep, "vm-1", "[vm-1] [] []"},
		{"prune takes a kept node by name", tree.Prune, "vm-5", "[] [vm-5] [vm-5]"},
		{"prune again", tree.Prune, "vm-4", "[] [] []"},
		{"prune above a kept node", tree.Prune, "snap-1", `"snap-1" leads to "vm-5", which is kept: prune that first`},
		{"unknown", tree.Prune, "vm-9", `node "vm-9" is not in the tree`},
	} {
		plan, err := c.plan(c.id)
		got := fmt.Sprint(plan.Kept, plan.DeadEnds, ids(plan.Free))
		if err != nil {
			got = err.Error()
		}
		equal(t, c.name, got, c.want)
	}
}

func randomNodes(random *rand.Rand) []Node {
	nodes := make([]Node, 1+random.IntN(25))
	for i := range nodes {
		nodes[i] = Node{ID: fmt.Sprint("n", i), Kind: Branch, Runs: make([]Run, random.IntN(8))}
		if parent := random.IntN(i+1) - 1; parent >= 0 {
			nodes[i].Parent = nodes[parent].ID
		}
		if random.IntN(8) == 0 {
			nodes[i].Outcome = Kept
		}
	}
	random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}

func TestPlansFreeNothingThatIsNeeded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		nodes := randomNodes(random)
		tree, id := build(t, nodes), nodes[0].ID
		keep, _ := tree.Keep(id)
		prune, _ := tree.Prune(id) // a refusal frees nothing
		if slices.Contains(ids(keep.Free), id) {
			t.Fatalf("keeping %s frees it: %+v", id, nodes)
		}
		for _, free := range [][]string{ids(keep.Free), ids(prune.Free)} {
			for _, n := range nodes {
				own, parent := slices.Index(free, n.ID), slices.Index(free, n.Parent)
				if own >= 0 && n.Outcome == Kept && n.ID != id || parent >= 0 && (own < 0 || own > parent) {
					t.Fatalf("freeing %v wrongs %s: %+v", free, n.ID, nodes)
				}
			}
		}
	}
}
