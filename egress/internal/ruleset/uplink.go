package ruleset

import (
	"net/netip"

	"engage/egress/internal/nft"
)

// A Forward is a port of the uplink that leads to a listener.
type Forward struct {
	Protocol uint8
	Port     uint16
	To       Seat
}

// An Exit is how one hub's packets cross the uplink's namespace.
type Exit struct {
	Slot      Slot
	Interface string     // if set, the only one by which they leave
	Source    netip.Addr // if set, the only address from which they leave
	Forwards  []Forward
	Pinned    []Pinned
	Narrow    []Narrow
}

// Pinned addresses are reached by these interfaces, or not at all.
type Pinned struct {
	To         Addresses
	Interfaces []string
}

// MTU is that of a guest, and of every link up to the uplink.
const MTU = 1500

// A Narrow is an interface with a smaller MTU, as most tunnels are.
type Narrow struct {
	Interface string
	MTU       int
}

// clamp tells both ends of a connection to send segments that fit. The ICMP error
// by which they would learn that is often dropped, and large replies then never come.
func (n Narrow) clamp(link string) (rules []nft.Rule) {
	for i, headers := range []int{40, 60} {
		for _, way := range [][2]string{{link, n.Interface}, {n.Interface, link}} {
			rules = append(rules, nft.Rule{
				in(way[0]), out(way[1]), nft.FamilyOf.Is(nft.Families[i].Value), transport(nft.TCP),
				nft.TCPFlags.MaskedIsNot(0x02, 0), nft.ClampMSS(n.MTU - headers),
			})
		}
	}
	return rules
}

// Table returns the hub's table in the uplink's namespace. It is a guest in
// someone's firewall, so every rule speaks only of the hub's own link or addresses.
func (e Exit) Table() nft.Table {
	link := e.Slot.Link()
	forward := nft.Chain{Name: "forward", Hook: "forward", Rules: []nft.Rule{
		noted("another engagement", in(link), nft.Out.Is(nft.Interfaces(LinkPrefix)), nft.Drop),
		{in(link), nft.State.Has(nft.Untracked), nft.Drop},
		noted("the host's own rules sent it elsewhere than was judged", in(link), nft.Direction.Is(nft.Original), nft.Status.Has(nft.Diverted), nft.Drop),
	}}
	if e.Interface != "" {
		forward.Rules = append(forward.Rules, nft.Rule{in(link), nft.Out.IsNot(nft.Interface(e.Interface)), nft.Drop})
	}
	var sets []*nft.Set
	for _, pinned := range e.Pinned {
		sets = append(sets, pinned.To.sets()...)
		for _, there := range pinned.To.destinations() {
			astray := nft.Rule{in(link)}
			for _, name := range pinned.Interfaces {
				astray = append(astray, nft.Out.IsNot(nft.Interface(name)))
			}
			forward.Rules = append(forward.Rules, append(astray, there, nft.Drop))
		}
	}
	for _, narrow := range e.Narrow {
		forward.Rules = append(forward.Rules, narrow.clamp(link)...)
	}
	forward.Rules = append(forward.Rules,
		nft.Rule{out(link), nft.State.Has(nft.Known), nft.Accept},
		nft.Rule{out(link), nft.Status.Has(nft.Diverted), nft.Accept},
		nft.Rule{out(link), nft.Drop},
	)
	// Ahead of the host's own translation, which might choose another source.
	source := nft.Chain{Name: "nat_out", Hook: "postrouting", Priority: 90, NAT: true}
	dest := nft.Chain{Name: "nat_in", Hook: "prerouting", Priority: -110, NAT: true}
	leak := nft.Chain{Name: "untranslated", Hook: "postrouting", Priority: 200}
	for i, f := range nft.Families {
		ours := f.Src.Within(e.Slot.Block()[i])
		leak.Rules = append(leak.Rules, nft.Rule{ours, nft.Drop},
			nft.Rule{f.Dst.Within(e.Slot.Block()[i]), nft.Out.IsNot(nft.Interface(link)), nft.Drop})
		switch {
		case !e.Source.IsValid():
			source.Rules = append(source.Rules, nft.Rule{ours, nft.Masquerade})
		case nft.Index(e.Source) == i:
			source.Rules = append(source.Rules, nft.Rule{ours, nft.NAT{To: e.Source}})
		default:
			continue
		}
		for _, fw := range e.Forwards {
			dest.Rules = append(dest.Rules, append(e.arrives(f), transport(fw.Protocol), nft.DstPort.Is(nft.Port(fw.Port)),
				nft.NAT{To: fw.To.Guest()[i], Destination: true}))
		}
	}
	return nft.Table{Name: e.Slot.Table(), Timeouts: timeouts, Sets: sets, Chains: []nft.Chain{
		{Name: "input", Hook: "input", Rules: []nft.Rule{noted("the host itself, at any address that it may gain", in(link), nft.Drop)}},
		expiry(link), forward, source, dest, leak,
	}}
}

// arrives matches what comes to the uplink from outside.
func (e Exit) arrives(f nft.Family) nft.Rule {
	r := nft.Rule{nft.FamilyOf.Is(f.Value), nft.In.IsNot(nft.Interfaces(LinkPrefix)), nft.DstKind.Is(nft.Local)}
	if e.Interface != "" {
		r = append(r, in(e.Interface))
	}
	if e.Source.IsValid() {
		r = append(r, f.Dst.Is(nft.Addr(e.Source)))
	}
	return r
}

// BorrowedTable is shared by every hub of an uplink's namespace, whichever worker made it.
const BorrowedTable = "engage"

// The sets of BorrowedTable. Each lists the interfaces on which a setting was changed.
const (
	Forwarding4 = "forwarding4"
	Forwarding6 = "forwarding6"
	// AllForwarding6 holds "all" where the kernel can forward IPv6 only everywhere or nowhere.
	AllForwarding6 = "all_forwarding6"
	AcceptRA       = "accept_ra"
)

// Borrowed returns the table that records which settings were changed, and that
// keeps the host from forwarding anything for others because of them.
func Borrowed(changed map[string][]string) nft.Table {
	t := nft.Table{Name: BorrowedTable}
	for _, name := range []string{Forwarding4, Forwarding6, AllForwarding6, AcceptRA} {
		s := &nft.Set{Name: name, Key: []nft.Type{nft.TypeInterface}, Live: true}
		for _, link := range changed[name] {
			s.Elements = append(s.Elements, nft.Element{From: []nft.Value{nft.Interface(link)}})
		}
		t.Sets = append(t.Sets, s)
	}
	forward := nft.Chain{Name: "forward", Hook: "forward", Rules: []nft.Rule{
		{nft.In.Is(nft.Interfaces(LinkPrefix)), nft.Accept},
		{nft.Out.Is(nft.Interfaces(LinkPrefix)), nft.Accept},
	}}
	for i, f := range nft.Families {
		forward.Rules = append(forward.Rules, nft.Rule{nft.FamilyOf.Is(f.Value), t.Sets[i].Holds(nft.In), nft.Drop})
	}
	if len(changed[AllForwarding6]) > 0 {
		forward.Rules = append(forward.Rules, nft.Rule{nft.FamilyOf.Is(nft.IPv6.Value), nft.Drop})
	}
	t.Chains = []nft.Chain{forward}
	return t
}
