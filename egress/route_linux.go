package egress

import (
	"fmt"
	"net/netip"
	"slices"

	"engage/egress/internal/netns"
	"engage/egress/internal/resolver"
	"engage/egress/internal/uplink"
)

// A Route is how packets to a destination leave.
type Route struct {
	Interface string     `json:"interface"`
	Source    netip.Addr `json:"source"`
}

// Route says by which interface and from which address the uplink would send to
// a destination, or why it cannot. It sends nothing.
func (g *Guard) Route(u Uplink, to netip.Addr) (Route, error) {
	if err := u.Validate(); err != nil {
		return Route{}, err
	}
	r, err := g.route(u, to.Unmap())
	if err != nil {
		return Route{}, fmt.Errorf("uplink %s: %w", u.Name, err)
	}
	return r, nil
}

func (g *Guard) route(u Uplink, to netip.Addr) (r Route, err error) {
	ns, err := netns.Open(g.uplinkPath(u))
	if err != nil {
		return r, err
	}
	defer ns.Close()
	if r.Interface, r.Source, err = uplink.Route(ns, u.Interface, to); err != nil || !u.Source.IsValid() {
		return r, err
	}
	addrs, err := ns.Addrs()
	switch r.Source = u.Source; {
	case err != nil:
	case u.Source.Is4() != to.Is4():
		err = fmt.Errorf("it sends only from %s, which cannot reach %s", u.Source, to)
	case !slices.Contains(addrs, u.Source):
		err = fmt.Errorf("no interface has the source address %s", u.Source)
	}
	return r, err
}

// SystemResolvers returns this machine's name servers, for the uplink that is its
// own routes. A stub on loopback cannot be reached from a VM's namespace, so the
// servers behind systemd's and NetworkManager's are taken instead.
func SystemResolvers() []netip.AddrPort {
	return resolversIn("/etc/resolv.conf", "/run/systemd/resolve/resolv.conf", "/run/NetworkManager/no-stub-resolv.conf")
}

func resolversIn(paths ...string) (servers []netip.AddrPort) {
	for _, path := range paths {
		for _, server := range resolver.Configured(path) {
			if servers = append(servers, server); (Uplink{Resolvers: servers}).Validate() != nil {
				servers = servers[:len(servers)-1]
			}
		}
		if len(servers) > 0 {
			break
		}
	}
	return servers
}
