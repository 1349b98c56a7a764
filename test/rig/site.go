package rig

import (
	"net/netip"

	"engage/test/lab"
)

// The addresses of a [Site].
const (
	Web      = "203.0.113.10"
	Web6     = "2001:db8:5::10"
	SSH      = "203.0.113.11"
	Excluded = "203.0.113.9"
	Decoy    = "198.51.100.7"
	Decoy6   = "2001:db8:6::7"
)

// A Site is the client's network that the demo scans, and most tests.
//
//	dmz       203.0.113.0/24, 2001:db8:5::/64    the [OpenPorts]
//	excluded  203.0.113.9                        HTTP on port 80
//	decoy     198.51.100.0/24, 2001:db8:6::/64   HTTP on port 80
//
// The default routes lead to the decoy, so its capture holds any stray packet.
type Site struct {
	*lab.Lab
	DMZ *lab.Host
	// What has reached each host.
	AtDMZ, AtExcluded, AtDecoy *lab.Capture

	network []string
}

// OpenPorts returns all that listens in a new site's DMZ, sorted: HTTPS with weak
// TLS, HTTP and SSH.
func OpenPorts() []string {
	return []string{Web + ":443/tcp", Web + ":80/tcp", SSH + ":22/tcp"}
}

// NewSite makes a lab that holds a site.
func NewSite(t lab.T) *Site {
	t.Helper()
	l := lab.New(t)
	dmz := l.Host(t, "dmz", "203.0.113.0/24", "2001:db8:5::/64")
	dmz.HTTP(t, Web+":80", nil)
	dmz.WeakTLS(t, Web+":443", Web)
	dmz.SSH(t, SSH+":22")
	excluded := l.Host(t, "excluded", Excluded)
	excluded.HTTP(t, ":80", nil)
	decoy := l.Host(t, "decoy", "198.51.100.0/24", "2001:db8:6::/64")
	decoy.HTTP(t, ":80", nil)
	decoy.DefaultRoute(t)
	return &Site{l, dmz, dmz.Capture(t), excluded.Capture(t), decoy.Capture(t), networkState(t, l.Namespace)}
}

// CheckUntouched fails if a packet has reached the excluded host or the decoy.
func (s *Site) CheckUntouched(t lab.T) {
	t.Helper()
	for name, capture := range map[string]*lab.Capture{"excluded host": s.AtExcluded, "decoy": s.AtDecoy} {
		if packets := capture.Packets(t); len(packets) > 0 {
			t.Fatalf("%d packets reached the %s, the first being %s", len(packets), name, packets[0])
		}
	}
}

// CheckRestored fails unless the router's links, routes, rules and settings are
// as they were at first. It holds once no stack uses the site as an uplink.
func (s *Site) CheckRestored(t lab.T) {
	t.Helper()
	settle(t, "the uplink's namespace was changed", func() []string { return changes(s.network, networkState(t, s.Namespace)) })
}

// To returns those of the packets that were sent to address.
func To(address string, packets []lab.Packet) (matched []lab.Packet) {
	addr := netip.MustParseAddr(address)
	for _, p := range packets {
		if p.Dst == addr {
			matched = append(matched, p)
		}
	}
	return matched
}
