// Package lab builds the closed network in which every test that sends a packet
// runs: a router, and test hosts that own whole address ranges, run real
// services and capture what reaches them. No interface or route leads from it
// to the machine's own network.
//
//	l := lab.New(t)
//	target := l.Host(t, "target", "203.0.113.0/24", "2001:db8:5::/64")
//	target.HTTP(t, ":80", nil)
//	decoy := l.Host(t, "decoy", "203.0.113.9") // the longest prefix wins
//	seen := decoy.Capture(t)
//	// ... use l.Path() as an uplink, or start the product with l.Start ...
//	if packets := seen.Packets(t); len(packets) > 0 { ... }
//
// The lab is the judge of the product, so it imports none of it.
package lab

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

// The links between router and hosts are numbered from the ranges set aside for
// benchmarks, which leaves the documentation and private ranges to the tests.
var (
	links4 = netip.MustParsePrefix("198.18.0.0/16")
	links6 = netip.MustParsePrefix("2001:2::/48")
)

var metadata = []string{
	"169.254.169.254", "169.254.170.2", "169.254.170.23", "169.254.42.42",
	"100.100.100.200", "168.63.129.16",
	"fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254", "fd00:c1::a9fe:a9fe", "fd00:42::42",
}

// IsMetadata reports whether addr is a cloud's metadata service. No test may aim
// at one, even inside the lab; tests that craft their own packets check here.
func IsMetadata(addr netip.Addr) bool {
	return slices.Contains(metadata, addr.Unmap().WithZone("").String())
}

// Lab is the router's namespace, which has a link and routes to each host. It
// serves as an uplink, or as the machine that the whole product runs on.
// Forwarding is off, as on a fresh machine.
type Lab struct {
	*Namespace
	links atomic.Uint32
	ca    authority
}

// New makes a lab with no hosts. Any number can exist at once.
func New(t T) *Lab {
	t.Helper()
	return &Lab{Namespace: NewNamespace(t), ca: newAuthority(t)}
}

// Host is a test host. It answers on every address of its ranges.
type Host struct {
	*Namespace

	// Name is also the name of the router's interface towards the host.
	Name string
	// Router4 and Router6 are the router's addresses on that interface: the
	// source of what the host receives from an uplink.
	Router4, Router6 netip.Addr

	lab    *Lab
	ranges []netip.Prefix
	via    [2]netip.Addr // the host's end of the link, IPv4 first
}

// Host adds a host that owns the given addresses and prefixes. Where the ranges
// of two hosts overlap, the longer prefix wins. The name holds up to 15 bytes.
func (l *Lab) Host(t T, name string, ranges ...string) *Host {
	t.Helper()
	h := &Host{Name: name, lab: l}
	for _, text := range ranges {
		h.ranges = append(h.ranges, ownable(t, text))
	}
	h.Namespace = NewNamespace(t)
	h.Sysctl(t, "ipv6/ip_nonlocal_bind", "1")
	// Unlimited ICMP errors make a closed UDP port look closed every time.
	h.Sysctl(t, "ipv4/icmp_ratemask", "0")
	h.Sysctl(t, "ipv6/icmp/ratemask", "")
	lo := h.link(t, "lo").Attrs().Index
	for _, p := range h.ranges {
		check(t, "own "+p.String(), h.netlink.RouteAdd(&netlink.Route{
			Dst: netipx.PrefixIPNet(p), LinkIndex: lo,
			Type: unix.RTN_LOCAL, Table: unix.RT_TABLE_LOCAL, Scope: netlink.SCOPE_HOST,
		}))
	}
	h.Plug(t, 1500)
	// The kernel reaps a namespace lazily, and the next test may want the name.
	t.Cleanup(func() {
		if link, err := l.netlink.LinkByName(name); err == nil {
			check(t, "unplug "+name, l.netlink.LinkDel(link))
		}
	})
	return h
}

func ownable(t T, text string) netip.Prefix {
	t.Helper()
	var p netip.Prefix
	var err error
	if strings.Contains(text, "/") {
		p, err = netip.ParsePrefix(text)
	} else {
		var addr netip.Addr
		addr, err = netip.ParseAddr(text)
		p = netip.PrefixFrom(addr, addr.BitLen())
	}
	check(t, "read a host's range", err)
	if p.Addr().Is4In6() {
		t.Fatalf("lab: write %s as IPv4", p)
	}
	for _, m := range metadata {
		if p.Contains(netip.MustParseAddr(m)) {
			t.Fatalf("lab: %s holds %s, a cloud metadata address: choose a range without it", p, m)
		}
	}
	if p.Overlaps(links4) || p.Overlaps(links6) {
		t.Fatalf("lab: %s overlaps the lab's own links, %s and %s", p, links4, links6)
	}
	return p.Masked()
}

// Unplug deletes the host's link and its routes, as when a tunnel drops.
func (h *Host) Unplug(t T) {
	t.Helper()
	check(t, "unplug "+h.Name, h.lab.netlink.LinkDel(h.lab.link(t, h.Name)))
}

// Plug links an unplugged host to the router again, as when a tunnel comes back:
// the interface has the same name, but a new index and new addresses.
func (h *Host) Plug(t T, mtu int) {
	t.Helper()
	n := h.lab.links.Add(1)
	if n >= 1<<14 {
		t.Fatalf("lab: out of link addresses: make a new lab")
	}
	a4, a6 := links4.Addr().As4(), links6.Addr().As16()
	a4[2], a4[3] = byte(n>>6), byte(n<<2)|1
	a6[6], a6[7], a6[15] = byte(n>>8), byte(n), 1
	h.Router4, h.Router6 = netip.AddrFrom4(a4), netip.AddrFrom16(a6)
	h.via = [2]netip.Addr{h.Router4.Next(), h.Router6.Next()}
	router := [2]netip.Addr{h.Router4, h.Router6}

	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MTU = h.Name, mtu
	// Segment before the link, so that a capture sees what a wire would carry.
	attrs.GSOMaxSegs = 1
	veth := netlink.NewVeth(attrs)
	veth.PeerName, veth.PeerNamespace = "eth0", netlink.NsFd(h.file.Fd())
	check(t, "link "+h.Name, h.lab.netlink.LinkAdd(veth))

	near, far := h.lab.link(t, h.Name), h.link(t, "eth0")
	h.lab.configure(t, near, router, far, h.via)
	h.configure(t, far, h.via, near, router)
	for _, p := range everywhere {
		h.route(t, far, p, router)
	}
	for _, p := range h.ranges {
		h.lab.route(t, near, p, h.via)
	}
}

var everywhere = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}

// DefaultRoute points the router's default routes at the host, whose capture
// then shows whatever has no better route.
func (h *Host) DefaultRoute(t T) {
	t.Helper()
	for _, p := range everywhere {
		h.lab.route(t, h.lab.link(t, h.Name), p, h.via)
	}
}

// configure brings up one end of a link. Its neighbour is pinned, because the
// kernel drops most of a burst that has to wait for address resolution.
func (n *Namespace) configure(t T, link netlink.Link, own [2]netip.Addr, peer netlink.Link, peers [2]netip.Addr) {
	t.Helper()
	check(t, "bring up a link", n.netlink.LinkSetUp(link))
	for i, bits := range []int{30, 64} {
		addr := &netlink.Addr{IPNet: netipx.PrefixIPNet(netip.PrefixFrom(own[i], bits)), Flags: unix.IFA_F_NODAD}
		check(t, "add an address", n.netlink.AddrAdd(link, addr))
		check(t, "pin a neighbour", n.netlink.NeighSet(&netlink.Neigh{
			LinkIndex: link.Attrs().Index, State: netlink.NUD_PERMANENT,
			IP: peers[i].AsSlice(), HardwareAddr: peer.Attrs().HardwareAddr,
		}))
	}
}

func (n *Namespace) route(t T, link netlink.Link, to netip.Prefix, via [2]netip.Addr) {
	t.Helper()
	gateway := via[0]
	if to.Addr().Is6() {
		gateway = via[1]
	}
	check(t, "route "+to.String(), n.netlink.RouteAdd(&netlink.Route{
		Dst: netipx.PrefixIPNet(to), Gw: net.IP(gateway.AsSlice()), LinkIndex: link.Attrs().Index,
	}))
}
