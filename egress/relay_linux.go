package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"engage/egress/internal/nft"
	"engage/egress/internal/observe"
	"engage/egress/internal/relay"
	"engage/egress/internal/resolver"
	"engage/egress/internal/ruleset"
	"engage/scope"
)

// A relaying is a running relay, and where the guest comes to it.
type relaying struct {
	*relay.Relay
	listener net.Listener
	held     *observe.Held
}

// shapeForRelay starts the relay when a revision first needs it. It then stays,
// since the guest's open connections lead there. It needs n.mu.
func (n *Network) shapeForRelay(p *ruleset.Policy) error {
	r := n.revision
	if n.relay.Load() == nil && !p.Replay && !n.isTools() && (r.ReadTLS || r.Scope.Header.Name != "") {
		if err := n.openRelay(r); err != nil {
			return fmt.Errorf("start the relay: %w", err)
		}
	}
	p.Relay = n.relay.Load() != nil
	return nil
}

func (n *Network) openRelay(r *Revision) (err error) {
	// With cookies the kernel answers each SYN once, and never again by itself.
	if err := n.ns.Set("ipv4/tcp_syncookies=2"); err != nil {
		return err
	}
	d := new(relaying)
	if err := n.ns.Do(func() (err error) {
		// Go would choose the families by what the namespace that it first looked at has.
		config := net.ListenConfig{KeepAlive: -1, Control: bothFamilies}
		config.SetMultipathTCP(false)
		d.listener, err = config.Listen(n.ctx, "tcp6", netip.AddrPortFrom(netip.IPv6Unspecified(), ruleset.RelayPort).String())
		return err
	}); err != nil {
		return err
	}
	if d.held, err = observe.OpenHeld(n.ns, ruleset.HeldGroup, ruleset.Tap, guestMAC); err != nil {
		return errors.Join(err, d.listener.Close())
	}
	config := relay.Config{Dial: n.dialForRelay, Listener: &n.rec.wire.Listener}
	if r.ReadTLS {
		config.Authority, config.Roots = r.Proxy.Authority, r.Proxy.Roots
	}
	d.Relay = relay.New(config)
	n.relay.Store(d)
	go d.held.Follow(func(a observe.Answer) {
		d.Knock(relay.Knock{From: a.Near, To: a.Far, Number: a.Ack, Accept: func() { d.held.Send(a, true) }, Refuse: func() { d.held.Send(a, false) }})
	})
	go acceptDiverted(d.listener, func(conn *net.TCPConn, to netip.AddrPort) { d.Serve(conn, endOf(conn.RemoteAddr()), to) })
	return nil
}

func bothFamilies(_, _ string, c syscall.RawConn) (err error) {
	control := c.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_IPV6, unix.IPV6_V6ONLY, 0) })
	return errors.Join(control, err)
}

func (n *Network) closeRelay() {
	if d := n.relay.Swap(nil); d != nil {
		d.listener.Close()
		d.Close()
		d.held.Close()
	}
}

func (n *Network) dialForRelay(ctx context.Context, from, to netip.AddrPort) (net.Conn, error) {
	conn, err := resolver.Connect(ctx, n.ns, to)
	if err != nil {
		return nil, err
	}
	n.rec.mu.Lock()
	defer n.rec.mu.Unlock()
	n.rec.requested.relayed.put(connection{endOf(conn.LocalAddr()), to, nft.TCP}, connection{from, to, nft.TCP})
	return conn, nil
}

// isRelayed reports whether a flow of the guard's own sockets stands for one of the guest's.
func (s *ruleState) isRelayed(f *Flow) bool {
	return s.policy.Relay && f.Origin == FromResolver && f.Protocol == string(scope.TCP) && !slices.Contains(s.policy.Resolvers, f.Target)
}
