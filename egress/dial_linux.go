package egress

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"engage/egress/internal/proxy"
	"engage/egress/internal/resolver"
	"engage/egress/internal/ruleset"
	"engage/scope"
)

// dialled is where the proxy has connected, and what of that a scope allows. It is never changed.
type dialled struct {
	// names has the newest first. One is added only if no other opens the place.
	names map[netip.AddrPort][]string
	scope *scope.Scope
	tools bool
	open  ruleset.Destinations
}

func newDialled(s *scope.Scope, tools bool, names map[netip.AddrPort][]string) *dialled {
	d := &dialled{names: names, scope: s, tools: tools}
	var dests []scope.Box
	for to := range names {
		if _, decision := d.decide(to); decision.Allowed {
			dests = append(dests, scope.Box{First: to.Addr(), Last: to.Addr(), PortRange: scope.PortRange{Proto: scope.TCP, From: to.Port(), To: to.Port()}})
		}
	}
	d.open = ruleset.NewDestinations("proxied", dests)
	return d
}

// decide returns a name that opens the place, or else one that did.
func (d *dialled) decide(to netip.AddrPort) (name string, decision scope.Decision) {
	for _, name = range d.names[to] {
		if decision = decideDial(d.scope, d.tools, name, to); decision.Allowed {
			break
		}
	}
	return name, decision
}

// decideDial keeps targets off the tool uplink, and tool sources and services off the other.
func decideDial(s *scope.Scope, tools bool, name string, to netip.AddrPort) scope.Decision {
	d := s.DecideProxy(scope.Dest{Name: name, Addr: to.Addr(), Proto: scope.TCP, Port: to.Port()})
	if d.Allowed && tools != d.Code.Aside() {
		return scope.Decision{Code: scope.CodeNotInScope, Line: d.Line, Reason: d.Entry + " is reached by another uplink"}
	}
	return d
}

// maxAttempts is how many addresses of each family are tried.
const maxAttempts = 3

// dial connects the proxy to a name. The guest has no say in the address.
func (n *Network) dial(ctx context.Context, name string, port uint16) (conn net.Conn, err error) {
	for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
		addrs, failure := n.resolveForProxy(ctx, name, port, kind)
		for _, addr := range addrs {
			if conn, failure = resolver.Connect(ctx, n.ns, netip.AddrPortFrom(addr, port)); failure == nil {
				return conn, nil
			}
		}
		if err == nil {
			err = failure
		}
	}
	if err == nil {
		err = fmt.Errorf("%s has no address", name)
	}
	return nil, err
}

// resolveForProxy returns addresses that the scope allows, and the kernel by then too.
func (n *Network) resolveForProxy(ctx context.Context, name string, port, kind uint16) ([]netip.Addr, error) {
	view := n.view.Load()
	if view == nil || !n.leased() {
		return nil, errors.New("the network is shut")
	}
	d := decideDial(view.scope, n.isTools(), name, netip.AddrPortFrom(netip.Addr{}, port))
	if !d.Allowed {
		return nil, proxy.Refuse(d)
	}
	select {
	case n.asking <- struct{}{}:
		defer func() { <-n.asking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	record := Query{Time: time.Now(), Name: name, Type: dns.TypeToString[kind], Ruling: view.ruling(Allowed, d)}
	defer func() { n.rec.query(record) }()
	found, err := resolver.Ask(ctx, n.ns, view.policy.Resolvers, name, kind)
	if err != nil {
		record.Result, record.Reason = dns.RcodeToString[dns.RcodeServerFailure], err.Error()
		return nil, err
	}
	record.Result = dns.RcodeToString[found.Rcode]
	return n.admitForProxy(view, &record, port, found.Answer)
}

func (n *Network) admitForProxy(asked *ruleState, record *Query, port uint16, records []dns.RR) (addrs []netip.Addr, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.view.Load() == nil || n.ctx.Err() != nil || n.seat != asked.policy.Seat {
		return nil, errClosed
	}
	alias := n.followAliases(record.Name, records)
	for _, addr := range resolver.Addresses(records) {
		to := netip.AddrPortFrom(addr, port)
		d := decideDial(n.scope, n.isTools(), record.Name, to)
		if alias != nil {
			d = *alias
		}
		if !d.Allowed {
			record.Withheld, err = append(record.Withheld, addr), proxy.Refuse(d)
		} else if len(addrs) < maxAttempts {
			if err = n.noteDialled(record.Name, to); err == nil {
				addrs = append(addrs, addr)
			}
		}
	}
	if err := n.capAnswer(resolver.Chain(record.Name, records), addrs); err != nil {
		return nil, n.fail(err)
	}
	if err := n.refresh(); err != nil {
		return nil, n.fail(err)
	}
	if record.Answers = addrs; len(addrs) > 0 {
		return addrs, nil
	}
	return nil, err
}

func (n *Network) noteDialled(name string, to netip.AddrPort) error {
	names := map[netip.AddrPort][]string{}
	if old := n.dialled; old != nil {
		if _, d := old.decide(to); d.Allowed && old.scope == n.scope {
			return nil
		}
		if len(old.names) >= maxAnswers {
			return fmt.Errorf("the proxy has opened %d addresses, the most for one VM: use a fresh one", maxAnswers)
		}
		names = maps.Clone(old.names)
	}
	names[to] = slices.Concat([]string{name}, names[to])
	n.dialled = newDialled(n.scope, n.isTools(), names)
	return nil
}
