package ruleset

import "engage/egress/internal/nft"

// The verdicts. Each is the name of a chain and of a counter, and a log prefix.
const (
	Allowed   = "allowed"
	Blocked   = "blocked"
	Throttled = "throttled"
	Shut      = "shut"
)

// Unlogged ends the name of the counter for a verdict's packets that came too fast to log.
const Unlogged = "_unlogged"

// A Cause says which rule chose the verdict. It travels to the log as the
// packet's mark, with Inbound set on what came from the uplink.
type Cause uint32

// The causes.
const (
	ByScope Cause = iota + 1
	ByResolver
	ByLease
	ByHold
	ByUplink
	BySource
	ByHeader
	ByProtocol
	ByState
	ByCrowding
	ByPacketCap
	ByTargetCap
	ByBandwidth
	ByTotal
	ByReplay

	Inbound Cause = 0x100
)

// A refusal is logged one for one up to two full port scans at once, and then at
// a rate that the recorder can always follow. So a flood cannot make it lose count.
var refusalLog = nft.Limit{Rate: 5000, Burst: 140_000}

// verdicts adds the chains in which packets end. The log comes before the
// counter, so whatever has been counted is already on its way to the recorder.
func verdicts(t *nft.Table, group uint16, pass nft.Rule, refusals ...string) {
	t.Counters = append(t.Counters, Allowed)
	t.Chains = append(t.Chains, chain(Allowed, append(nft.Rule{nft.Log{Group: group, Prefix: Allowed}, nft.Count(Allowed)}, pass...)))
	for _, v := range refusals {
		t.Counters = append(t.Counters, v, v+Unlogged)
		t.Chains = append(t.Chains, chain(v,
			nft.Rule{refusalLog, nft.Log{Group: group, Prefix: v}, nft.Count(v), nft.Drop},
			nft.Rule{nft.Count(v + Unlogged), nft.Drop},
		))
	}
}

// end returns the rule that gives matching packets their verdict.
func end(verdict string, cause Cause, note string, matches ...nft.Term) nft.Rule {
	return noted(note, append(matches, nft.PacketMark.Set(nft.Mark(uint32(cause))), nft.Goto(verdict))...)
}

func noted(note string, terms ...nft.Term) nft.Rule {
	if note == "" {
		return terms
	}
	return append(terms, nft.Note(note))
}

func chain(name string, rules ...nft.Rule) nft.Chain { return nft.Chain{Name: name, Rules: rules} }

// closed is a filter that drops what its rules do not accept.
func closed(hook string, rules ...nft.Rule) nft.Chain {
	return nft.Chain{Name: hook, Hook: hook, Drop: true, Rules: rules}
}

func in(name string) nft.Term    { return nft.In.Is(nft.Interface(name)) }
func out(name string) nft.Term   { return nft.Out.Is(nft.Interface(name)) }
func transport(p uint8) nft.Term { return nft.Transport.Is(nft.Protocol(p)) }

// Probes that get no answer are forgotten within seconds, where the kernel's
// defaults would keep a scan in the connection table for minutes or days.
var timeouts = []nft.Timeouts{
	{Name: "short_tcp", Protocol: nft.TCP, Seconds: map[string]uint32{
		"syn_sent": 20, "syn_recv": 20, "established": 3 * 3600, "fin_wait": 60, "close_wait": 60, "last_ack": 20,
		"time_wait": 20, "close": 5, "syn_sent2": 20, "retrans": 120, "unack": 30,
	}},
	{Name: "short_udp", Protocol: nft.UDP, Seconds: map[string]uint32{"unreplied": 20, "replied": 120}},
}

func expiry(from string) nft.Chain {
	c := nft.Chain{Name: "expiry", Hook: "prerouting", Priority: -150}
	for _, t := range timeouts {
		c.Rules = append(c.Rules, nft.Rule{nft.State.Has(nft.New), in(from), transport(t.Protocol), nft.Expire(t.Name)})
	}
	return c
}
