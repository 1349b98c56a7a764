package egress

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"engage/egress/internal/ruleset"
	"engage/scope"
)

// maxCappedAnswers bounds the addresses to which names have brought a cap, in one hub.
const maxCappedAnswers = 1 << 16

// TargetCaps are the caps that targets have of their own, whole. They are never changed.
type TargetCaps struct {
	Scope *scope.Scope
	// Named are the addresses to which names have brought a cap, and go before those of the scope.
	Named, Listed []scope.Cap

	names         map[netip.Addr][]string
	named, listed *ruleset.OwnCaps
}

// TargetCaps returns those in force for all of the engagement's networks on this uplink, or nil.
func (n *Network) TargetCaps() *TargetCaps {
	if view := n.view.Load(); view != nil {
		return view.own.Load()
	}
	return nil
}

// under returns the caps that a scope gives, with the names that c has learned.
func (c *TargetCaps) under(s *scope.Scope) *TargetCaps {
	if c != nil && c.Scope == s {
		return c
	}
	next := &TargetCaps{Listed: s.OwnCaps(), Scope: s}
	if c != nil && slices.Equal(c.Listed, next.Listed) {
		next.Listed, next.listed = c.Listed, c.listed
	} else {
		next.listed = ruleset.NewOwnCaps("own", next.Listed)
	}
	if c == nil {
		return next
	}
	return next.withNames(c.names)
}

func (c *TargetCaps) withNames(names map[netip.Addr][]string) *TargetCaps {
	next := *c
	next.names, next.Named, next.named = names, nil, nil
	for _, addr := range slices.SortedFunc(maps.Keys(names), netip.Addr.Compare) {
		if rate, _ := next.at(addr); slices.ContainsFunc(names[addr], c.Scope.HasOwnCap) && rate > 0 {
			next.Named = append(next.Named, scope.Cap{First: addr, Last: addr, PacketsPerSecond: rate})
		}
	}
	if len(next.Named) > 0 {
		next.named = ruleset.NewOwnCaps("named", next.Named)
	}
	return &next
}

// at returns the cap of an address, and its line.
func (c *TargetCaps) at(addr netip.Addr) (rate int64, line int) {
	return c.Scope.CapAt(addr, c.names[addr]...)
}

// learn returns c with the names that change the cap of an address, or c itself if none does.
func (c *TargetCaps) learn(answers map[netip.Addr][]string) (*TargetCaps, error) {
	var names map[netip.Addr][]string
	for addr, more := range answers {
		was, _ := c.at(addr)
		all := slices.Concat(c.names[addr], slices.DeleteFunc(slices.Clone(more), func(name string) bool { return !c.Scope.HasOwnCap(name) }))
		if is, _ := c.Scope.CapAt(addr, all...); is == was {
			continue
		}
		if names == nil {
			names = maps.Collect(maps.All(c.names))
		}
		names[addr] = all
	}
	switch {
	case names == nil:
		return c, nil
	case len(names) > maxCappedAnswers:
		return nil, fmt.Errorf("names have brought a cap to %d addresses, the most for one worker", maxCappedAnswers)
	}
	return c.withNames(names), nil
}

// setCaps ignores the caps of a revision that another network has already left behind.
func (h *hub) setCaps(revision int, c Caps, s *scope.Scope) error {
	h.capsMu.Lock()
	defer h.capsMu.Unlock()
	want, grant := c.kernel(), [2]int{revision, c.Allotment}
	age := slices.Compare(grant[:], h.grant[:])
	if h.caps != nil && age < 0 {
		return nil
	}
	renew := []string{ruleset.TotalChain}
	if h.caps != nil && age == 0 && h.caps.HasTotal {
		left, err := h.rules.Left(ruleset.HubTable, ruleset.TotalChain)
		if err != nil {
			return err
		}
		if !want.HasTotal || want.Total >= left {
			want.Total, want.HasTotal, renew = h.caps.Total, true, nil
		}
	}
	if !want.HasTotal {
		renew = nil
	}
	if err := h.installCaps(want, h.own.Load().under(s), renew...); err != nil {
		return err
	}
	h.grant = grant
	return nil
}

// capAnswers puts the caps of names on the addresses to which they have led, for
// every network of the hub, and for as long as that lives.
func (h *hub) capAnswers(answers map[netip.Addr][]string) error {
	h.capsMu.Lock()
	defer h.capsMu.Unlock()
	own, err := h.own.Load().learn(answers)
	if err != nil || own == h.own.Load() {
		return err
	}
	if h.caps == nil {
		return errors.New("the caps could not be installed")
	}
	return h.installCaps(*h.caps, own)
}

// installCaps needs h.capsMu.
func (h *hub) installCaps(want ruleset.Caps, own *TargetCaps, renew ...string) error {
	want.Own, want.Named = own.listed, own.named
	if h.caps == nil || want != *h.caps || len(renew) > 0 {
		if err := h.rules.Install(want.Table(), renew...); err != nil {
			h.caps = nil
			return err
		}
	}
	h.caps = &want
	h.own.Store(own)
	return nil
}

// setCaps gives the hub the revision's caps, and the names that it may have put one on. It needs n.mu.
func (n *Network) setCaps(r Revision) error {
	if n.isTools() { // the caps are promises to the client, and its traffic goes elsewhere
		return n.hub.setCaps(r.Number, r.Caps, scope.Nothing())
	}
	if err := n.hub.setCaps(r.Number, r.Caps, r.Scope); err != nil || n.revision != nil && n.revision.Scope == r.Scope {
		return err
	}
	answers := maps.Collect(maps.All(n.answers))
	for to, names := range cmp.Or(n.dialled, &dialled{}).names {
		answers[to.Addr()] = slices.Concat(answers[to.Addr()], names)
	}
	return n.hub.capAnswers(answers)
}

// capAnswer is capAnswers for the addresses of one answer, and the names that it led through.
func (n *Network) capAnswer(names []string, addrs []netip.Addr) error {
	answers := map[netip.Addr][]string{}
	for _, addr := range addrs {
		answers[addr] = names
	}
	return n.hub.capAnswers(answers)
}
