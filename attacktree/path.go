package attacktree

import (
	"fmt"
	"slices"
)

// Path returns the nodes from a root down to id. Each holds only the runs that
// led there: what a VM ran after a snapshot is no part of that snapshot's past.
// Findings are left out.
func (t *Tree) Path(id string) ([]Node, error) {
	i, err := t.find(id)
	if err != nil {
		return nil, err
	}
	var path []Node
	for ; i >= 0; i = t.entries[i].parent {
		n := t.entries[i].Node
		n.Runs, n.Findings = slices.Clone(n.Runs), nil
		if len(path) > 0 {
			if taken := path[len(path)-1].Created; !taken.IsZero() {
				n.Runs = slices.DeleteFunc(n.Runs, func(r Run) bool { return r.Started.IsZero() || r.Started.After(taken) })
			}
		}
		path = append(path, n)
	}
	slices.Reverse(path)
	return path, nil
}

// PathToRun is the Path that ends with the given run: the commands that led to
// whatever that run found.
func (t *Tree) PathToRun(run string) ([]Node, error) {
	for _, e := range t.entries {
		if k := slices.IndexFunc(e.Runs, func(r Run) bool { return r.ID == run }); k >= 0 {
			path, err := t.Path(e.ID)
			if err == nil {
				last := &path[len(path)-1]
				last.Runs = last.Runs[:k+1]
			}
			return path, err
		}
	}
	return nil, fmt.Errorf("run %.80q is %w", run, ErrNoNode)
}
