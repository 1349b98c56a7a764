package resolver

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// Configured returns the name servers in a file like /etc/resolv.conf, which need not exist.
func Configured(path string) (servers []netip.AddrPort) {
	config, err := dns.ClientConfigFromFile(path)
	if err != nil {
		return nil
	}
	for _, text := range config.Servers {
		if addr, err := netip.ParseAddr(text); err == nil {
			servers = append(servers, netip.AddrPortFrom(addr, 53))
		}
	}
	return servers
}

// Stubs returns this host's name servers on loopback, such as systemd-resolved and
// dnsmasq. Only they know which servers answer for a VPN's domains.
func Stubs() []netip.AddrPort {
	all := slices.Concat(Configured("/etc/resolv.conf"), Configured("/run/systemd/resolve/stub-resolv.conf"))
	return slices.Compact(slices.DeleteFunc(all, func(server netip.AddrPort) bool { return !server.Addr().IsLoopback() }))
}

// Listed returns the addresses of a name in a file like /etc/hosts, which need not exist.
func Listed(path, name string) (addrs []netip.Addr, err error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the hosts file: %w", err)
	}
	for line := range strings.Lines(string(data)) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) < 2 || !slices.ContainsFunc(fields[1:], func(f string) bool { return normal(f) == name }) {
			continue
		}
		if addr, err := netip.ParseAddr(fields[0]); err == nil {
			addrs = append(addrs, addr.Unmap().WithZone(""))
		}
	}
	return addrs, nil
}
