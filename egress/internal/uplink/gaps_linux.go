package uplink

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"

	"engage/egress/internal/ruleset"
	"engage/internal/disk"
)

// A Gap is addresses to which nothing may be sent just now.
type Gap struct {
	To  *netipx.IPSet
	Why string
	// Lost says that there was a way to them before.
	Lost bool
}

// A Pin holds an uplink that is the host's own routes to the ways that it first
// had. When a VPN drops, those routes lead to the tester's own network.
type Pin struct {
	// File keeps the ways, which must outlast the hub, the worker and a reboot.
	File string
	// Remedy says how a person accepts a new way.
	Remedy string
}

const pinVersion = 1

type pinned struct {
	Version int   `json:"version"`
	Ways    []way `json:"ways"`
}

// A chart is what the Link last made of the routes.
type chart struct {
	of       string // the fingerprint of the routing and the pin
	ways     []way  // the first to each address, if there is no pin
	gaps     []Gap
	unrouted ruleset.Addresses
}

// follow works out the gaps, and what the hub's table must say of the ways.
func (l *Link) follow(links []netlink.Link) error {
	r, err := readRouting(l.ns, links)
	if err != nil {
		return err
	}
	first, stored, err := l.firstWays()
	if err != nil {
		return err
	}
	of := r.fingerprint() + l.Pin.File + stored
	if of == l.chart.of {
		return nil
	}
	now := l.findWays(r)
	if more := unseen(first, now); len(more) > 0 {
		first = append(first, more...)
		if err := l.keep(first); err != nil {
			return fmt.Errorf("pin the ways out: %w", err)
		}
	}
	l.Pinned, l.Narrow = l.pinRules(first), narrow(now)
	if err := l.rules.Install(l.Table()); err != nil {
		return err
	}
	gaps := l.findGaps(first, now)
	unrouted := build(func(b *netipx.IPSetBuilder) {
		for _, gap := range gaps {
			b.AddSet(gap.To)
		}
	})
	l.chart = chart{of, first, gaps, ruleset.NewAddresses("unrouted", unrouted.Ranges())}
	return nil
}

// firstWays reads the pin each time, since a person may have had it made anew.
func (l *Link) firstWays() (ways []way, stored string, err error) {
	if l.Pin.File == "" {
		return l.chart.ways, "", nil
	}
	data, err := os.ReadFile(l.Pin.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	}
	var p pinned
	if err == nil {
		err = json.Unmarshal(data, &p)
	}
	if err == nil && p.Version != pinVersion {
		err = fmt.Errorf("it has format %d, and this engage reads format %d", p.Version, pinVersion)
	}
	if err != nil {
		return nil, "", fmt.Errorf("read %s: %w; %s", l.Pin.File, err, l.Pin.Remedy)
	}
	return p.Ways, string(data), nil
}

func (l *Link) keep(ways []way) error {
	if l.Pin.File == "" {
		return nil
	}
	data, err := json.Marshal(pinned{pinVersion, ways})
	if err != nil {
		return err
	}
	return disk.Replace(l.Pin.File, 0o600, disk.Bytes(data))
}

// unseen returns the ways to addresses that have had none so far.
func unseen(first, now []way) (more []way) {
	for _, w := range now {
		if fresh := w.without(first); len(w.Hops) > 0 && len(fresh.Ranges()) > 0 {
			more = append(more, way{w.Hops, fresh.Ranges()})
		}
	}
	return more
}

func (w way) without(others []way) *netipx.IPSet {
	return build(func(b *netipx.IPSetBuilder) {
		b.AddSet(w.set())
		for _, other := range others {
			b.RemoveSet(other.set())
		}
	})
}

func (l *Link) findGaps(first, now []way) (gaps []Gap) {
	add := func(to *netipx.IPSet, lost bool, why string) {
		if len(to.Ranges()) > 0 {
			gaps = append(gaps, Gap{to, why, lost})
		}
	}
	for _, is := range now {
		if len(is.Hops) == 0 {
			add(is.without(first), false, "it has no route there")
		}
		for _, was := range first {
			if why := l.objection(was, is); why != "" {
				add(build(func(b *netipx.IPSetBuilder) { b.AddSet(was.set()); b.Intersect(is.set()) }), true, why)
			}
		}
	}
	return gaps
}

// objection says why what first left by one way may not leave by the present one, or nothing.
func (l *Link) objection(was, is way) string {
	// An interface that was made anew is a tunnel that came back, perhaps with other addresses.
	same := func(a, b hop) bool {
		return a.Interface == b.Interface && (a.Gateway == b.Gateway || a.Index != b.Index)
	}
	switch {
	case len(is.Hops) == 0:
		return "it has no route any more to what left by " + was.String()
	case l.Interface != "" && !slices.Contains(is.interfaces(), l.Interface):
		return "a routing rule ahead of the guard's sends its packets by " + is.String() + ": see ip rule"
	case l.Pin.File != "" && !slices.EqualFunc(was.Hops, is.Hops, same):
		return "what left by " + was.String() + " would now leave by " + is.String() + ": bring the old way back, or " + l.Pin.Remedy
	}
	return ""
}

// pinRules has the kernel keep to the pin, so that nothing strays before a change is noticed.
func (l *Link) pinRules(ways []way) (rules []ruleset.Pinned) {
	if l.Pin.File == "" {
		return nil
	}
	for i, w := range ways {
		rules = append(rules, ruleset.Pinned{To: ruleset.NewAddresses(fmt.Sprintf("way%d_", i), w.set().Ranges()), Interfaces: w.interfaces()})
	}
	return rules
}

func narrow(ways []way) (links []ruleset.Narrow) {
	for _, w := range ways {
		for _, h := range w.Hops {
			if link := (ruleset.Narrow{Interface: h.Interface, MTU: h.mtu}); h.mtu < ruleset.MTU && !slices.Contains(links, link) {
				links = append(links, link)
			}
		}
	}
	return links
}
