package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// offerTime is how long a job waits to be claimed before it is offered again.
const offerTime = 5 * time.Second

type offer struct {
	worker string
	job    wire.Job
}

// schedule offers each job that can start to a worker that can take it.
func (s *Server) schedule(ctx context.Context) error {
	var (
		offers  []offer
		overdue []*store.Waiting
	)
	err := s.db.Transact(ctx, func(tx *store.Tx) error {
		if err := tx.LockQueue(ctx); err != nil {
			return err
		}
		now := clock()
		execs, err := tx.OfferExecs(ctx, now, now.Add(-offerTime))
		if err != nil {
			return err
		}
		for _, x := range execs {
			offers = append(offers, offer{x.Worker, wire.Job{VM: x.VM, Run: x.Run}})
		}
		waiting, err := tx.WaitingVMs(ctx, now.Add(-offerTime))
		if err != nil || len(waiting) == 0 {
			return err
		}
		fleet, err := loadFleet(ctx, tx.Queries)
		if err != nil {
			return err
		}

		type terms struct {
			scope  *scope.Scope
			window engagement.Window
		}
		known := map[string]terms{}
		for _, v := range waiting {
			t, ok := known[v.EngagementID]
			if !ok {
				e, err := tx.Engagement(ctx, v.EngagementID)
				if err != nil {
					return err
				}
				if t.scope, err = s.scopeAt(ctx, tx.Queries, e.ID, e.Revision); err != nil {
					return err
				}
				t.window = windowOf(t.scope, e, now)
				known[e.ID] = t
			}
			if !t.window.Open {
				if t.window.Changes.IsZero() {
					overdue = append(overdue, v)
				}
				continue
			}
			if w := fleet.place(v.EngagementID, demand{t.scope, v.Machine, v.Holder}); w != nil {
				if err := tx.OfferVM(ctx, v.ID, w.Name, now); err != nil {
					return err
				}
				offers = append(offers, offer{w.Name, wire.Job{VM: v.ID, Run: v.Run}})
			}
		}
		return nil
	})
	if err != nil {
		return err
	}

	publish, cancel := context.WithTimeout(ctx, offerTime)
	defer cancel()
	for _, o := range offers {
		err = cmp.Or(err, s.bus.Offer(publish, o.worker, o.job))
	}
	for _, w := range overdue {
		err = errors.Join(err, s.edit(ctx, system, w.EngagementID, func(ed *edit) error {
			v, err := ed.VM(ctx, w.ID)
			if err != nil || v.State != engagement.VMQueued {
				return err
			}
			return ed.endVM(ctx, v, engagement.VMEnded, "the window closed for good before it could start")
		}))
	}
	return err
}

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
	case c.uplink(uplink) == nil:
		return fmt.Sprintf("has no uplink %q (see `engage uplink add`)", uplink)
	case d.scope.Isolation == scope.IsolationHardware && c.Offer.Platform.Isolation != engagement.Hardware:
		return "can only emulate, and the scope demands hardware isolation"
	case d.holder == "" && !slices.Contains(c.Offer.Toolkits, d.machine.Toolkit):
		return fmt.Sprintf("has no toolkit %q, only %s", d.machine.Toolkit, strings.Join(c.Offer.Toolkits, ", "))
	case d.machine.MemoryMiB > c.Offer.MemoryMiB:
		return fmt.Sprintf("has only %d MiB for its VMs", c.Offer.MemoryMiB)
	}
	return ""
}

func (c *candidate) uplink(name string) *engagement.Uplink {
	if i := slices.IndexFunc(c.Offer.Uplinks, func(u engagement.Uplink) bool { return u.Name == name }); i >= 0 {
		return &c.Offer.Uplinks[i]
	}
	return nil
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
