package server

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"go4.org/netipx"
)

// controlPlane returns what is cut out of every scope: this host's addresses,
// those of Postgres and NATS, and what the configuration adds.
func controlPlane(ctx context.Context, c Config, postgres []string) ([]netip.Prefix, error) {
	own, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("list this host's addresses: %w", err)
	}
	var addrs []netip.Addr
	for _, a := range own {
		if prefix, ok := a.(*net.IPNet); ok {
			addr, _ := netipx.FromStdIP(prefix.IP)
			addrs = append(addrs, addr)
		}
	}
	for _, host := range slices.Concat(postgres, hostsOf(c.NATS.URL), hostsOf(c.NATS.Advertise), hostsOf(c.URL)) {
		found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		if err != nil {
			// A spare database may be down, and a public name unknown in here.
			c.Log.Warn("a host of the control plane does not resolve, so it is not cut out of scopes; name its address with --protect", "host", host, "error", err)
		}
		addrs = append(addrs, found...)
	}

	protected := slices.Clone(c.Protected)
	for _, addr := range addrs {
		// No scope can allow the others, but for link-local IPv4.
		if addr = addr.Unmap().WithZone(""); addr.IsGlobalUnicast() || addr.Is4() && addr.IsLinkLocalUnicast() {
			protected = append(protected, netip.PrefixFrom(addr, addr.BitLen()))
		}
	}
	slices.SortFunc(protected, netipx.ComparePrefix)
	return slices.Compact(protected), nil
}

// hostsOf returns the hosts of URLs that are separated by commas.
func hostsOf(urls string) (hosts []string) {
	for text := range strings.SplitSeq(urls, ",") {
		if u, err := url.Parse(strings.TrimSpace(text)); err == nil && u.Hostname() != "" {
			hosts = append(hosts, u.Hostname())
		}
	}
	return hosts
}
