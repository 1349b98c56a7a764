package worker

import (
	"context"
	"time"
)

const (
	// paceShare of the caps leaves room for the resolver's queries, and for packets that bunch up on the way.
	paceShare = 0.85
	// sendingFor is how long after its last packet a VM keeps its part of the caps.
	sendingFor = 10 * time.Second
)

// noteSending gives the VM a part of its engagement's caps.
func (v *instance) noteSending() { v.sending.Store(&sending{v.order.Engagement, time.Now()}) }

// sending is when a VM last sent a packet or started a command.
type sending struct {
	engagement string
	at         time.Time
}

// senders returns the other VMs of its engagement that have a part of the caps.
func (v *instance) senders() (others []*instance) {
	for _, other := range v.w.allInstances() {
		if s := other.sending.Load(); other != v && s != nil && s.engagement == v.order.Engagement && time.Since(s.at) < sendingFor {
			others = append(others, other)
		}
	}
	return others
}

// pace holds the guest below its part of the caps, so that an ordinary tool is
// slowed and loses nothing. The guard does not rely on it.
func (v *instance) pace() {
	ctx, cancel := context.WithTimeout(v.ctx, 10*time.Second)
	defer cancel()
	v.warn("pace the guest", v.guest.KeepPace(ctx, func() (packets, bytes int64) {
		caps, part := v.network.Caps(), paceShare/float64(1+len(v.senders()))
		of := func(limit int64) int64 { return max(min(limit, 1), int64(float64(limit)*part)) }
		// One bucket serves all targets, so the cap on each holds for them together.
		if packets = caps.PacketsPerSecond; caps.PerTargetPacketsPerSecond > 0 && (packets == 0 || caps.PerTargetPacketsPerSecond < packets) {
			packets = caps.PerTargetPacketsPerSecond
		}
		return of(packets), of(caps.BytesPerSecond)
	}))
}

// makeRoom paces the guest for a command that is about to start, and has the others slow down.
func (v *instance) makeRoom() {
	v.noteSending()
	for _, other := range v.senders() {
		if other.commands.ready.Load() {
			go other.pace()
		}
	}
	v.pace()
}
