package worker

import (
	"context"
	"sync/atomic"
	"time"

	"engage/egress"
	"engage/engagement/internal/wire"
	"engage/engagement/worker/internal/pacing"
	"engage/vm"
)

// sending is a VM's part in its engagement's caps.
type sending struct {
	pacing.Sender
	// engagement is set once the VM has been paced.
	engagement atomic.Pointer[string]
	// lanesOf is what its lanes were made from. It is under the guest's lock on its pace.
	lanesOf *egress.TargetCaps
}

func (v *instance) use() pacing.Use {
	return v.sending.Use(len(v.commands.active()) > 0, time.Now())
}

// senders returns the other VMs of its engagement that have a part of the caps, and their parts.
func (v *instance) senders() (others []*instance, uses []pacing.Use) {
	for _, other := range v.w.allInstances() {
		if e := other.sending.engagement.Load(); other == v || e == nil || *e != v.order.Engagement {
			continue
		}
		if use := other.use(); use.Any() {
			others, uses = append(others, other), append(uses, use)
		}
	}
	return others, uses
}

// pace holds the guest below its part of the caps. It is sped up only if it is sending
// or about to: otherwise the end of each command would be news to every guest.
func (v *instance) pace(aboutToSend bool) {
	ctx, cancel := context.WithTimeout(v.ctx, 10*time.Second)
	defer cancel()
	v.warn("pace the guest", v.guest.KeepPace(ctx, func() (vm.Pace, bool) {
		v.sending.engagement.Store(&v.order.Engagement)
		if own := v.network.TargetCaps(); own != nil && own != v.sending.lanesOf {
			v.sending.SetLanes(pacing.NewLanes(own.Scope, own.Named, own.Listed))
			v.sending.lanesOf = own
		}
		// An idle guest is not told of the others, or each command would wake them all.
		use, others := v.use(), []pacing.Use(nil)
		if use.Any() || len(v.commands.active()) > 0 {
			_, others = v.senders()
		}
		return use.Pace(v.network.Caps(), others), aboutToSend || use.Sending()
	}))
}

// makeRoom paces the guest for a command that is about to start, and has the others slow down.
func (v *instance) makeRoom() {
	v.sending.Starting(time.Now())
	v.sending.engagement.Store(&v.order.Engagement)
	others, _ := v.senders()
	for _, other := range others {
		if other.commands.ready.Load() {
			go other.pace(false)
		}
	}
	v.pace(true)
}

// markIdle says of which engagements' caps other workers can have this one's share.
func markIdle(applied []wire.Applied, instances []*instance) {
	busy := map[string]bool{}
	for _, v := range instances {
		if len(v.commands.active()) == 0 && v.sending.Quiet(time.Now()) {
			continue
		}
		e := v.sending.engagement.Load()
		if e == nil {
			return // one that is still starting may be any engagement's
		}
		busy[*e] = true
	}
	for i := range applied {
		applied[i].Idle = !busy[applied[i].Engagement]
	}
}
