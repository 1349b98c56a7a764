package safety

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/flows"
	"engage/engagement/stoplink"
	"engage/internal/times"
	"engage/scope"
)

// A recipient is an address, and what it was sent.
type recipient struct {
	stoplink.HostTraffic
	ports flows.PortsBy[string] // by protocol
}

// Recipients sums up what left for the targets since some time, the busiest first, and says how many there
// are in all. What went to a resolver, a tool source or a service is not the client's to see.
func (q Queries) Recipients(ctx context.Context, engagementID string, since time.Time, limit int) (busiest []stoplink.HostTraffic, all int, err error) {
	filter, hosts := flows.Of(engagementID), map[netip.Addr]*recipient{}
	filter.Verdict, filter.Since = engagement.Allowed, since
	err = filter.Each(ctx, q.conn, func(f flows.Flow) {
		if f.Packets <= 0 || !f.NATAddress.IsValid() || !flows.ToTarget(f.Flow) && f.Origin != engagement.WatchOrigin {
			return
		}
		h := hosts[f.Address]
		if h == nil {
			h = &recipient{stoplink.HostTraffic{Address: f.Address}, flows.PortsBy[string]{}}
			hosts[f.Address] = h
		}
		if i, known := slices.BinarySearchFunc(h.From, f.NATAddress, netip.Addr.Compare); !known {
			h.From = slices.Insert(h.From, i, f.NATAddress)
		}
		h.Packets, h.Last = h.Packets+f.Packets, times.Later(h.Last, f.Last)
		h.ports.At(f.Protocol).Add(f.Port)
	})
	ranked := slices.SortedFunc(maps.Values(hosts), func(a, b *recipient) int {
		return cmp.Or(cmp.Compare(b.Packets, a.Packets), a.Address.Compare(b.Address))
	})
	for _, h := range ranked[:min(len(ranked), limit)] {
		h.listPorts()
		busiest = append(busiest, h.HostTraffic)
	}
	return busiest, len(hosts), err
}

// listPorts counts the ports, and names the lowest ten.
func (h *recipient) listPorts() {
	const most = 10
	type service struct {
		port     int
		protocol string
	}
	var lowest []service
	for protocol, ports := range h.ports {
		listed := 0
		for _, r := range ports.Of(scope.Proto(protocol)) {
			h.PortCount += int(r.To-r.From) + 1
			for port := int(r.From); port <= int(r.To) && listed < most; port, listed = port+1, listed+1 {
				lowest = append(lowest, service{port, protocol})
			}
		}
	}
	slices.SortFunc(lowest, func(a, b service) int { return cmp.Or(a.port-b.port, cmp.Compare(a.protocol, b.protocol)) })
	for _, s := range lowest[:min(len(lowest), most)] {
		if s.protocol == "icmp" {
			h.Ports = append(h.Ports, "ping")
		} else {
			h.Ports = append(h.Ports, fmt.Sprint(s.protocol, "/", s.port))
		}
	}
}
