package watch

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"engage/egress"
	"engage/internal/times"
	"engage/scope"
)

const (
	// closingPatience bounds how long a command's end waits for the check after it.
	closingPatience = 30 * time.Second
	// A VM with no command counts as sending for this long after a packet. Those
	// that follow a command's end by less than settling are that command's.
	sendingFor = 3 * time.Second
	settling   = 2 * time.Second
)

// tests are the origins of what a guest has caused to be sent to a target.
var tests = []egress.Origin{egress.FromGuest, egress.FromProxy, egress.FromRelay}

// A Post is one VM's part in the watch. Until Follow has been called, and after Leave, it does nothing.
type Post struct {
	Watch *Watch
	// Running reports whether the VM has a command that has begun, and is neither over nor being ended.
	Running func() bool

	monitor atomic.Pointer[monitor]
	network Network
	planned bool
	joined  time.Time
	ctx     context.Context
	cancel  context.CancelFunc
	probes  sync.WaitGroup

	// Under the monitor's lock.
	// waiting counts the commands that wait for a probe, before their start or after their end.
	waiting int
	// closed says that its command has come to its end.
	closed    bool
	ran, sent time.Time
	sentTo    map[netip.Addr]time.Time
}

// Follow gives the post its VM's network and terms. planned says that the plan ordered the VM.
// It belongs to one goroutine, as does Leave.
func (p *Post) Follow(n Network, planned bool, t Terms) {
	m := p.monitor.Load()
	if m == nil && p.ctx == nil {
		p.network, p.planned, p.joined, p.sentTo = n, planned, time.Now(), map[netip.Addr]time.Time{}
		p.ctx, p.cancel = context.WithCancel(p.Watch.life)
		m = p.Watch.join(p, t)
		p.monitor.Store(m)
	}
	if m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.follow(t)
	}
}

// Leave ends the probes that go through the VM, so that its record can be sealed.
func (p *Post) Leave() {
	m := p.monitor.Swap(nil)
	if m == nil {
		return
	}
	m.mu.Lock()
	delete(m.posts, p)
	last := len(m.posts) == 0
	m.busy(time.Now())
	m.mu.Unlock()
	p.cancel()
	p.probes.Wait()
	if last { // the server hears only a worker that has a VM
		m.report(p.Watch.life)
	}
}

func (p *Post) busy(now time.Time) bool {
	if p.waiting > 0 || p.Running() {
		p.ran = now
		return true
	}
	return p.sent.Sub(p.ran) > settling && now.Sub(p.sent) < sendingFor
}

// Saw takes the flows of the VM's record.
func (p *Post) Saw(flows []egress.Flow) {
	m := p.monitor.Load()
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !p.planned && len(m.hosts)+len(m.terms.Scope.Watches()) == 0 {
		return
	}
	for i := range flows {
		if f := &flows[i]; f.Verdict == egress.Allowed && slices.Contains(tests, f.Origin) {
			p.saw(m, f)
		}
	}
}

func (p *Post) saw(m *monitor, f *egress.Flow) {
	addr := f.Target.Addr()
	if f.Received.Packets > f.RouterReplies {
		m.witnesses.answer(f.Target, f.First)
	} else if m.witnesses.answered[f.Target] {
		m.witnesses.silence(addr, f.Last)
	}
	if f.Accepted {
		s := m.service(f.Target)
		found := p.planned && (s == nil || !s.Found) && m.hasRoom(addr, f.Name)
		if found || s == nil && m.listed(f.Target, f.Name) { // a name may have moved to another address
			s = m.add(f.Target, found, f.Name)
			s.wanted = s.wanted || !s.probed()
		}
		if s != nil && !s.suspect() && !s.down {
			s.well = times.Later(s.well, f.First)
		}
	}
	if f.Sent.Packets == 0 {
		return
	}
	p.sent = times.Later(p.sent, f.Last)
	if h := m.hosts[addr]; h != nil {
		h.sentTo, p.sentTo[addr] = times.Later(h.sentTo, f.Last), times.Later(p.sentTo[addr], f.Last)
	}
}

// Before returns once each service that the scope lists has its baseline, or has
// been tried for one. With all, it has every watched service probed.
func (p *Post) Before(ctx context.Context, all bool) {
	m := p.monitor.Load()
	if m == nil {
		return
	}
	defer p.wait(m)()
	m.mu.Lock()
	behind := m.serial < m.terms.Watched
	m.mu.Unlock()
	if behind {
		m.report(ctx)
	}
	p.locate(ctx, m, all)
	lacksBaseline := func(s *service) bool { return !s.probed() || s.Reopened > 0 && !s.Armed && s.began.IsZero() }
	if p.probe(ctx, m, true, func(_ *host, s *service) bool { return all || s.listed && lacksBaseline(s) }) {
		m.report(ctx)
	}
}

// locate looks up the names of the services that Before is to probe.
func (p *Post) locate(ctx context.Context, m *monitor, all bool) {
	m.mu.Lock()
	names := slices.DeleteFunc(slices.Clone(m.terms.Scope.Watches()), func(w scope.Watch) bool { return w.Name == "" })
	for _, s := range m.all {
		if !all && s.Armed {
			names = slices.DeleteFunc(names, func(w scope.Watch) bool { return int(w.Port) == s.Port && slices.Contains(s.Names(), w.Name) })
		} else if w := (scope.Watch{Name: s.Name, Port: uint16(s.Port)}); all && s.Name != "" && !slices.Contains(names, w) {
			names = append(names, w)
		}
	}
	m.mu.Unlock()

	var lookups errgroup.Group
	lookups.SetLimit(8)
	for _, w := range names {
		lookups.Go(func() error {
			addrs := p.network.Locate(ctx, w.Name, w.Port)
			m.mu.Lock()
			defer m.mu.Unlock()
			for _, addr := range addrs {
				if at := netip.AddrPortFrom(addr, w.Port); m.listed(at, w.Name) {
					m.add(at, false, w.Name)
				}
			}
			return nil
		})
	}
	_ = lookups.Wait() // a name with no address stays among those that were never probed
}

// After is the check after a command: it probes the services of the hosts that the VM
// has sent to since their last probe, and follows up one that seems to have failed.
// Only the plan's last run waits for its turn in the budgets, and it probes all that is left.
func (p *Post) After(ctx context.Context) {
	m := p.monitor.Load()
	if m == nil {
		return
	}
	m.mu.Lock()
	watching := p.planned || len(m.hosts) > 0
	m.mu.Unlock()
	if !watching {
		return
	}
	defer p.wait(m)()
	ctx, cancel := context.WithTimeout(ctx, closingPatience)
	defer cancel()
	_ = p.network.Flush() // without the last flows, the report says that a service was not checked

	m.mu.Lock()
	last := p.planned
	p.closed = true
	for other := range m.posts {
		last = last && (other.closed || !other.planned)
	}
	m.mu.Unlock()
	p.probe(ctx, m, last, func(h *host, s *service) bool {
		if !s.guarded || s.down && !last {
			return false
		}
		sent := p.sentTo[s.Address]
		if last {
			sent = h.sentTo
		}
		unchecked := sent.After(s.began) || !sent.IsZero() && !s.Last.Closing
		s.closing = s.closing || unchecked
		return unchecked || !sent.IsZero() && (s.probing || s.suspect())
	})
	m.report(ctx)
}

// wait keeps the monitor probing until the returned function is called.
func (p *Post) wait(m *monitor) (done func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.busy(time.Now()) // ends a spell that is over
	p.waiting++
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		p.waiting, p.ran = p.waiting-1, time.Now()
	}
}

// probe has the chosen services probed, and waits until it is known how each stands or
// cannot be. Unless it is patient, it passes over those for which there is no budget now.
// It reports whether any was chosen.
func (p *Post) probe(ctx context.Context, m *monitor, patient bool, choose func(*host, *service) bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	var chosen []*service
	for h, s := range m.all {
		if choose(h, s) {
			s.wanted, chosen = s.wanted || s.closing || !s.probing && !s.suspect(), append(chosen, s)
		}
	}
	if len(chosen) == 0 {
		return false
	}
	pending := func(s *service) bool {
		return s.probing || (s.wanted && patient || s.suspect() && !s.blind()) && m.postFor(s) != nil
	}
	for m.schedule(); ctx.Err() == nil && slices.ContainsFunc(chosen, pending); m.schedule() {
		changed := m.changed
		m.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		case <-time.After(tick):
		}
		m.mu.Lock()
	}
	return true
}
