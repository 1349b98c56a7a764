package watch

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"engage/egress"
	"engage/engagement/health"
	"engage/engagement/internal/wire"
	"engage/scope"
)

const (
	// Of what the plan finds, this much is watched. A firewall may answer on every port.
	maxFound        = 4096
	maxFoundPerHost = 16
	// A host counts as being sent to for this long after a packet.
	sentToFor = 10 * time.Second
	// What a probe sends, at most.
	probePackets, probeBytes = 5, 400
)

// A monitor watches one engagement's services from one worker.
type monitor struct {
	watch      *Watch
	engagement string
	// reporting is held while a report is on its way.
	reporting chan struct{}

	mu    sync.Mutex
	terms Terms
	posts map[*Post]bool
	hosts map[netip.Addr]*host
	found int
	// spell is when nothing was last seen to be going on.
	spell     time.Time
	budget    *rate.Limiter
	witnesses witnesses
	// changed is closed, and replaced, when a probe ends.
	changed chan struct{}

	// serial is that of the server's last list.
	serial   int64
	reported time.Time
	// blind says that the way there seems down, and toldBlind that the server knows.
	blind, toldBlind bool
}

// A host is an address with watched services.
type host struct {
	services []*service
	// sentTo is when a test last sent to it.
	sentTo time.Time
	budget *rate.Limiter
}

func newMonitor(w *Watch, t Terms) *monitor {
	m := &monitor{
		watch: w, engagement: t.Engagement, reporting: make(chan struct{}, 1),
		posts: map[*Post]bool{}, hosts: map[netip.Addr]*host{}, changed: make(chan struct{}),
	}
	m.follow(t)
	return m
}

// The monitor's methods in this file need m.mu.

// follow takes a VM's terms, unless another has brought later ones.
func (m *monitor) follow(t Terms) {
	old := m.terms
	if t.Serial < old.Serial {
		return
	}
	m.terms = t
	// Probes take a tenth of the engagement's caps, at most.
	limits := t.Scope.Limits
	perSecond := m.probesIn(limits.PacketsPerSecond, probePackets)
	if limits.BitsPerSecond > 0 {
		perSecond = min(perSecond, m.probesIn(limits.BitsPerSecond/8, probeBytes))
	}
	m.budget = ration(m.budget, max(perSecond/10, 0.5), min(max(perSecond/4, 2), 256))
	if t.Revision == old.Revision {
		return
	}
	for _, s := range m.all {
		m.classify(s)
	}
	for _, w := range t.Scope.Watches() {
		if w.Name == "" {
			m.add(netip.AddrPortFrom(w.Addr, w.Port), false)
		}
	}
}

// probesIn returns how many probes of some cost would use up the worker's share of a cap.
func (m *monitor) probesIn(limit int64, cost float64) float64 {
	return float64(limit) * float64(m.terms.Share) / wire.WholeShare / cost
}

// ration sets a budget, or makes one. Shares change often, and that must not fill it up.
func ration(budget *rate.Limiter, perSecond, burst float64) *rate.Limiter {
	if budget == nil {
		return rate.NewLimiter(rate.Limit(perSecond), int(burst))
	}
	budget.SetLimit(rate.Limit(perSecond))
	budget.SetBurst(int(burst))
	return budget
}

// listed reports whether the scope has a service under watch.
func (m *monitor) listed(at netip.AddrPort, names ...string) bool {
	return slices.ContainsFunc(m.terms.Scope.Watches(), func(w scope.Watch) bool {
		return w.Port == at.Port() && (w.Addr == at.Addr() || w.Name != "" && slices.Contains(names, w.Name))
	})
}

func (m *monitor) service(at netip.AddrPort) *service {
	if h := m.hosts[at.Addr()]; h != nil {
		if i := slices.IndexFunc(h.services, func(s *service) bool { return s.Port == int(at.Port()) }); i >= 0 {
			return h.services[i]
		}
	}
	return nil
}

// add returns the service at a place, and begins to watch it if need be. The names lead to it.
func (m *monitor) add(at netip.AddrPort, found bool, names ...string) *service {
	s := m.service(at)
	if s == nil {
		if m.hosts[at.Addr()] == nil {
			m.hosts[at.Addr()] = &host{}
		}
		s = &service{Watched: wire.Watched{Address: at.Addr(), Port: int(at.Port())}}
		m.hosts[at.Addr()].services = append(m.hosts[at.Addr()].services, s)
	}
	if found && !s.Found {
		m.found++
	}
	if s.Merge(found, names...) && s.probed() {
		s.news = true
	}
	m.classify(s)
	return s
}

func (m *monitor) classify(s *service) {
	s.listed = m.listed(s.At(), s.Names()...)
	s.guarded = s.listed || s.Found && !m.terms.Scope.Unwatched(s.Address, s.Name)
}

// hasRoom reports whether one more service that the plan has found on a host can be watched.
func (m *monitor) hasRoom(addr netip.Addr, name string) bool {
	h := m.hosts[addr]
	return m.found < maxFound && (h == nil || len(h.services) < maxFoundPerHost) && !m.terms.Scope.Unwatched(addr, name)
}

func (m *monitor) all(yield func(*host, *service) bool) {
	for _, h := range m.hosts {
		for _, s := range h.services {
			if !yield(h, s) {
				return
			}
		}
	}
}

// busy reports whether anything that was ordered is going on, and keeps the spell.
func (m *monitor) busy(now time.Time) (busy bool) {
	for p := range m.posts {
		busy = p.busy(now) || busy
	}
	if !busy {
		m.spell = now
	}
	return busy
}

// postFor returns a VM through which a service can be probed, or nil. The oldest is the likeliest to stay.
func (m *monitor) postFor(s *service) (oldest *Post) {
	for p := range m.posts {
		if (oldest == nil || p.joined.Before(oldest.joined)) && p.network.Reaches(s.At()) {
			oldest = p
		}
	}
	return oldest
}

// due returns how pressing a service's next probe is, from 1 for the most, or 0 if it is not time.
func due(h *host, s *service, now time.Time) int {
	since, sentTo := now.Sub(s.began), now.Sub(h.sentTo) < sentToFor
	switch {
	case s.probing:
	case s.suspect() && !s.blind():
		if since >= suspectEvery {
			return 1
		}
	case s.wanted:
		return 2
	case s.listed && (since >= idleEvery || sentTo && since >= busyEvery):
		return 3
	case s.guarded && sentTo && since >= busyEvery:
		return 4
	}
	return 0
}

// schedule starts the probes that are due, as far as the budgets go.
func (m *monitor) schedule() {
	now := time.Now()
	if !m.busy(now) {
		return
	}
	var queue []*service
	for h, s := range m.all {
		if due(h, s, now) > 0 {
			queue = append(queue, s)
		}
	}
	slices.SortFunc(queue, func(a, b *service) int {
		return cmp.Or(cmp.Compare(due(m.hosts[a.Address], a, now), due(m.hosts[b.Address], b, now)), a.began.Compare(b.began))
	})
	for _, s := range queue {
		if m.budget.TokensAt(now) < 1 {
			return
		}
		p := m.postFor(s)
		if p == nil {
			s.wanted = false
		} else if s.listed || s.suspect() || m.hostBudget(s).AllowN(now, 1) {
			m.budget.AllowN(now, 1)
			m.start(p, s, now)
		}
	}
}

// hostBudget keeps the probes of what the plan found to a twentieth of a host's own cap.
func (m *monitor) hostBudget(s *service) *rate.Limiter {
	h := m.hosts[s.Address]
	limit, _ := m.terms.Scope.CapAt(s.Address, s.Names()...)
	perSecond := m.probesIn(cmp.Or(limit, m.terms.Scope.Limits.PacketsPerSecond), probePackets)
	h.budget = ration(h.budget, max(perSecond/20, 1/busyEvery.Seconds()), min(max(perSecond/4, 1), maxFoundPerHost))
	return h.budget
}

func (m *monitor) start(p *Post, s *service, now time.Time) {
	wait, closing, at := egress.Patience{Handshake: patience, Answer: s.answerPatience()}, s.closing, s.At()
	s.probing, s.wanted, s.closing, s.began = true, false, false, now
	p.probes.Go(func() {
		result, err := p.network.Probe(p.ctx, at, wait)
		m.mu.Lock()
		defer m.mu.Unlock()
		if s.probing = false; err == nil {
			m.take(s, readingOf(result, closing))
		} else if p.ctx.Err() != nil {
			s.wanted, s.closing = true, closing // its VM has ended, and another can do it
		}
		close(m.changed)
		m.changed = make(chan struct{})
	})
}

func readingOf(result egress.Probed, closing bool) health.Reading {
	r := health.Reading{At: time.Now(), Outcome: health.Silent, Millis: float64(result.Took.Microseconds()) / 1000, Closing: closing}
	switch {
	case result.Answered:
		r.Outcome = health.Answered
	case result.Connected:
		r.Outcome = health.Accepted
	case result.Refused:
		r.Outcome = health.Refused
	}
	return r
}

func (m *monitor) take(s *service, r health.Reading) {
	// A high port that takes one connection and no more, as for FTP's data, is no service.
	if !s.listed && !s.probed() && r.Outcome == health.Refused && s.Port >= 1024 {
		h := m.hosts[s.Address]
		h.services, s.wanted = slices.DeleteFunc(h.services, func(other *service) bool { return other == s }), false
		m.found--
		return
	}
	if r.Outcome != health.Silent {
		m.witnesses.answer(s.At(), s.began)
		m.blind, m.toldBlind = false, false
	} else if s.reference != nil && !s.down {
		m.witnesses.silence(s.Address, r.At)
		m.callWitnesses(s)
	}
	s.take(r, circumstance{wayDown: m.witnesses.wayDown(s.Address, s.began), spell: m.spell})
	m.blind = m.blind || s.blind()
	if s.urgent {
		go m.report(m.watch.life)
	}
}

// callWitnesses has two other hosts probed along with a silent one's next probe: those that were well last.
func (m *monitor) callWitnesses(silent *service) {
	var others []*service
	for _, s := range m.all {
		if s.Address != silent.Address && s.guarded && s.Armed && !s.down {
			others = append(others, s)
		}
	}
	slices.SortFunc(others, func(a, b *service) int { return b.well.Compare(a.well) })
	for _, s := range others[:min(len(others), 2)] {
		s.wanted = true
	}
}
