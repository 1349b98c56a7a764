// Package uplink connects a hub to the namespace by which its packets leave. That
// namespace is someone's machine, so all that is done there is undone, and
// nothing changes for its other traffic.
package uplink

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"engage/egress/internal/netns"
	"engage/egress/internal/nft"
	"engage/egress/internal/ruleset"
)

// A Link is one hub's attachment to an uplink. It is not safe for concurrent use.
type Link struct {
	ruleset.Exit
	// IPv6 says that the hub has a use for it. Until then its forwarding is left alone.
	IPv6 bool
	Pin  Pin

	ns        *netns.Namespace
	rules     *nft.Conn
	chart     chart
	firewalls [2]string           // as last read
	borrowed  map[string][]string // as last seen, in case someone flushes the ruleset
	// router says that the host forwarded IPv4 from the start. An interface that
	// did not was then turned off on purpose.
	router bool
}

// New returns a Link that has yet to touch the namespace.
func New(ns *netns.Namespace, exit ruleset.Exit) *Link {
	return &Link{Exit: exit, ns: ns, rules: nft.Connect(ns), router: ns.Get("ipv4/ip_forward") == "1"}
}

// Attach chooses a slot and wires the hub to the uplink. It calls chosen before
// it changes anything, so that the caller can note what to remove after a crash.
func (l *Link) Attach(hub *netns.Namespace, chosen func() error) error {
	return locked(l.ns, func() error {
		links, err := netns.Dump(l.ns.Links.LinkList)
		if err != nil {
			return err
		}
		// At random, so that stray packets for an earlier hub find nobody.
		start := rand.N(ruleset.Slots - 1)
		for i := range ruleset.Slots - 1 {
			slot := ruleset.Slot(1 + (start+i)%(ruleset.Slots-1))
			if slices.ContainsFunc(links, func(k netlink.Link) bool { return k.Attrs().Name == slot.Link() }) {
				continue
			}
			l.Slot = slot
			if err := chosen(); err != nil {
				return err
			}
			return l.wire(hub)
		}
		return fmt.Errorf("the uplink already serves %d engagements", ruleset.Slots-1)
	})
}

func (l *Link) wire(hub *netns.Namespace) error {
	name := l.Slot.Link()
	if err := l.ns.Wire(name, hub, ruleset.Up); err != nil {
		return err
	}
	if err := l.steer(); err != nil {
		return err
	}
	if err := l.ns.Set("ipv4/conf/"+name+"/forwarding=1", "ipv6/conf/"+name+"/addr_gen_mode=1", "ipv6/conf/"+name+"/disable_ipv6=0"); err != nil {
		return err
	}
	if l.ns.Get("ipv6/conf/"+name+"/force_forwarding") != "" {
		if err := l.ns.Set("ipv6/conf/" + name + "/force_forwarding=1"); err != nil {
			return err
		}
	}
	return errors.Join(l.ns.Raise(name, nil, l.Slot.Block()), hub.Raise(ruleset.Up, nil, netns.Everywhere))
}

// A State is how the uplink stands.
type State struct {
	Addrs []netip.Addr // of its namespace
	// Down says why each family cannot leave, or is empty.
	Down [2]string
	// Index changes when the uplink's interface is made anew.
	Index int
	// Firewalls is Down where the host's firewall is the cause, with the remedy.
	Firewalls [2]string
	// Gaps is where a family that is not down cannot go, and Unrouted all of them together.
	Gaps     []Gap
	Unrouted ruleset.Addresses
}

// Sync brings rules, routes and settings in line with the interfaces as they are now.
func (l *Link) Sync() (state State, err error) {
	if err := l.rules.Install(l.Table()); err != nil {
		return state, err
	}
	if state.Addrs, err = l.ns.Addrs(); err != nil {
		return state, err
	}
	err = locked(l.ns, func() error {
		links, err := netns.Dump(l.ns.Links.LinkList)
		if err != nil {
			return err
		}
		used := links
		if l.Interface != "" {
			i := slices.IndexFunc(links, func(k netlink.Link) bool { return k.Attrs().Name == l.Interface })
			if i < 0 || links[i].Attrs().RawFlags&(unix.IFF_UP|unix.IFF_LOWER_UP) != unix.IFF_UP|unix.IFF_LOWER_UP {
				why := "interface " + l.Interface + " is down"
				state.Down = [2]string{why, why}
				return nil
			}
			used, state.Index = links[i:i+1], links[i].Attrs().Index
			if err := l.copyRoutes(links[i]); err != nil {
				return err
			}
		}
		if err := l.borrow(used); err != nil {
			return err
		}
		return l.follow(links)
	})
	state.Firewalls, state.Gaps, state.Unrouted = l.firewalls, l.chart.gaps, l.chart.unrouted
	for i, why := range l.firewalls {
		if why != "" {
			state.Down[i] = why
		}
	}
	if l.Source.IsValid() {
		own := nft.Index(l.Source)
		state.Down[1-own] = "it sends only from " + l.Source.String()
		if !slices.Contains(state.Addrs, l.Source) {
			state.Down[own] = "no interface has the source address " + l.Source.String()
		}
	}
	return state, err
}

// Portions divides the connection table, of which hubs may fill one. It is a
// variable because the size of the table is the machine's, which a test must not change.
var Portions = 2

// Crowded reports whether the namespace's connection table is half full. The
// other half is left to the host's own traffic.
func (l *Link) Crowded() bool {
	count, _ := strconv.Atoi(l.ns.Get("netfilter/nf_conntrack_count"))
	most, _ := strconv.Atoi(l.ns.Get("netfilter/nf_conntrack_max"))
	return most > 0 && count >= most/Portions
}

// Reserve binds a port of the uplink, so that a listener neither takes it from a
// service of the host nor shares it with another listener.
func (l *Link) Reserve(protocol uint8, port uint16) (release func(), err error) {
	kind := unix.SOCK_STREAM
	if protocol == nft.UDP {
		kind = unix.SOCK_DGRAM
	}
	var fd int
	if err := l.ns.Do(func() (err error) {
		fd, err = unix.Socket(unix.AF_INET6, kind|unix.SOCK_CLOEXEC, 0)
		return err
	}); err != nil {
		return nil, err
	}
	err = errors.Join(unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0), unix.Bind(fd, &unix.SockaddrInet6{Port: int(port)}))
	if err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("listen on port %d of the uplink: %w: choose another port", port, err)
	}
	return func() { unix.Close(fd) }, nil
}

// Detach undoes Attach and Sync, or as much of them as was done. If unsure, the
// slot may have passed to another hub, and is left alone while it has a link.
func (l *Link) Detach(unsure bool) error {
	if l.Slot == 0 {
		return nil
	}
	return locked(l.ns, func() error {
		if _, err := l.ns.Links.LinkByName(l.Slot.Link()); unsure && err == nil {
			return nil
		}
		// The link goes first: while it exists, the rules must.
		if err := l.ns.Cut(l.Slot.Link()); err != nil {
			return err
		}
		return errors.Join(l.unsteer(), l.giveBack(), l.rules.Remove(l.Slot.Table()))
	})
}

// Close releases the Link's socket, and changes nothing.
func (l *Link) Close() { l.rules.Close() }

// Forget removes the hub's connections from the host's table. One that it cannot
// remove has expired meanwhile, or soon will.
func (l *Link) Forget() {
	for _, family := range []netlink.InetFamily{unix.AF_INET, unix.AF_INET6} {
		if l.ns.Get("netfilter/nf_conntrack_count") != "0" {
			_, _ = l.ns.Links.ConntrackDeleteFilters(netlink.ConntrackTable, family, within(l.Slot.Block()))
		}
	}
}

type within []netip.Prefix

func (w within) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool {
	return slices.ContainsFunc([]net.IP{flow.Forward.SrcIP, flow.Reverse.SrcIP}, func(ip net.IP) bool {
		addr, _ := netipx.FromStdIP(ip)
		return w[0].Contains(addr) || w[1].Contains(addr)
	})
}
