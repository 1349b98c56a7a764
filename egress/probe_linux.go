package egress

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"engage/egress/internal/nft"
	"engage/egress/internal/probe"
	"engage/egress/internal/resolver"
	"engage/egress/internal/ruleset"
	"engage/scope"
)

// The types of a health probe.
type (
	// Probed is what a service did when it was probed.
	Probed = probe.Result
	// Patience is how long a probe waits.
	Patience = probe.Patience
)

// A probeTrace is what the guard did with the packets of a probe that is under way.
type probeTrace struct{ left, hindered bool }

// lastProbePort goes round, so that a target never sees one port twice in a short time.
var lastProbePort = func() *atomic.Uint32 {
	var n atomic.Uint32
	n.Store(rand.Uint32())
	return &n
}()

// Reaches reports whether a probe of a TCP service would be let out now.
func (n *Network) Reaches(to netip.AddrPort) bool {
	view := n.view.Load()
	if view == nil || view.policy.Hold || view.policy.Replay || view.firewall != "" || !n.leased() {
		return false
	}
	if why, _ := view.whyShut(to.Addr()); why != "" {
		return false
	}
	d, _ := view.decideProbe(to)
	return d.Allowed
}

// decideProbe allows what the guest may reach, and what the proxy has.
func (s *ruleState) decideProbe(to netip.AddrPort) (scope.Decision, string) {
	d, name := s.decide(&Flow{Protocol: string(scope.TCP), Target: to})
	if !d.Allowed && s.dialled != nil && len(s.dialled.names[to]) > 0 {
		name, d = s.dialled.decide(to)
	}
	return d, name
}

// Locate looks a target's name up as the guest or the proxy would, and returns
// the addresses at which its port can then be probed.
func (n *Network) Locate(ctx context.Context, name string, port uint16) (addrs []netip.Addr) {
	// A question that the guard would refuse must not count as somebody's attempt.
	if view := n.view.Load(); view == nil || view.policy.Replay || !n.leased() || !view.scope.Lookup(name).Allowed {
		return nil
	}
	for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
		found := resolver.Addresses(n.answer(ctx, new(dns.Msg).SetQuestion(dns.Fqdn(name), kind)).Answer)
		if view := n.view.Load(); view != nil && view.scope.Lookup(name).Proxy {
			found, _ = n.resolveForProxy(ctx, name, port, kind) // the query's record says why there are none
		}
		addrs = append(addrs, found[:min(len(found), maxAttempts)]...)
	}
	return slices.DeleteFunc(addrs, func(addr netip.Addr) bool { return !n.Reaches(netip.AddrPortFrom(addr, port)) })
}

// Probe asks a TCP service whether it lives, under the same lease and scope as the
// guest, and on the same record. It gives an error, and no result, if the guard
// itself may be why the service seemed slow or silent.
func (n *Network) Probe(ctx context.Context, to netip.AddrPort, patience Patience) (Probed, error) {
	if !n.Reaches(to) {
		return Probed{}, fmt.Errorf("network %s has no way to %s", n.id, to)
	}
	from := uint16(ruleset.FirstProbePort + lastProbePort.Add(1)%ruleset.ProbePorts)
	trace := n.rec.trace(from)
	defer n.rec.untrace(from)
	result, err := probe.Run(ctx, n.ns, from, to, patience)
	const retransmitsAfter = 200 * time.Millisecond
	if prompt := result.Took < retransmitsAfter; err != nil || result.Refused || prompt && (result.Answered || result.Connected && patience.Answer == 0) {
		return result, err
	}
	if err := n.rec.cut(ifNews); err != nil { // so that every packet so far has been seen
		return Probed{}, err
	}
	n.rec.mu.Lock()
	hindered := !trace.left || trace.hindered
	n.rec.mu.Unlock()
	if hindered || !n.Reaches(to) {
		return Probed{}, errors.New("the guard held back some of the probe's packets")
	}
	return result, nil
}

func (r *recorder) trace(port uint16) *probeTrace {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.probes == nil {
		r.probes = map[uint16]*probeTrace{}
	}
	r.probes[port] = &probeTrace{}
	return r.probes[port]
}

func (r *recorder) untrace(port uint16) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.probes, port)
}

// isProbe needs r.mu, as does traceProbe.
func (r *recorder) isProbe(key flowKey) bool {
	return key.near.Port() >= ruleset.FirstProbePort && key.protocol == nft.TCP && key.cause != ruleset.BySource &&
		key.near.Addr() == r.seat.Own()[nft.Index(key.near.Addr())]
}

func (r *recorder) traceProbe(key flowKey) {
	if !r.isProbe(key) {
		return
	}
	if t := r.probes[key.near.Port()]; t != nil {
		t.left, t.hindered = t.left || key.verdict == Allowed, t.hindered || key.verdict != Allowed
	}
}

// explainProbe is explain for a health probe.
func (s *ruleState) explainProbe(f *Flow, key flowKey) (agrees bool) {
	d, name := s.decideProbe(f.Target)
	switch {
	case key.verdict == Allowed:
		f.Ruling, f.Name = s.ruling(Allowed, d), name
		f.Reason = "engage's own health probe"
		return d.Allowed
	case key.verdict == Blocked && !d.Allowed:
		f.Ruling = s.ruling(Blocked, d)
		return true
	}
	return key.verdict != Blocked || key.cause == ruleset.ByState
}
