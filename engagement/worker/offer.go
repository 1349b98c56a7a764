package worker

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"engage/egress"
	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/scope"
	"engage/vm"
)

func hostMemoryMiB() int {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // fails only for a bad pointer
	return int(uint64(info.Unit) * info.Totalram >> 20)
}

// offer says what the worker can do just now.
func (w *Worker) offer() engagement.Offer {
	offer := engagement.Offer{
		PID: os.Getpid(), Capacity: w.config.Capacity, Pooled: w.pool.Ready(), MemoryMiB: w.config.MemoryMiB,
		Platform: platformOf(w.host.Backend()), Toolkits: w.toolkits.Names(), Compatibility: w.host.Compatibility(),
	}
	offer.Host, _ = os.Hostname()
	for _, u := range w.readUplinks() {
		offer.Uplinks = append(offer.Uplinks, u.Name)
	}
	// The spool comes before the guests. An offer of none would stand for no limit.
	room, _ := w.host.ScratchRoom()
	offer.DiskMiB = int(max((room-w.spool.Limit+w.spool.Used.Load())>>20, 1))
	switch {
	case w.reserve.DiskFull():
		offer.Unfit = "its disk is full; free some space in " + w.config.Dir
	case egress.Stopped(guardDir(w.config.Dir)):
		offer.Unfit = "it is stopped locally; see `engage worker resume`"
	case w.spool.Filling():
		offer.Unfit = "its spool is filling up"
	default:
		offer.Unfit = w.clock.Problem()
	}
	return offer
}

func platformOf(b vm.Backend) engagement.Platform {
	return engagement.Platform{Backend: b.Name, Version: b.Version, Isolation: engagement.Isolation(b.Isolation)}
}

// readUplinks brings the list of uplinks up to date. While it cannot be read
// there are none, not even host, which the list may have been meant to replace.
func (w *Worker) readUplinks() []egress.Uplink {
	var (
		uplinks []egress.Uplink
		err     error
	)
	if w.config.Uplinks != nil {
		uplinks, err = w.config.Uplinks()
	}
	if err != nil {
		w.log.Error("cannot read the uplinks, so there are none", "error", err)
		uplinks = nil
	} else if !slices.ContainsFunc(uplinks, func(u egress.Uplink) bool { return u.Name == scope.HostUplink }) {
		uplinks = append(uplinks, egress.Uplink{Name: scope.HostUplink, Resolvers: egress.SystemResolvers()})
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.uplinks = uplinks
	return uplinks
}

func (w *Worker) uplink(name string) (egress.Uplink, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, u := range w.uplinks {
		if u.Name == name {
			return u, nil
		}
	}
	return egress.Uplink{}, fmt.Errorf("worker %s has no uplink %q", w.config.Enrolment.Name, name)
}

// anywhere stands for the targets of a scope that has only names. It is a
// documentation address, and is only looked up in the routing table.
var anywhere = netip.MustParseAddr("192.0.2.1")

func (w *Worker) findRoutes(_ context.Context, q wire.RouteQuery) (found wire.Routes, err error) {
	uplink, err := w.uplink(q.Uplink)
	if err != nil {
		return found, err
	}
	if len(q.To) == 0 {
		q.To = []netip.Addr{anywhere}
	}
	for _, to := range q.To {
		route, err := w.guard.Route(uplink, to)
		if err != nil && found.Warning == "" {
			found.Warning = err.Error()
		} else if err == nil && !slices.Contains(found.Routes, engagement.Route(route)) {
			found.Routes = append(found.Routes, engagement.Route(route))
		}
	}
	return found, nil
}

// natsAddresses returns the addresses of the NATS servers, which no guest may reach.
func natsAddresses(ctx context.Context, urls string) (prefixes []netip.Prefix, err error) {
	for text := range strings.SplitSeq(urls, ",") {
		u, err := url.Parse(strings.TrimSpace(text))
		if err != nil || u.Hostname() == "" {
			return nil, fmt.Errorf("%q is not a URL of NATS, such as tls://engage.example.com:4222", text)
		}
		addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", u.Hostname())
		if err != nil {
			return nil, fmt.Errorf("cannot find NATS: %w", err)
		}
		for _, addr := range addrs {
			addr = addr.Unmap().WithZone("")
			prefixes = append(prefixes, netip.PrefixFrom(addr, addr.BitLen()))
		}
	}
	return prefixes, nil
}
