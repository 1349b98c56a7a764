package uplink

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"engage/egress/internal/netns"
	"engage/egress/internal/ruleset"
)

const (
	// A hub that is held to one interface has a routing table at tableBase plus its slot.
	tableBase = 0x656e0000
	// usualPriority is ahead of the rules that most VPN clients add.
	usualPriority = 90
)

func (l *Link) table() int { return tableBase + int(l.Slot) }

// steer sends the hub's packets to its own table, and nowhere if that has no route.
// wg-quick puts its rules just ahead of all others, so these two move ahead again.
func (l *Link) steer() error {
	if l.Interface == "" {
		return nil
	}
	for _, family := range []int{unix.AF_INET, unix.AF_INET6} {
		rules, err := allRules(l.ns, family)
		if err != nil {
			return err
		}
		priority := usualPriority
		for _, r := range rules {
			if r.Priority > 0 && !strings.HasPrefix(r.IifName, ruleset.LinkPrefix) {
				priority = max(min(priority, r.Priority-2), 1)
			}
		}
		lookup, refuse := netlink.NewRule(), netlink.NewRule()
		lookup.Table, lookup.Priority = l.table(), priority
		refuse.Type, refuse.Priority = unix.FR_ACT_UNREACHABLE, priority+1
		if slices.ContainsFunc(rules, func(r netlink.Rule) bool { return l.owns(r) && r.Priority < priority }) {
			continue // already further ahead
		}
		for _, r := range []*netlink.Rule{lookup, refuse} {
			r.Family, r.IifName = family, l.Slot.Link()
			if err := l.ns.Links.RuleAdd(r); err != nil && !errors.Is(err, unix.EEXIST) {
				return fmt.Errorf("add a routing rule: %w", err)
			}
		}
		if err := l.deleteRules(rules, priority+2); err != nil {
			return err
		}
	}
	return nil
}

func (l *Link) owns(r netlink.Rule) bool { return r.IifName == l.Slot.Link() }

// deleteRules deletes those of the rules that are the hub's, from a priority on.
func (l *Link) deleteRules(rules []netlink.Rule, from int) error {
	for _, r := range rules {
		if !l.owns(r) || r.Priority < from {
			continue
		}
		own := netlink.NewRule()
		own.Family, own.Priority, own.IifName = r.Family, r.Priority, r.IifName
		if err := l.ns.Links.RuleDel(own); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("delete a routing rule: %w", err)
		}
	}
	return nil
}

func (l *Link) unsteer() error {
	if l.Interface == "" {
		return nil
	}
	rules, err := allRules(l.ns, netlink.FAMILY_ALL)
	return errors.Join(err, l.deleteRules(rules, 0), l.setRoutes(nil))
}

func allRules(ns *netns.Namespace, family int) ([]netlink.Rule, error) {
	rules, err := netns.Dump(func() ([]netlink.Rule, error) { return ns.Links.RuleList(family) })
	if err != nil {
		return nil, fmt.Errorf("list the routing rules: %w", err)
	}
	return rules, nil
}

func allRoutes(ns *netns.Namespace) ([]netlink.Route, error) {
	return netns.Dump(func() ([]netlink.Route, error) {
		return ns.Links.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{Table: unix.RT_TABLE_UNSPEC}, netlink.RT_FILTER_TABLE)
	})
}

// routesOver returns the routes over an interface, from whichever table. A
// tunnel needs none: two of them may lead to the same range, which one table cannot say.
func routesOver(ns *netns.Namespace, link netlink.Link) ([]netlink.Route, error) {
	all, err := allRoutes(ns)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(all, func(a, b netlink.Route) int { return a.Priority - b.Priority })
	index := link.Attrs().Index
	var routes []netlink.Route
	add := func(r netlink.Route) {
		if !slices.ContainsFunc(routes, func(k netlink.Route) bool { return k.Dst.String() == r.Dst.String() }) {
			routes = append(routes, r)
		}
	}
	for _, r := range all {
		if r.LinkIndex == index && r.Type == unix.RTN_UNICAST && r.Dst != nil && r.Table&^0xffff != tableBase {
			add(netlink.Route{LinkIndex: index, Dst: r.Dst, Gw: r.Gw, Via: r.Via, Scope: r.Scope, MTU: r.MTU})
		}
	}
	if link.Attrs().RawFlags&unix.IFF_POINTOPOINT != 0 {
		for _, p := range netns.Everywhere {
			add(netlink.Route{LinkIndex: index, Dst: netipx.PrefixIPNet(p)})
		}
	}
	return routes, nil
}

func (l *Link) copyRoutes(link netlink.Link) error {
	routes, err := routesOver(l.ns, link)
	if err != nil {
		return err
	}
	return errors.Join(l.steer(), l.setRoutes(routes))
}

func (l *Link) setRoutes(want []netlink.Route) error {
	have, err := allRoutes(l.ns)
	if err != nil {
		return err
	}
	for _, r := range have {
		if r.Table != l.table() {
			continue
		}
		i := slices.IndexFunc(want, func(k netlink.Route) bool {
			return k.LinkIndex == r.LinkIndex && k.Dst.String() == r.Dst.String() && k.Gw.Equal(r.Gw)
		})
		r.Flags = 0
		if i >= 0 {
			want = slices.Delete(want, i, i+1)
		} else if err := l.ns.Links.RouteDel(&r); err != nil && !errors.Is(err, unix.ESRCH) {
			return fmt.Errorf("delete the route to %s: %w", r.Dst, err)
		}
	}
	for _, r := range want {
		if r.Table = l.table(); r.Gw != nil || r.Via != nil {
			r.Flags = int(netlink.FLAG_ONLINK)
		}
		// The interface may be going away, or have no IPv6. Without a route nothing leaves.
		if err := l.ns.Links.RouteReplace(&r); err != nil && !slices.ContainsFunc([]error{unix.ENODEV, unix.ENETDOWN, unix.EACCES, unix.EINVAL},
			func(e error) bool { return errors.Is(err, e) }) {
			return fmt.Errorf("add a route to %s: %w", r.Dst, err)
		}
	}
	return nil
}

// Route says by which interface, and from which address, a packet to the
// destination would leave. If only is set, no other interface will do.
func Route(ns *netns.Namespace, only string, to netip.Addr) (name string, source netip.Addr, err error) {
	var options netlink.RouteGetOptions
	if only != "" {
		link, err := ns.Links.LinkByName(only)
		if err != nil {
			return "", source, fmt.Errorf("interface %s does not exist: bring the tunnel up", only)
		}
		routes, err := routesOver(ns, link)
		if err != nil {
			return "", source, err
		}
		if !slices.ContainsFunc(routes, func(r netlink.Route) bool { return r.Dst.Contains(to.AsSlice()) }) {
			return "", source, fmt.Errorf("interface %s has no route to %s", only, to)
		}
		options.OifIndex = link.Attrs().Index
	}
	routes, err := ns.Links.RouteGetWithOptions(to.AsSlice(), &options)
	if err != nil || len(routes) == 0 {
		return "", source, fmt.Errorf("there is no route to %s", to)
	}
	link, err := ns.Links.LinkByIndex(routes[0].LinkIndex)
	if err != nil {
		return "", source, err
	}
	source, _ = netipx.FromStdIP(routes[0].Src)
	return link.Attrs().Name, source, nil
}
