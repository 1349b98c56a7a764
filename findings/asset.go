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
	"unicode"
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

// normal spells the asset the one way, so that case, a trailing dot or a
// padded IPv6 address cannot make one host into two.
func (a Asset) normal() Asset {
	address, name := normalName(a.Address), normalName(a.Hostname)
	a.Address, a.Hostname = parseAddress(address), ""
	if name == "" && a.Address == "" {
		name = address
	}
	switch literal := parseAddress(name); {
	case literal == "":
		a.Hostname = name
	case a.Address == "":
		a.Address = literal
	case a.Address != literal:
		a.Hostname = literal // reached through a proxy, say: both tell hosts apart
	}
	a.Protocol = line(strings.ToLower(a.Protocol), maxWord)
	if a.Port <= 0 || a.Port > 65535 {
		a.Port, a.Protocol = 0, ""
	} else if a.Protocol == "" {
		a.Protocol = "tcp"
	}
	return a
}

// parseAddress returns the shortest form of an IP address, or "" for any other text.
func parseAddress(s string) string {
	addr, err := netip.ParseAddr(strings.Trim(s, "[]"))
	if err != nil {
		return ""
	}
	return addr.WithZone("").Unmap().String()
}

func normalName(s string) string {
	s = strings.TrimRightFunc(s, func(r rune) bool { return r == '.' || unicode.IsSpace(r) })
	return identifier(strings.ToLower(s), maxName)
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
}

// Key is the host's identity.
func (h Host) Key() string { return key("host", parseAddress(h.Address)) }

// Merge returns h brought up to date by a later sighting of the same host. What
// the later scan did not look for is kept.
func (h Host) Merge(later Host) Host {
	later.Names = list(slices.Concat(later.Names, h.Names), normalName)
	later.MAC, later.Vendor, later.OS = cmp.Or(later.MAC, h.MAC), cmp.Or(later.Vendor, h.Vendor), cmp.Or(later.OS, h.OS)
	later.Up, later.Scripts = later.Up || h.Up, mergeScripts(h.Scripts, later.Scripts)
	return later
}

// A Service is an open port.
type Service struct {
	Asset
	Name    string   `json:"name,omitempty"` // such as "http"
	Product string   `json:"product,omitempty"`
	Version string   `json:"version,omitempty"`
	Info    string   `json:"info,omitempty"`
	TLS     bool     `json:"tls,omitempty"`
	Probed  bool     `json:"probed,omitempty"` // otherwise Name is a guess from the port's number
	Banner  string   `json:"banner,omitempty"`
	CPEs    []string `json:"cpes,omitempty"`
	Scripts []Script `json:"scripts,omitempty"`
}

// A Script is the output of one nmap script.
type Script struct {
	ID     string `json:"id"`
	Output string `json:"output"`
}

// Key is the service's identity: its address, protocol and port.
func (s Service) Key() string {
	a := s.normal()
	return key("service", a.Address, a.Protocol, strconv.Itoa(a.Port))
}

// Merge returns s brought up to date by a later sighting of the same service.
// A quick scan does not erase what a thorough one found.
func (s Service) Merge(later Service) Service {
	if later.Hostname != "" {
		s.Hostname = later.Hostname
	}
	if later.Probed || !s.Probed && later.Name != "" {
		s.Name, s.Product, s.Version, s.Info = later.Name, later.Product, later.Version, later.Info
		s.TLS, s.Probed, s.CPEs = later.TLS, later.Probed, later.CPEs
	}
	if later.Banner != "" {
		s.Banner = later.Banner
	}
	s.Scripts = mergeScripts(s.Scripts, later.Scripts)
	return s
}

func mergeScripts(earlier, later []Script) (scripts []Script) {
	at := map[string]int{}
	for _, list := range [][]Script{earlier, later} {
		for _, script := range list {
			if i, ok := at[script.ID]; ok {
				scripts[i] = script
			} else if len(scripts) < maxScripts {
				at[script.ID] = len(scripts)
				scripts = append(scripts, script)
			}
		}
	}
	return scripts
}

func key(fields ...string) string {
	h := sha256.New()
	for _, f := range fields {
		fmt.Fprintf(h, "%d:%s", len(f), f)
	}
	return fmt.Sprintf("1-%x", h.Sum(nil)[:16])
}
