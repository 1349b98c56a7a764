package netns

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/safchain/ethtool"
	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

// Both ends of a wire have one MAC address and no ARP, so a frame that is sent
// to the sender's own address arrives. Routes name a gateway that nobody owns,
// or a scan would take an entry in the machine's neighbour table for each target.
var (
	wireMAC  = net.HardwareAddr{0x02, 0x65, 0x6e, 0x67, 0x00, 0x03}
	gateway4 = net.IPv4(240, 0, 0, 5)
	gateway6 = net.ParseIP("fe80::5")
)

// Everywhere is the default route of each family.
var Everywhere = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}

// Wire joins two namespaces by a veth pair, which is still down.
func (n *Namespace) Wire(name string, peer *Namespace, peerName string) error {
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.HardwareAddr, attrs.NumTxQueues, attrs.NumRxQueues = name, wireMAC, 1, 1
	veth := netlink.NewVeth(attrs)
	veth.PeerName, veth.PeerHardwareAddr, veth.PeerNamespace = peerName, wireMAC, netlink.NsFd(peer.file.Fd())
	if err := n.Links.LinkAdd(veth); err != nil {
		return fmt.Errorf("add link %s: %w", name, err)
	}
	return nil
}

// Raise brings up one end of a wire, gives it addresses and routes prefixes over it.
func (n *Namespace) Raise(name string, addrs []netip.Addr, prefixes []netip.Prefix) error {
	link, err := n.Links.LinkByName(name)
	if err != nil {
		return fmt.Errorf("find link %s: %w", name, err)
	}
	// A guest may hand over 64 KiB as one packet for the hardware to cut up.
	// Cutting it here makes caps and counters see what a wire will carry.
	err = errors.Join(n.Links.LinkSetGSOMaxSegs(link, 1), n.Links.LinkSetARPOff(link), n.Links.LinkSetUp(link))
	for _, a := range addrs {
		err = errors.Join(err, n.AddAddr(link, netip.PrefixFrom(a, a.BitLen())))
	}
	for _, p := range prefixes {
		route := &netlink.Route{LinkIndex: link.Attrs().Index, Dst: netipx.PrefixIPNet(p), Gw: gateway6}
		if p.Addr().Is4() {
			route.Gw, route.Flags = gateway4, int(netlink.FLAG_ONLINK)
		}
		err = errors.Join(err, n.Links.RouteAdd(route))
	}
	if err != nil {
		return fmt.Errorf("set up link %s: %w", name, err)
	}
	return nil
}

// Segment has a link cut up the packets that a guest hands over for offloading.
// A tap's packet does not say into how many it will be cut, so older kernels let
// it past a link's limit on that number.
func (n *Namespace) Segment(name string) error {
	return n.Do(func() error {
		tool, err := ethtool.NewEthtool()
		if err != nil {
			return err
		}
		defer tool.Close()
		if err := tool.Change(name, map[string]bool{"tx-tcp-segmentation": false, "tx-tcp6-segmentation": false, "tx-udp-segmentation": false}); err != nil {
			return fmt.Errorf("turn off offloads on link %s: %w", name, err)
		}
		return nil
	})
}

// AddAddr gives a link an address that is usable at once.
func (n *Namespace) AddAddr(link netlink.Link, p netip.Prefix) error {
	return n.Links.AddrAdd(link, &netlink.Addr{IPNet: netipx.PrefixIPNet(p), Flags: unix.IFA_F_NODAD})
}

// Cut deletes a link, and its peer, if it exists.
func (n *Namespace) Cut(name string) error {
	link, err := n.Links.LinkByName(name)
	if err == nil {
		err = n.Links.LinkDel(link)
	}
	if err == nil || errors.As(err, new(netlink.LinkNotFoundError)) || errors.Is(err, unix.ENODEV) {
		return nil
	}
	return fmt.Errorf("delete link %s: %w", name, err)
}
