// Package watch probes the health of an engagement's watched services, and tells
// the server when one has failed.
//
// Each engagement has one monitor on a worker, however many VMs it has there. A
// monitor has no network of its own. It probes through those of the VMs, so a probe
// meets the same lease and scope as their traffic, is on the same record, and ends
// with them. It probes only while one of them runs a command or sends.
package watch

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"engage/egress"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
	"engage/internal/sleep"
	"engage/scope"
)

// A Network is a VM's way out.
type Network interface {
	Reaches(netip.AddrPort) bool
	Locate(ctx context.Context, name string, port uint16) []netip.Addr
	Probe(context.Context, netip.AddrPort, egress.Patience) (egress.Probed, error)
	Flush() error
}

// A Watch holds the monitors of one worker.
type Watch struct {
	life   context.Context
	report func(context.Context, wire.HealthReport) (wire.WatchList, error)
	log    *slog.Logger

	mu       sync.Mutex
	monitors map[string]*monitor
}

// New returns a watch that lasts as long as life.
func New(life context.Context, server *bus.Conn, log *slog.Logger) *Watch {
	return &Watch{life: life, log: log, report: func(ctx context.Context, r wire.HealthReport) (wire.WatchList, error) {
		return bus.Ask(ctx, server, wire.ReportHealth, r)
	}}
}

// Terms are what a VM is held to.
type Terms struct {
	wire.Grant
	// Scope is what the revision allows the engagement as a whole.
	Scope *scope.Scope
}

const tick = 250 * time.Millisecond

// join gives a post to its engagement's monitor.
func (w *Watch) join(p *Post, t Terms) *monitor {
	w.mu.Lock()
	defer w.mu.Unlock()
	m := w.monitors[t.Engagement]
	if m == nil {
		m = newMonitor(w, t)
		if w.monitors == nil {
			w.monitors = map[string]*monitor{}
		}
		w.monitors[t.Engagement] = m
		go w.keep(m)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.posts[p] = true
	return m
}

// keep runs a monitor. It outlasts its last VM for a time, so that a series of short runs is watched as one.
func (w *Watch) keep(m *monitor) {
	for used := time.Now(); sleep.For(w.life, tick) == nil; {
		w.mu.Lock()
		m.mu.Lock()
		if len(m.posts) > 0 {
			used = time.Now()
		}
		over := time.Since(used) > staleAfter
		if over {
			delete(w.monitors, m.engagement)
		}
		w.mu.Unlock()
		m.schedule()
		due := m.reportDue()
		m.mu.Unlock()
		if over {
			return
		}
		if due {
			go m.report(w.life)
		}
	}
}
