package coverage

import (
	"cmp"
	"net/netip"
	"slices"

	"engage/engagement"
	"engage/findings"
)

// silentHosts lists those that were tried and never answered. Neighbours that
// were tried on as many ports make one range.
func silentHosts(attempts []Attempt) []engagement.SilentHosts {
	attempts = slices.DeleteFunc(slices.Clone(attempts), func(a Attempt) bool { return a.Answered || len(a.Tested)+len(a.CutShort) == 0 })
	addrs := map[string]netip.Addr{}
	for _, a := range attempts {
		addrs[a.Host], _ = netip.ParseAddr(a.Host)
	}
	slices.SortFunc(attempts, func(a, b Attempt) int {
		return cmp.Or(addrs[a.Host].Compare(addrs[b.Host]), cmp.Compare(a.Host, b.Host))
	})

	list := []engagement.SilentHosts{}
	var first, last netip.Addr
	for _, a := range attempts {
		addr, ports := addrs[a.Host], a.Tested.Count()
		if n := len(list) - 1; addr.IsValid() && addr == last.Next() && list[n].TestedPorts == ports {
			list[n].Hosts, list[n].Count = first.String()+"-"+addr.String(), list[n].Count+1
		} else {
			list, first = append(list, engagement.SilentHosts{Hosts: findings.Clean(a.Host), Count: 1, TestedPorts: ports}), addr
		}
		last = addr
	}
	return list
}

// onlySilent reports whether the list of silent hosts says all about a.
func (a Attempt) onlySilent() bool {
	return !a.Answered && a.state() == engagement.CoverageTested && len(a.Blocked) == 0
}
