package control

import (
	"cmp"
	"time"

	"engage/engagement/internal/store"

	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/txn"
	"engage/scope"
)

// spellOut turns a VM's list of targets into its own scope file, which is the
// one form that workers and the evidence know.
func spellOut(m *engagement.Machine, sc *scope.Scope) error {
	if len(m.Targets) == 0 {
		return nil
	}
	if m.Scope != "" {
		return txn.Invalid("give a VM targets or a scope, and not both")
	}
	// The list narrows the targets alone, so the rest is carried over.
	hosts := func(entries []scope.Entry) (list []string) {
		for _, e := range entries {
			list = append(list, e.Host)
		}
		return list
	}
	type entry struct {
		Host  string   `json:"host"`
		Ports []string `json:"ports"`
	}
	withPorts := func(entries []scope.Entry) (list []entry) {
		for _, e := range entries {
			ports := make([]string, len(e.Ports))
			for i, r := range e.Ports {
				ports[i] = fmt.Sprintf("%d-%d", max(r.From, 1), r.To)
			}
			list = append(list, entry{e.Host, ports})
		}
		return list
	}
	type dns struct {
		Zones    []string `json:"zones,omitempty"`
		Networks []string `json:"networks,omitempty"`
	}
	source, err := json.MarshalIndent(struct { // JSON is YAML, and its quoting keeps each target one value
		Name          string              `json:"name"`
		Authorization scope.Authorization `json:"authorization"`
		Targets       []string            `json:"targets"`
		ToolSources   []entry             `json:"tool_sources,omitempty"`
		Services      []entry             `json:"services,omitempty"`
		DNS           dns                 `json:"dns,omitzero"`
	}{sc.Name, scope.Authorization{Reference: "narrowed"}, m.Targets, withPorts(sc.ToolSources), withPorts(sc.Services), dns{hosts(sc.DNS.Zones), hosts(sc.DNS.Networks)}}, "", " ")
	if err != nil {
		return err
	}
	own, err := scope.Parse(source)
	if problems, ok := errors.AsType[scope.Problems](err); ok {
		return txn.Invalid("targets: %s", problems[0].Message()) // its line is of a file that the caller has never seen
	} else if err != nil {
		return err
	}
	for _, gated := range sc.Gated() {
		if slices.ContainsFunc(own.Targets, func(e scope.Entry) bool { return e.Host == gated.Host && overlap(e.Ports, gated.Ports) }) {
			return engagement.Refuse(engagement.CodeNeedsApproval, "%s is shut until a person approves it; ask for approval of the target %s", gated.String(), gated.Host)
		}
	}
	m.Scope, m.Targets = string(source), nil
	return nil
}

func overlap(a, b scope.Ports) bool {
	return slices.ContainsFunc(a, func(x scope.PortRange) bool {
		return slices.ContainsFunc(b, func(y scope.PortRange) bool { return x.Proto == y.Proto && x.From <= y.To && y.From <= x.To })
	})
}

// inheritNarrowing keeps a fork within what its parent was given.
func inheritNarrowing(m *engagement.Machine, parent *store.VM, started time.Time) error {
	if m.Scope == "" || parent.Scope == "" {
		m.Scope = cmp.Or(m.Scope, parent.Scope)
		return nil
	}
	before, err := txn.ParseScope(parent.Scope)
	if err != nil {
		return err
	}
	after, err := txn.ParseScope(m.Scope)
	if err != nil {
		return err
	}
	if difference := scope.Diff(before, after, started); difference.Widens {
		return engagement.Refuse(engagement.CodeForbidden, "%s was narrowed, and its fork can get no more than it had: %v", parent.ID, difference.Changes[0])
	}
	return nil
}
