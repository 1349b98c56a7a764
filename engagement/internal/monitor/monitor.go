// Package monitor keeps what workers' probes show of watched services, shuts a host
// whose service has failed, and lets a person open it again.
//
// A shut host is part of a revision. So it is enforced, confirmed and judged
// afterwards just as an exclusion is, and no worker can send to it for longer
// than its authority lasts.
package monitor

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/health"
	"engage/engagement/internal/control"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/safety"
	"engage/engagement/internal/txn"
	"engage/scope"
)

// A Monitor answers callers about health.
type Monitor struct {
	db      *txn.DB
	control *control.Control
}

// New returns a monitor that orders its checks through vms.
func New(db *txn.DB, vms *control.Control) *Monitor { return &Monitor{db, vms} }

// Health says how each watched service answers beside its baseline, and which hosts were shut. It sends nothing.
func (s *Monitor) Health(ctx context.Context, a engagement.Actor, name string, f health.Filter) (health.Overview, error) {
	return txn.ViewAtOneMoment(ctx, s.db, a, name, func(ctx context.Context, e *store.Engagement) (health.Overview, error) {
		return Read(ctx, s.db, e, f.Host)
	})
}

// Read returns the health of one host, or of all if that is empty.
func Read(ctx context.Context, db *txn.DB, e *store.Engagement, host string) (health.Overview, error) {
	h := health.Overview{Services: []health.Service{}, Unprobed: []string{}, Shutdowns: []health.Shutdown{}}
	sc, err := db.ScopeAt(ctx, db.Queries, e.ID, e.Revision)
	if err != nil {
		return h, err
	}
	rows, err := db.WatchedServices(ctx, e.ID)
	if err != nil {
		return h, fmt.Errorf("reading the watched services: %w", err)
	}
	shutdowns, err := db.Shutdowns(ctx, e.ID)
	if err != nil {
		return h, fmt.Errorf("reading the hosts that were shut: %w", err)
	}

	wanted := hostFilter(host, rows)
	shut, probed, listed := map[netip.Addr]bool{}, map[scope.Watch]bool{}, map[scope.Watch]bool{}
	for _, w := range sc.Watches() {
		listed[w] = true
	}
	for _, s := range shutdowns {
		if shut[s.Address] = s.Opened == nil; wanted(s.Name, s.Address) {
			h.Shutdowns = append(h.Shutdowns, s)
		}
	}
	for _, w := range rows {
		ways := []scope.Watch{{Addr: w.Address, Port: uint16(w.Port)}}
		for _, name := range w.Names() {
			ways = append(ways, scope.Watch{Name: name, Port: uint16(w.Port)})
		}
		for _, way := range ways {
			probed[way], w.Found = true, w.Found && !listed[way]
		}
		if wanted(w.Name, w.Address) {
			h.Services = append(h.Services, health.Service{
				Address: w.Address, Port: w.Port, Name: w.Name, Found: w.Found,
				Baseline: w.Baseline, Last: w.Last, Tested: w.Tested, State: stateOf(w), Shut: shut[w.Address],
			})
		}
	}
	for _, w := range sc.Watches() {
		if !probed[w] && wanted(w.Name, w.Addr) {
			h.Unprobed = append(h.Unprobed, w.String())
		}
	}
	return h, nil
}

// hostFilter matches an address, or a name and the addresses that it has led to. An empty host matches all.
func hostFilter(host string, watched []safety.Watched) func(name string, addr netip.Addr) bool {
	addrs := map[netip.Addr]bool{}
	if addr, err := netip.ParseAddr(host); err == nil {
		addrs[addr.Unmap()] = true
	}
	normal, isName := scope.NormalName(host)
	for _, w := range watched {
		if isName && slices.Contains(w.Names(), normal) {
			addrs[w.Address] = true
		}
	}
	return func(name string, addr netip.Addr) bool { return host == "" || addrs[addr] || isName && name == normal }
}

// closingSlack is how long after a command's end its connections may still be closing.
const closingSlack = time.Second

func stateOf(w safety.Watched) health.State {
	covers := w.Last.At
	if w.Last.Closing {
		covers = covers.Add(closingSlack)
	}
	switch {
	case !w.Baseline.Up() && !w.Last.Up():
		return health.NeverUp
	case w.Baseline.Up() && w.Last.Fault(w.Baseline) != "":
		return health.Failing
	case w.Tested != nil && w.Tested.After(covers):
		return health.NotVerified
	}
	return health.AsBefore
}

// CheckHealth queues a run in which every watched service whose host is open is probed once.
func (s *Monitor) CheckHealth(ctx context.Context, a engagement.Actor, name string) (engagement.Run, error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Agent, name)
	if err != nil {
		return engagement.Run{}, err
	}
	h, err := Read(ctx, s.db, e, "")
	if err != nil {
		return engagement.Run{}, err
	}
	if len(h.Unprobed) == 0 && !slices.ContainsFunc(h.Services, func(w health.Service) bool { return !w.Shut }) {
		return engagement.Run{}, engagement.Refuse(engagement.CodeConflict, "%s watches no service on a host that is open, so there is nothing to check", name)
	}
	var req engagement.RunRequest
	req.Argv, req.Labels, req.Reason = []string{"true"}, map[string]string{health.CheckLabel: "all"}, "check that each watched service answers as it did before"
	return s.control.Submit(ctx, a, name, req)
}
