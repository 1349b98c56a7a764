package egress

import (
	"net/netip"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"engage/egress/internal/nft"
	"engage/egress/internal/ruleset"
	"engage/egress/internal/uplink"
	"engage/scope"
)

// A ruleState is one state of a network's rules, kept to put the kernel's verdicts
// into words. It never changes a verdict.
type ruleState struct {
	since    time.Time
	policy   ruleset.Policy
	scope    *scope.Scope
	answers  map[netip.Addr][]string
	answered *ruleset.Destinations // what they opened
	excluded []string              // names
	dialled  *dialled              // nil until the proxy has
	uplink   Uplink
	down     [2]string
	gaps     []uplink.Gap
	own      *atomic.Pointer[TargetCaps] // the hub's
	firewall string                      // what keeps a run from starting, if anything
}

// whyShut says why the uplink took nothing to an address, and whether a gap was all the cause.
func (s *ruleState) whyShut(to netip.Addr) (why string, gap bool) {
	if why = s.down[nft.Index(to)]; why != "" {
		return why, false
	}
	for _, g := range s.gaps {
		if g.To.Contains(to) {
			return g.Why, true
		}
	}
	return "", false
}

func (s *ruleState) ruling(v Verdict, d scope.Decision) Ruling {
	return Ruling{v, string(d.Code), d.Reason, d.Line, s.policy.Revision}
}

var causes = map[ruleset.Cause][2]string{
	ruleset.ByScope:     {string(scope.CodeNotInScope), "the scope does not allow it"},
	ruleset.ByResolver:  {"resolver", "the guard's own sockets reach only the uplink's resolvers, and what the proxy has judged"},
	ruleset.ByLease:     {"lease", "the network was shut"},
	ruleset.ByHold:      {"unresolved_exclusion", "an excluded name had yet to resolve"},
	ruleset.ByUplink:    {"uplink_down", "the uplink was down"},
	ruleset.BySource:    {"source", "the source address is not the guest's"},
	ruleset.ByHeader:    {"ip_options", "IP options can hide a destination"},
	ruleset.ByProtocol:  {"protocol", "only TCP, UDP and ping pass, without extension headers"},
	ruleset.ByState:     {"state", "it neither opens a connection nor belongs to one, as with FIN, NULL and Xmas probes"},
	ruleset.ByCrowding:  {"connection_table", "the host's connection table was half full"},
	ruleset.ByPacketCap: {"packets_per_second", "over the cap on packets a second"},
	ruleset.ByTargetCap: {"per_target", "over the cap on packets a second to one target"},
	ruleset.ByBandwidth: {"bandwidth", "over the cap on bandwidth"},
	ruleset.ByReplay:    {"replay", "the VM replays a recording, so its network is shut"},
	ruleset.ByTotal:     {"total_egress", "the engagement has sent all the bytes that it may"},
}

var limitKeys = map[ruleset.Cause]string{
	ruleset.ByPacketCap: "limits.packets_per_second", ruleset.ByBandwidth: "limits.bandwidth", ruleset.ByTotal: "limits.total_egress",
}

// plain gives the kernel's own grounds.
func (s *ruleState) plain(v Verdict, cause ruleset.Cause) Ruling {
	r := Ruling{Verdict: v, Code: causes[cause][0], Reason: causes[cause][1], Revision: s.policy.Revision}
	if key, ok := limitKeys[cause]; ok && s.scope != nil {
		r.Line = s.scope.Line(key)
	}
	return r
}

// explain fills in the grounds of a flow, and reports whether these rules would
// have given it the same verdict.
func (s *ruleState) explain(f *Flow, key flowKey) (agrees bool) {
	f.Ruling, f.Name = s.plain(key.verdict, key.cause), ""
	if key.cause == ruleset.ByUplink {
		why, _ := s.whyShut(f.Target.Addr())
		if why == "" {
			return false
		}
		f.Reason = "uplink " + s.uplink.Name + ": " + why
	}
	if s.scope == nil {
		return key.verdict == Shut
	}
	if key.cause == ruleset.ByTargetCap {
		_, f.Line = s.own.Load().at(f.Target.Addr())
	}
	if f.Origin == FromWatch {
		return s.explainProbe(f, key)
	}
	if ours, agrees := s.explainProxy(f, key); ours {
		return agrees
	}
	if s.isRelayed(f) {
		f.Origin = FromRelay
	}
	if key.verdict == Shut || key.verdict == Throttled || key.cause == ruleset.BySource {
		return true
	}
	if f.Origin == FromResolver {
		if key.verdict == Allowed {
			f.Code, f.Reason = "resolver", "a resolver of the uplink"
		}
		return key.verdict != Allowed || slices.Contains(s.policy.Resolvers, f.Target)
	}
	d, name := s.decide(f)
	listening := slices.ContainsFunc(s.policy.Listeners, func(l ruleset.Listener) bool { return l.Protocol == key.protocol && l.Port == f.Guest.Port() })
	switch {
	case key.verdict == Allowed && listening && (f.Origin == FromTarget || !d.Allowed):
		f.Origin, f.Code, f.Reason = FromTarget, "listener", "a host in scope connected to a listener"
		// A host may be in scope only by a name, which the record must then give.
		for _, name := range s.answers[f.Target.Addr()] {
			if _, opened := s.scope.Opened(name, f.Target.Addr()); opened.Allowed {
				f.Name = name
			}
		}
		return true
	case f.Origin == FromTarget && key.cause == ruleset.ByScope:
		f.Code, f.Reason = "listener", "it answers nothing that the guest sent, and is not from a host in scope to a listener"
		return key.verdict != Allowed
	case key.verdict == Allowed:
		f.Ruling, f.Name = s.ruling(Allowed, d), name
		return d.Allowed
	case !d.Allowed && (key.cause == ruleset.ByScope || key.cause == ruleset.ByState):
		// The scope's own refusal says more than that a probe was odd as well.
		f.Ruling = s.ruling(Blocked, d)
	}
	return key.cause != ruleset.ByScope || !d.Allowed
}

func (s *ruleState) decide(f *Flow) (_ scope.Decision, name string) {
	dest := scope.Dest{Addr: f.Target.Addr(), Proto: scope.Proto(f.Protocol), Port: f.Target.Port()}
	d := s.scope.Decide(dest)
	if !d.Allowed {
		for _, dest.Name = range s.answers[dest.Addr] {
			if named := s.scope.Decide(dest); named.Allowed && !named.Proxy {
				return named, dest.Name
			}
		}
	}
	return d, ""
}

func protocolName(c connection) string {
	switch c.protocol {
	case nft.TCP:
		return string(scope.TCP)
	case nft.UDP:
		return string(scope.UDP)
	case nft.Families[nft.Index(c.far.Addr())].ICMP:
		return string(scope.ICMP)
	}
	return strconv.Itoa(int(c.protocol))
}
