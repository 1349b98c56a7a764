package server

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/scope"
)

// A demand is what a VM asks of its worker.
type demand struct {
	scope   *scope.Scope
	machine engagement.Machine
	// holder is the worker that has the snapshot, for a fork.
	holder string
}

// A candidate is a worker and its load.
type candidate struct {
	*store.Worker
	vms, memoryMiB int
	// engagements holds those that it has a VM of.
	engagements map[string]bool
}

type fleet []*candidate

func loadFleet(ctx context.Context, q store.Queries) (fleet, error) {
	workers, err := q.Workers(ctx)
	if err != nil {
		return nil, err
	}
	loads, err := q.Loads(ctx, clock().Add(-offerTime))
	byName := map[string]*candidate{}
	var f fleet
	for _, w := range workers {
		byName[w.Name] = &candidate{Worker: w, engagements: map[string]bool{}}
		f = append(f, byName[w.Name])
	}
	for _, l := range loads {
		if c := byName[l.Worker]; c != nil {
			c.add(l.EngagementID, l.VMs, l.MemoryMiB)
		}
	}
	return f, err
}

func (c *candidate) add(engagementID string, vms, memoryMiB int) {
	c.vms, c.memoryMiB, c.engagements[engagementID] = c.vms+vms, c.memoryMiB+memoryMiB, true
}

// onlineWithin is how recent a worker's last beat must be for it to get work.
const onlineWithin = 10 * time.Second

func online(w *store.Worker) bool {
	return w.LastSeen != nil && time.Since(*w.LastSeen) < onlineWithin && !w.Leaving
}

// unfit says why a worker cannot take a VM, however idle it is.
func (c *candidate) unfit(d demand) string {
	uplink := uplinkOf(d.scope)
	switch {
	case d.holder != "" && d.holder != c.Name:
		return "does not hold the snapshot"
	case !online(c.Worker):
		return "is offline"
	case c.Draining:
		return "is draining"
	case c.Offer.Unfit != "":
		return "takes no work: " + c.Offer.Unfit
	case !slices.Contains(c.Offer.Uplinks, uplink):
		return fmt.Sprintf("has no uplink %q (see `engage uplink add`)", uplink)
	case len(d.scope.ToolSources) > 0 && !slices.Contains(c.Offer.Uplinks, d.scope.ToolUplink):
		return fmt.Sprintf("has no uplink %q for the tool sources (see `engage uplink add`)", d.scope.ToolUplink)
	case d.scope.Isolation == scope.IsolationHardware && c.Offer.Platform.Isolation != engagement.Hardware:
		return "can only emulate, and the scope demands hardware isolation"
	case d.holder == "" && !slices.Contains(c.Offer.Toolkits, d.machine.Toolkit):
		return fmt.Sprintf("has no toolkit %q, only %s", d.machine.Toolkit, strings.Join(c.Offer.Toolkits, ", "))
	case d.machine.MemoryMiB > c.Offer.MemoryMiB:
		return fmt.Sprintf("has only %d MiB for its VMs", c.Offer.MemoryMiB)
	}
	return ""
}

// able returns the workers that could take a VM once they have room, or a
// refusal that says what is wrong with each.
func (f fleet) able(d demand) (able fleet, err error) {
	reasons := []string{"no worker can run this"}
	for _, c := range f {
		if why := c.unfit(d); why == "" {
			able = append(able, c)
		} else if len(reasons) <= 10 && (d.holder == "" || d.holder == c.Name) {
			reasons = append(reasons, "worker "+c.Name+" "+why)
		}
	}
	if len(able) == 0 {
		return nil, later(engagement.Refuse(engagement.CodeNoWorker, "%s", strings.Join(reasons, "; ")), 9*time.Second)
	}
	return able, nil
}

// place chooses a worker with room, and counts the VM against it. It prefers
// one that has the engagement already, since a second worker halves the first
// one's caps; and then the least busy.
func (f fleet) place(engagementID string, d demand) *candidate {
	var best *candidate
	for _, c := range f {
		if c.vms >= c.Offer.Capacity || c.memoryMiB+d.machine.MemoryMiB > c.Offer.MemoryMiB || c.unfit(d) != "" {
			continue
		}
		has := c.engagements[engagementID]
		if best == nil || has && !best.engagements[engagementID] ||
			has == best.engagements[engagementID] && c.vms*best.Offer.Capacity < best.vms*c.Offer.Capacity {
			best = c
		}
	}
	if best != nil {
		best.add(engagementID, 1, d.machine.MemoryMiB)
	}
	return best
}
