// Package egress is a VM's network, and the guard that keeps it in scope.
//
// Each VM has a network namespace whose nftables judge every packet in both
// directions. What they pass meets the engagement's other VMs in a hub, which
// holds the caps, and leaves by an uplink:
//
//	guest ─ tap ─ [lease, source, scope] ─ [caps] ─ [NAT] ─ target
//	               the VM's namespace       hub      uplink
//
// A [Network] starts shut. It carries traffic while it has a [Revision] and a
// lease, which the kernel lets expire. Every packet ends in one counter, and is
// reported to a [Sink].
//
// The types and [Render] build everywhere; the rest needs Linux and root.
package egress

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"time"

	"engage/egress/internal/nft"
	"engage/egress/internal/ruleset"
	"engage/scope"
)

// A Revision is everything that a network enforces.
type Revision struct {
	// Engagement is any text that is equal for networks that share their caps.
	Engagement string
	// Number is what flows will name as their revision.
	Number int
	// Scope is compiled once for each pointer, so keep passing the same one.
	Scope     *scope.Scope
	Uplink    Uplink
	Caps      Caps
	Listeners []Listener
	// Without a Proxy, the names behind it cannot be reached.
	Proxy *Proxy
	// ReadTLS ends the guest's TLS connections to targets, with the Proxy's authority. It holds from the first revision on.
	ReadTLS bool
	// Redact, unless nil, hides secrets from the record of requests.
	Redact Redactor
}

// Caps hold for all of an engagement's networks on this worker together. Zero is no cap.
type Caps struct {
	PacketsPerSecond          int64 `json:"packets_per_second,omitempty"`
	PerTargetPacketsPerSecond int64 `json:"per_target_packets_per_second,omitempty"`
	// TargetShare is the part that this worker has of the cap on each target, be that
	// PerTargetPacketsPerSecond or the target's own. Zero is the whole.
	TargetShare float64 `json:"target_share,omitempty"`
	// BytesPerSecond holds in each direction; the others for what is sent.
	BytesPerSecond int64 `json:"bytes_per_second,omitempty"`
	// RemainingBytes, unless nil, is how much more may be sent. The figure that
	// a caller has is always a little stale, so it can only lower what the kernel
	// has left, except with a higher revision number or a higher Allotment.
	RemainingBytes *int64 `json:"remaining_bytes,omitempty"`
	Allotment      int    `json:"allotment,omitempty"`
}

// CapsOf returns the whole of a scope's limits, with nothing spent.
func CapsOf(l scope.Limits) Caps {
	c := Caps{PacketsPerSecond: l.PacketsPerSecond, PerTargetPacketsPerSecond: l.PerTargetPacketsPerSecond, BytesPerSecond: (l.BitsPerSecond + 7) / 8}
	if l.TotalEgressBytes > 0 {
		c.RemainingBytes = &l.TotalEgressBytes
	}
	return c
}

func (c Caps) kernel() ruleset.Caps {
	// The kernel multiplies a rate by a billion, in 64 bits.
	const fastest = 1 << 33
	k := ruleset.Caps{
		Packets: uint64(min(c.PacketsPerSecond, fastest)), Bytes: uint64(min(c.BytesPerSecond, fastest)),
		PerTarget: min(c.PerTargetPacketsPerSecond, fastest), TargetShare: cmp.Or(c.TargetShare, 1),
	}
	if c.RemainingBytes != nil {
		k.Total, k.HasTotal = uint64(max(*c.RemainingBytes, 0)), true
	}
	return k
}

// An Uplink is a way out. With only a name it is the routes of the network
// namespace that this process lives in.
type Uplink struct {
	Name string `json:"name"`
	// Namespace is the path of another network namespace to leave by.
	Namespace string `json:"namespace,omitempty"`
	// Interface is the only one to leave by. While it is down, nothing leaves.
	Interface string `json:"interface,omitempty"`
	// Source is the only address to send from. The other family does not leave.
	Source netip.Addr `json:"source,omitzero"`
	// Resolvers are asked, through the uplink, for names in scope. Without any,
	// no name resolves: see SystemResolvers.
	Resolvers []netip.AddrPort `json:"resolvers,omitempty"`
}

var interfaceName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@+-]{0,14}$`)

// Validate reports what is wrong with u on any machine.
func (u Uplink) Validate() error {
	usable := func(a netip.Addr) bool {
		return (a.IsGlobalUnicast() || a.Is4() && a.IsLinkLocalUnicast()) && !a.Is4In6() && a.Zone() == "" &&
			!slices.ContainsFunc(ruleset.Inside, func(p netip.Prefix) bool { return p.Contains(a) })
	}
	switch {
	case u.Interface != "" && !interfaceName.MatchString(u.Interface):
		return fmt.Errorf("uplink %s: %q is not the name of an interface: see ip link", u.Name, u.Interface)
	case u.Source.IsValid() && !usable(u.Source):
		return fmt.Errorf("uplink %s: %s cannot be a source: give a unicast address of the uplink", u.Name, u.Source)
	case len(u.Resolvers) > 8:
		return fmt.Errorf("uplink %s has %d resolvers: give at most 8", u.Name, len(u.Resolvers))
	}
	for _, r := range u.Resolvers {
		if !usable(r.Addr()) || r.Port() == 0 {
			return fmt.Errorf("uplink %s: resolver %s cannot be reached from a VM: give a server beyond this host, with its port", u.Name, r)
		}
	}
	return nil
}

// A Listener lets hosts in scope connect to a port of the uplink, which leads to
// the same port of the guest. The kernel ends it, open connections too, at Until.
type Listener struct {
	Protocol scope.Proto `json:"protocol"`
	Port     uint16      `json:"port"`
	Until    time.Time   `json:"until"`
}

func (r Revision) validate() error {
	switch {
	case r.Engagement == "" || r.Scope == nil:
		return errors.New("a revision needs an engagement and a scope")
	case min(r.Caps.PacketsPerSecond, r.Caps.PerTargetPacketsPerSecond, r.Caps.BytesPerSecond) < 0:
		return errors.New("a cap is negative: use zero for none")
	case r.ReadTLS && r.Proxy == nil:
		return errors.New("to read TLS, a revision needs a proxy")
	case r.Caps.TargetShare < 0 || r.Caps.TargetShare > 1:
		return errors.New("a share of the caps is from 0 to 1")
	case len(r.Listeners) > 64:
		return fmt.Errorf("%d listeners on one network: the most is 64", len(r.Listeners))
	}
	for i, l := range r.Listeners {
		switch {
		case l.Protocol != scope.TCP && l.Protocol != scope.UDP, l.Port == 0, l.Until.IsZero():
			return errors.New("a listener needs tcp or udp, a port, and a time at which it ends")
		case l.Protocol == scope.TCP && l.Port == ruleset.AgentPort:
			return fmt.Errorf("port %d is the guest agent's: listen on another", l.Port)
		case slices.ContainsFunc(r.Listeners[:i], func(k Listener) bool { return k.Protocol == l.Protocol && k.Port == l.Port }):
			return fmt.Errorf("two listeners on %d/%s: keep one", l.Port, l.Protocol)
		}
	}
	return errors.Join(r.Proxy.validate(), r.Uplink.Validate())
}

// listeners returns those that have not ended.
func (r Revision) listeners() (live []ruleset.Listener) {
	for _, l := range r.Listeners {
		if time.Now().Before(l.Until) {
			live = append(live, ruleset.Listener{Protocol: ruleset.Number(l.Protocol, nft.IPv4), Port: l.Port, Until: l.Until})
		}
	}
	return live
}
