package ruleset

import "engage/egress/internal/nft"

// HubTable is a hub's shared table, and TotalChain the chain with its quota.
const (
	HubTable   = "caps"
	TotalChain = "total"
)

// counted is the mark without which nothing leaves a hub.
const counted = 0x1000

// Caps are what a hub lets all its VMs send together. Zero is no cap.
type Caps struct {
	Packets, Bytes uint64 // a second
	Total          uint64
	HasTotal       bool
	// An address has the first cap that Named, Own or PerTarget gives it, times TargetShare.
	Named, Own  *OwnCaps
	PerTarget   int64
	TargetShare float64
}

// A quarter of a second's burst adds 5% to any five seconds.
func packetLimit(rate uint64, over bool) nft.Limit {
	return nft.Limit{Rate: rate, Burst: uint32(min(max(rate/4, 1), 1<<30)), Over: over}
}

// The kernel's bucket for bytes holds a whole second, which would add 20% to the
// first five. At 91% of the rate, every five seconds are within 10% of it.
func byteLimit(rate uint64) nft.Limit {
	const fullPacket = 1500
	rate = max(rate-rate/100*9, 1)
	return nft.Limit{Rate: rate, Burst: uint32(fullPacket - min(rate, fullPacket)), Bytes: true, Over: true}
}

func over(cause Cause, matches ...nft.Term) nft.Rule {
	return append(matches, nft.PacketMark.Set(nft.Mark(uint32(cause))), nft.Accept)
}

// Table returns the hub's shared table. It only marks a packet that is over a
// cap: its VM's table, which runs next, drops and counts it. Each cap has a
// chain of its own, so changing one does not refill the others.
func (c Caps) Table() nft.Table {
	t := nft.Table{Name: HubTable}
	meter := nft.Chain{Name: "prerouting", Hook: "prerouting", Rules: c.pastRates()}
	add := func(name string, rules ...nft.Rule) {
		meter.Rules = append(meter.Rules, nft.Rule{nft.Jump(name)})
		t.Chains = append(t.Chains, chain(name, rules...))
	}
	if c.Bytes > 0 {
		add("bandwidth_in", over(ByBandwidth|Inbound, in(Up), byteLimit(c.Bytes)))
	}
	meter.Rules = append(meter.Rules, nft.Rule{in(Up), nft.Accept})
	// These come first, so that what a target is spared does not use up the others.
	if choose := c.perTarget(&t); choose != nil {
		add("per_target", choose...)
	}
	if c.Packets > 0 {
		add("packets", over(ByPacketCap, packetLimit(c.Packets, true)))
	}
	if c.Bytes > 0 {
		add("bandwidth_out", over(ByBandwidth, byteLimit(c.Bytes)))
	}
	if c.HasTotal {
		add(TotalChain, over(ByTotal, nft.Over(c.Total)))
	}
	t.Chains = append(t.Chains, meter, closed("input"), closed("output"), closed("forward",
		nft.Rule{out(Up), nft.PacketMark.Is(nft.Mark(counted)), nft.Accept},
		nft.Rule{in(Up), nft.Out.IsNot(nft.Interface(Up)), nft.PacketMark.Is(nft.Mark(0)), nft.Accept},
	))
	return t
}

// Table returns the seat's own table in the hub. Its NFLOG group is the seat's number.
// Every packet in the hub meets the first chain of every seat, which is therefore short.
func (s Seat) Table() nft.Table {
	capped := nft.PacketMark.IsNot(nft.Mark(0))
	count := nft.Chain{Name: "count", Hook: "prerouting", Priority: 10, Rules: []nft.Rule{
		{in(s.Name()), nft.Goto("sent")},
		{capped, in(Up), nft.Goto("capped_in")},
	}}
	sent, cappedIn := chain("sent"), chain("capped_in")
	for i, f := range nft.Families {
		sent.Rules = append(sent.Rules, noted("it has passed no rules, or they would have translated it",
			f.Src.IsNot(nft.Addr(s.Guest()[i])), f.Src.IsNot(nft.Addr(s.Own()[i])), nft.Drop))
		for _, to := range []Pair{s.Guest(), s.Own()} {
			cappedIn.Rules = append(cappedIn.Rules, nft.Rule{f.Dst.Is(nft.Addr(to[i])), nft.Goto(Throttled)})
		}
	}
	sent.Rules = append(sent.Rules, nft.Rule{capped, nft.Goto(Throttled)}, nft.Rule{nft.Goto(Allowed)})
	t := nft.Table{Name: s.Name(), Chains: []nft.Chain{count, sent, cappedIn}}
	verdicts(&t, uint16(s.Number), nft.Rule{nft.PacketMark.Set(nft.Mark(counted)), nft.Accept}, Throttled)
	return t
}
