package findings

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"engage/findings/internal/bound"
)

// An Asset is the place where something was seen. Any field may be empty: a
// DNS finding has no address, and one in source code has nothing at all.
type Asset struct {
	Address  string `json:"address"` // an IP address in its shortest form
	Hostname string `json:"hostname,omitempty"`
	Port     int    `json:"port"`
	Protocol string `json:"protocol"` // "tcp", "udp" or "sctp"; empty without a port
}

// Endpoint gives the asset as people write it: "192.0.2.7:443/tcp", or
// "shop.example.com:443/tcp (192.0.2.7)" if it has a name as well.
func (a Asset) Endpoint() string {
	s := a.Address
	if a.Hostname != "" {
		s = a.Hostname
	}
	if a.Port != 0 {
		s = net.JoinHostPort(s, strconv.Itoa(a.Port)) + "/" + a.Protocol
	}
	if a.Hostname != "" && a.Address != "" {
		s += " (" + a.Address + ")"
	}
	return s
}

// SameService reports whether two assets can be one service. An address or a
// name that only one of them has is no difference, but they must share one.
func (a Asset) SameService(b Asset) bool {
	differ := func(x, y string) bool { return x != y && x != "" && y != "" }
	if a.Port != b.Port || a.Protocol != b.Protocol || differ(a.Address, b.Address) || differ(a.Hostname, b.Hostname) {
		return false
	}
	return a.Address != "" && b.Address != "" || a.Hostname != "" && b.Hostname != ""
}

// Normal spells the asset the one way, so that case, a trailing dot or a
// padded IPv6 address cannot make one host into two.
func (a Asset) Normal() Asset {
	address, name := NormalName(a.Address), NormalName(a.Hostname)
	a.Address, a.Hostname = ParseAddress(address), ""
	if name == "" && a.Address == "" {
		name = address
	}
	switch literal := ParseAddress(name); {
	case literal == "":
		a.Hostname = name
	case a.Address == "":
		a.Address = literal
	case a.Address != literal:
		a.Hostname = literal // reached through a proxy, say: both tell hosts apart
	}
	a.Protocol = bound.Line(strings.ToLower(a.Protocol), bound.Word)
	if a.Port <= 0 || a.Port > 65535 {
		a.Port, a.Protocol = 0, ""
	} else if a.Protocol == "" {
		a.Protocol = "tcp"
	}
	return a
}

// ParseAddress returns the shortest form of an IP address, or "" for any other text.
func ParseAddress(s string) string {
	addr, err := netip.ParseAddr(strings.Trim(s, "[]"))
	if err != nil {
		return ""
	}
	return addr.WithZone("").Unmap().String()
}

// NormalName spells a host's name the one way.
func NormalName(s string) string {
	s = strings.TrimRightFunc(s, func(r rune) bool { return r == '.' || unicode.IsSpace(r) })
	return bound.Identifier(strings.ToLower(s), bound.Name)
}

// A Host is what one scan learnt about one address. Masscan reports a host
// again for each port.
type Host struct {
	Address string   `json:"address"`
	Names   []string `json:"names,omitempty"` // the name that was asked for comes first
	MAC     string   `json:"mac,omitempty"`
	Vendor  string   `json:"vendor,omitempty"`
	OS      string   `json:"os,omitempty"` // the scanner's best guess

	// Up means that the host answered. Nmap's -Pn, which calls every host up,
	// is not enough.
	Up bool `json:"up"`
	// TimedOut means that the scanner gave up on the host before it was done.
	TimedOut bool `json:"timed_out,omitempty"`
	// Scanned holds the ports probed to the end on this host: none if it was
	// skipped as down or timed out. Hosts share their Scan's set.
	Scanned PortSet `json:"-"`
	// PortStates counts the ports in each state, such as "open" or "filtered".
	PortStates map[string]int `json:"port_states,omitempty"`
	Scripts    []Script       `json:"scripts,omitempty"`
	// Seen is when the scan saw it, or zero if the report does not say.
	Seen time.Time `json:"-"`
}

// Key is the host's identity.
func (h Host) Key() string { return key("host", ParseAddress(h.Address)) }

// Merge returns h brought up to date by a later sighting of the same host. What
// the later scan did not look for is kept.
func (h Host) Merge(later Host) Host {
	later.Names = bound.List(slices.Concat(later.Names, h.Names), NormalName)
	later.MAC, later.Vendor, later.OS = cmp.Or(later.MAC, h.MAC), cmp.Or(later.Vendor, h.Vendor), cmp.Or(later.OS, h.OS)
	if later.PortStates == nil {
		later.PortStates = h.PortStates
	}
	later.Up, later.Scripts = later.Up || h.Up, mergeScripts(h.Scripts, later.Scripts)
	return later
}

func key(fields ...string) string {
	h := sha256.New()
	for _, f := range fields {
		fmt.Fprintf(h, "%d:%s", len(f), f)
	}
	return fmt.Sprintf("1-%x", h.Sum(nil)[:16])
}
