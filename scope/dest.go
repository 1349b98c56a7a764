package scope

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// A Dest is where a packet is going. It has an address, a name, or both: a name
// and the address to which it resolved. Port means nothing for ICMP.
type Dest struct {
	Addr  netip.Addr `json:"address,omitzero"`
	Name  string     `json:"name,omitempty"`
	Proto Proto      `json:"protocol"`
	Port  uint16     `json:"port,omitempty"`
}

// ParseDest reads 203.0.113.7:443/tcp, [2001:db8::1]:53/udp, 203.0.113.7/icmp
// or example.com:443/tcp. A port with no protocol is TCP.
func ParseDest(text string) (Dest, error) {
	bad := &flaw{quote(text) + " is not a destination", "write it as in 203.0.113.7:443/tcp, [2001:db8::1]:53/udp, 203.0.113.7/icmp or example.com:443/tcp"}
	host, proto, found := strings.Cut(trim(text), "/")
	d := Dest{Proto: Proto(strings.ToLower(proto))}
	if !found {
		d.Proto = TCP
	}
	switch d.Proto {
	case ICMP:
		if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
			host = host[1 : len(host)-1]
		}
	case TCP, UDP:
		name, port, err := net.SplitHostPort(host)
		number, ok := parsePort(port)
		if err != nil || !ok {
			return Dest{}, bad
		}
		host, d.Port = name, number
	default:
		return Dest{}, bad
	}
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		d.Addr = addr.Unmap()
	} else if d.Name, found = NormalName(host); !found {
		return Dest{}, bad
	}
	return d, nil
}

// String returns d as ParseDest reads it. A name is preferred to an address.
func (d Dest) String() string {
	host := d.Name
	if host == "" {
		host = d.Addr.String()
	}
	if d.Proto == ICMP {
		return host + "/icmp"
	}
	return net.JoinHostPort(host, strconv.Itoa(int(d.Port))) + "/" + string(d.Proto)
}
