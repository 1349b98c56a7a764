// Package fleet says which worker can take a VM, and by which way it would send.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/upkeep"
	"engage/engagement/internal/txn"
	"engage/scope"
)

// A Demand is what a VM asks of its worker.
type Demand struct {
	Scope   *scope.Scope
	Machine engagement.Machine
	// Snapshot is nil unless it is a fork.
	Snapshot *store.Snapshot
}

// reaches reports whether a worker has the snapshot, or can fetch it.
func (d Demand) reaches(worker string) bool {
	return d.Snapshot == nil || d.Snapshot.Stored || d.Snapshot.Worker == worker
}

// A Member is a worker and its load.
type Member struct {
	*upkeep.Worker
	VMs, memoryMiB, diskMiB int
	// engagements holds those that it has a VM of.
	engagements map[string]bool
}

// A Fleet is the enrolled workers.
type Fleet []*Member

// Load reads the workers, each with what it holds or has been offered.
func Load(ctx context.Context, q store.Queries) (Fleet, error) {
	workers, err := q.Workers(ctx)
	if err != nil {
		return nil, err
	}
	loads, err := q.Loads(ctx, txn.Now().Add(-OfferTime))
	byName := map[string]*Member{}
	var f Fleet
	for _, w := range workers {
		byName[w.Name] = &Member{Worker: w, engagements: map[string]bool{}}
		f = append(f, byName[w.Name])
	}
	for _, l := range loads {
		if c := byName[l.Worker]; c != nil {
			c.add(l.EngagementID, l.VMs, l.MemoryMiB, l.DiskMiB)
		}
	}
	return f, err
}

func (c *Member) add(engagementID string, vms, memoryMiB, diskMiB int) {
	c.VMs, c.memoryMiB, c.diskMiB, c.engagements[engagementID] = c.VMs+vms, c.memoryMiB+memoryMiB, c.diskMiB+diskMiB, true
}

// hasRoom reports whether it can take a VM beside those that it has, if each fills its memory and its disk.
func (c *Member) hasRoom(m engagement.Machine) bool {
	return c.VMs < c.Offer.Capacity && c.memoryMiB+m.MemoryMiB <= c.Offer.MemoryMiB && !c.lacksDisk(c.diskMiB+m.DiskMiB)
}

// lacksDisk is false for a worker that states no limit, as those of 0.1.0 do not.
func (c *Member) lacksDisk(mib int) bool { return c.Offer.DiskMiB > 0 && mib > c.Offer.DiskMiB }

// OnlineWithin is how recent a worker's last beat must be for it to get work.
const OnlineWithin = 10 * time.Second

// Online reports whether a worker has been heard lately, and is not leaving.
func Online(w *upkeep.Worker) bool {
	return w.LastSeen != nil && time.Since(*w.LastSeen) < OnlineWithin && !w.Leaving
}

// unfit says why a worker cannot take a VM, however idle it is.
func (c *Member) unfit(d Demand) string {
	uplink := UplinkOf(d.Scope)
	switch {
	case !d.reaches(c.Name):
		return "does not hold the snapshot"
	case !Online(c.Worker):
		return "is offline"
	case c.Draining:
		return "is draining"
	case c.Offer.Unfit != "":
		return "takes no work: " + c.Offer.Unfit
	case d.Snapshot != nil && d.Snapshot.Compatibility != "" && d.Snapshot.Compatibility != c.Offer.Compatibility:
		return fmt.Sprintf("runs %s, and the snapshot needs %s", cmp.Or(c.Offer.Compatibility, "an older release"), d.Snapshot.Compatibility)
	case !slices.Contains(c.Offer.Uplinks, uplink):
		return fmt.Sprintf("has no uplink %q (see `engage uplink add`)", uplink)
	case len(d.Scope.Aside()) > 0 && !slices.Contains(c.Offer.Uplinks, d.Scope.ToolUplink):
		return fmt.Sprintf("has no uplink %q for the tool sources (see `engage uplink add`)", d.Scope.ToolUplink)
	case d.Scope.Isolation == scope.IsolationHardware && c.Offer.Platform.Isolation != engagement.Hardware:
		return "can only emulate, and the scope demands hardware isolation"
	case d.Snapshot == nil && !slices.Contains(c.Offer.Toolkits, d.Machine.Toolkit):
		return fmt.Sprintf("has no toolkit %q, only %s", d.Machine.Toolkit, strings.Join(c.Offer.Toolkits, ", "))
	case d.Machine.MemoryMiB > c.Offer.MemoryMiB:
		return fmt.Sprintf("has only %d MiB for its VMs", c.Offer.MemoryMiB)
	case c.lacksDisk(d.Machine.DiskMiB):
		return fmt.Sprintf("has only %d MiB of disk for its VMs, and this one may fill %d; free some space, or ask for a smaller disk", c.Offer.DiskMiB, d.Machine.DiskMiB)
	}
	return ""
}

// Able returns the workers that could take a VM once they have room, or a
// refusal that says what is wrong with each.
func (f Fleet) Able(d Demand) (able Fleet, err error) {
	if err := f.checkToolkit(d); err != nil {
		return nil, err
	}
	reasons := []string{"no worker can run this"}
	for _, c := range f {
		if why := c.unfit(d); why == "" {
			able = append(able, c)
		} else if len(reasons) <= 10 && d.reaches(c.Name) {
			reasons = append(reasons, "worker "+c.Name+" "+why)
		}
	}
	if len(able) == 0 {
		if s := d.Snapshot; s != nil && !s.Stored {
			reasons = append(reasons, fmt.Sprintf("only worker %s has the snapshot, which is not in the store", s.Worker))
			if s.StoreProblem != "" {
				reasons = append(reasons, s.StoreProblem)
			}
		}
		return nil, txn.Later(engagement.Refuse(engagement.CodeNoWorker, "%s", strings.Join(reasons, "; ")), 9*time.Second)
	}
	return able, nil
}

// checkToolkit refuses for good a toolkit that no worker has, or had when it was last heard.
func (f Fleet) checkToolkit(d Demand) error {
	var known []string
	for _, c := range f {
		known = append(known, c.Offer.Toolkits...)
	}
	if d.Snapshot != nil || len(known) == 0 || slices.Contains(known, d.Machine.Toolkit) {
		return nil
	}
	slices.Sort(known)
	return engagement.Refuse(engagement.CodeNoWorker, "no worker has the toolkit %q, only %s", d.Machine.Toolkit, strings.Join(slices.Compact(known), ", ")).About("toolkit")
}

// Place chooses a worker with room, and counts the VM against it. It prefers one
// that need not fetch the snapshot; then one that has the engagement already, since
// a second worker halves the first one's caps; and then the least busy.
func (f Fleet) Place(engagementID string, d Demand) *Member {
	rank := func(c *Member) (n int) {
		if d.Snapshot != nil && d.Snapshot.HeldBy(c.Name) {
			n += 2
		}
		if c.engagements[engagementID] {
			n++
		}
		return n
	}
	var best *Member
	for _, c := range f {
		if !c.hasRoom(d.Machine) || c.unfit(d) != "" {
			continue
		}
		if best == nil || rank(c) > rank(best) || rank(c) == rank(best) && c.VMs*best.Offer.Capacity < best.VMs*c.Offer.Capacity {
			best = c
		}
	}
	if best != nil {
		best.add(engagementID, 1, d.Machine.MemoryMiB, d.Machine.DiskMiB)
	}
	return best
}

// UplinkOf names the uplink by which a scope is reached.
func UplinkOf(sc *scope.Scope) string { return cmp.Or(sc.Uplink, scope.HostUplink) }

// OfferTime is how long a job waits to be claimed before it is offered again.
const OfferTime = 5 * time.Second
