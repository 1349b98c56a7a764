package control

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/policies"
	"engage/scope"
)

// hopeless is how long a connection is waited for that the scope seems to refuse.
// The guard drops it in silence, so the guest would wait half a minute.
const hopeless = 3 * time.Second

// Dial makes a TCP connection from inside a guest to HOST:PORT. It is guarded
// and recorded like any other of the guest's.
//
// The scope is asked only for the words of a refusal. The guard decides, since a
// guest has names of its own, and addresses that names have opened for it.
func (s *Control) Dial(ctx context.Context, a engagement.Actor, vmID, address string) (*Tunnel, error) {
	host, portText, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, txn.Invalid("%q is not HOST:PORT", address)
	}
	order := wire.TunnelOrder{VM: vmID, Kind: wire.Dial, Target: address}
	v, err := s.enter(ctx, a, vmID, work{kind: policies.KindDial, entry: &entry{"vm." + string(order.Kind), vmID, txn.Fields{"target": address}}})
	if err != nil {
		return nil, err
	}
	order.VM = v.ID
	sc, err := s.scopeOf(ctx, v)
	if err != nil {
		return nil, fmt.Errorf("read the VM's scope: %w", err)
	}
	d, dropped := foresee(sc, host, uint16(port))
	if !dropped {
		t, err := s.tunnelTo(ctx, v, order)
		if err != nil && !d.Allowed && strings.Contains(err.Error(), "lookup "+host) {
			return nil, refusedBy(d)
		}
		return t, err
	}
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(hopeless, cancel)
	t, err := s.tunnelTo(ctx, v, order)
	if !timer.Stop() {
		return nil, refusedBy(d)
	}
	return t, err
}

// scopeOf returns what a VM is allowed now.
func (s *Control) scopeOf(ctx context.Context, v *store.VM) (*scope.Scope, error) {
	e, err := s.db.Engagement(ctx, v.EngagementID)
	if err != nil {
		return nil, err
	}
	sc, err := s.db.ScopeAt(ctx, s.db.Queries, e.ID, e.Revision)
	if err == nil {
		sc, err = txn.Resolved(ctx, s.db.Queries, e, sc)
	}
	if err != nil || v.Scope == "" {
		return sc, err
	}
	own, err := txn.ParseScope(v.Scope)
	if err != nil {
		return nil, err
	}
	return sc.Narrow(own), nil
}

// foresee returns the scope's decision, and whether the guard would drop the packets without a word.
func foresee(sc *scope.Scope, host string, port uint16) (d scope.Decision, dropped bool) {
	if addr, err := netip.ParseAddr(host); err == nil {
		d = sc.Decide(scope.Dest{Addr: addr, Proto: scope.TCP, Port: port})
		return d, !d.Allowed && !addr.IsLoopback() && !addr.IsUnspecified()
	}
	dest := scope.Dest{Name: host, Proto: scope.TCP, Port: port}
	if d = sc.DecideProxy(dest); !d.Allowed {
		d = sc.Decide(dest)
	}
	return d, !d.Allowed && sc.Lookup(host).Allowed
}

func refusedBy(d scope.Decision) error {
	if d.Line == 0 {
		return engagement.Refuse(engagement.CodeForbidden, "the scope refuses it: %s", d.Reason)
	}
	return engagement.Refuse(engagement.CodeForbidden, "line %d of the scope refuses it: %s", d.Line, d.Reason)
}
