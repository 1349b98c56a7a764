package uplink

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"engage/egress/internal/netns"
)

// A hop is where a route sends a packet.
type hop struct {
	Interface string `json:"interface"`
	Index     int    `json:"index"`
	// Gateway is unset on a tunnel, whose far end may get a new address each time.
	Gateway netip.Addr `json:"gateway,omitzero"`
	mtu     int
}

// A way is all the addresses that leave by the same hops. Without hops, they have no route.
type way struct {
	Hops []hop            `json:"hops"`
	To   []netipx.IPRange `json:"to"`
}

func (w way) String() string {
	var hops []string
	for _, h := range w.Hops {
		if h.Gateway.IsValid() {
			hops = append(hops, h.Interface+" via "+h.Gateway.String())
		} else {
			hops = append(hops, h.Interface)
		}
	}
	return strings.Join(hops, " and ")
}

func (w way) interfaces() (names []string) {
	for _, h := range w.Hops {
		names = append(names, h.Interface)
	}
	return names
}

func (w way) set() *netipx.IPSet {
	return build(func(b *netipx.IPSetBuilder) {
		for _, r := range w.To {
			b.AddRange(r)
		}
	})
}

func build(fill func(*netipx.IPSetBuilder)) *netipx.IPSet {
	var b netipx.IPSetBuilder
	fill(&b)
	set, _ := b.IPSet() // errs only on invalid ranges, which it leaves out
	return set
}

// routable is every address that a scope can allow and a router forward.
var routable = []netipx.IPRange{
	netipx.MustParseIPRange("1.0.0.0-126.255.255.255"),
	netipx.MustParseIPRange("128.0.0.0-223.255.255.255"),
	netipx.MustParseIPRange("100::-fd65:6e67:6166:ffff:ffff:ffff:ffff:ffff"),
	netipx.MustParseIPRange("fd65:6e67:6168::-fe7f:ffff:ffff:ffff:ffff:ffff:ffff:ffff"),
	netipx.MustParseIPRange("fec0::-feff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"),
}

// maxRoutes bounds the lookups that follow each change of the routes.
const maxRoutes = 20_000

// routing is all that decides where a namespace sends a packet.
type routing struct {
	links  []netlink.Link
	routes []netlink.Route
	rules  []netlink.Rule
}

func readRouting(ns *netns.Namespace, links []netlink.Link) (r routing, err error) {
	r.links = links
	if r.routes, err = allRoutes(ns); err != nil {
		return r, fmt.Errorf("list the routes: %w", err)
	}
	if len(r.routes) > maxRoutes {
		return r, fmt.Errorf("it has %d routes, and the guard follows at most %d: use a namespace with fewer", len(r.routes), maxRoutes)
	}
	r.rules, err = allRules(ns, netlink.FAMILY_ALL)
	return r, err
}

// fingerprint changes whenever a way may have.
func (r routing) fingerprint() string {
	var b strings.Builder
	for _, link := range r.links {
		fmt.Fprintln(&b, link.Attrs().Index, link.Attrs().Name, link.Attrs().MTU)
	}
	for _, route := range r.routes {
		fmt.Fprintln(&b, route, route.Via, route.Type, route.Priority)
	}
	for _, rule := range r.rules {
		fmt.Fprintln(&b, rule, rule.Mark, rule.Invert, rule.IifName, rule.Type)
	}
	return b.String()
}

// pieces cuts routable at the edges of every route and rule, so that the kernel
// treats all the addresses of a piece alike.
func (r routing) pieces() (pieces []netipx.IPRange) {
	var edges []netip.Addr
	cut := func(dst *net.IPNet) {
		if dst == nil {
			return
		}
		if p, ok := netipx.FromStdIPNet(dst); ok {
			edges = append(edges, p.Addr(), netipx.PrefixLastIP(p).Next())
		}
	}
	for _, route := range r.routes {
		cut(route.Dst)
	}
	for _, rule := range r.rules {
		cut(rule.Dst)
	}
	slices.SortFunc(edges, netip.Addr.Compare)
	for _, whole := range routable {
		from := whole.From()
		for _, edge := range edges {
			if from.Less(edge) && whole.Contains(edge) {
				pieces, from = append(pieces, netipx.IPRangeFrom(from, edge.Prev())), edge
			}
		}
		pieces = append(pieces, netipx.IPRangeFrom(from, whole.To()))
	}
	return pieces
}

// findWays asks the kernel how it would forward the hub's packets to every
// address but the host's own. Nothing is sent.
func (l *Link) findWays(r routing) (ways []way) {
	for _, piece := range r.pieces() {
		from := l.Slot.Block()[0].Addr().Next()
		if piece.From().Is6() {
			from = l.Slot.Block()[1].Addr().Next()
		}
		var hops []hop
		found, err := l.ns.Links.RouteGetWithOptions(piece.From().AsSlice(), &netlink.RouteGetOptions{Iif: l.Slot.Link(), SrcAddr: from.AsSlice(), FIBMatch: true})
		if err == nil && len(found) > 0 { // the kernel has several errors for "no route"
			if slices.Contains([]int{unix.RTN_LOCAL, unix.RTN_BROADCAST, unix.RTN_ANYCAST}, found[0].Type) {
				continue
			}
			hops = r.hopsOf(found[0])
		}
		i := slices.IndexFunc(ways, func(w way) bool { return slices.Equal(w.Hops, hops) })
		if i < 0 {
			i, ways = len(ways), append(ways, way{Hops: hops})
		}
		ways[i].To = append(ways[i].To, piece)
	}
	return ways
}

func (r routing) hopsOf(route netlink.Route) (hops []hop) {
	if route.Type != unix.RTN_UNICAST {
		return nil
	}
	for _, next := range append(route.MultiPath, &netlink.NexthopInfo{LinkIndex: route.LinkIndex, Gw: route.Gw}) {
		i := slices.IndexFunc(r.links, func(k netlink.Link) bool { return k.Attrs().Index == next.LinkIndex })
		if i < 0 {
			continue
		}
		link := r.links[i].Attrs()
		h := hop{Interface: link.Name, Index: link.Index, mtu: link.MTU}
		if link.Flags&net.FlagPointToPoint == 0 {
			h.Gateway, _ = netipx.FromStdIP(next.Gw)
		}
		hops = append(hops, h)
	}
	return hops
}
