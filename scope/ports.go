package scope

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Proto is a protocol that a scope can allow. Every other is denied.
type Proto string

// The protocols. ICMP is ping: echo, in either family.
const (
	TCP  Proto = "tcp"
	UDP  Proto = "udp"
	ICMP Proto = "icmp"
)

var protos = [...]Proto{TCP, UDP, ICMP}

// A PortRange is the ports From to To, inclusive, of one protocol. ICMP has no
// ports, and always spans 0 to 65535.
type PortRange struct {
	Proto Proto  `json:"protocol"`
	From  uint16 `json:"from_port"`
	To    uint16 `json:"to_port"`
}

// String returns the range as a scope file has it.
func (r PortRange) String() string {
	switch r.Proto {
	case ICMP:
		return "icmp"
	case UDP:
		return "udp/" + r.numbers()
	}
	return r.numbers()
}

func (r PortRange) numbers() string {
	if r.From == r.To {
		return strconv.Itoa(int(r.From))
	}
	return fmt.Sprintf("%d-%d", r.From, r.To)
}

// Ports is a set of ports, as sorted ranges that do not touch. In JSON it is
// text, such as "22, 8000-8100, udp/53, icmp" or "all".
type Ports []PortRange

var (
	allPorts = Ports{{TCP, 0, 65535}, {UDP, 0, 65535}, {ICMP, 0, 65535}}
	webPorts = Ports{{TCP, 80, 80}, {TCP, 443, 443}}
)

// IsAll reports whether p is every TCP and UDP port, and ping.
func (p Ports) IsAll() bool { return slices.Equal(p, allPorts) }

// Count returns how many ports p holds. A protocol that has none counts as one.
func (p Ports) Count() int {
	n := 0
	for _, r := range p {
		if n++; r.Proto == TCP || r.Proto == UDP {
			n += int(r.To - r.From)
		}
	}
	return n
}

// Contains reports whether p holds the port.
func (p Ports) Contains(proto Proto, port uint16) bool {
	return slices.ContainsFunc(p, func(r PortRange) bool {
		return r.Proto == proto && r.From <= port && port <= r.To
	})
}

func (p Ports) String() string {
	if p.IsAll() {
		return "all"
	}
	words := make([]string, len(p))
	for i, r := range p {
		words[i] = r.String()
	}
	return strings.Join(words, ", ")
}

// MarshalText returns what String does.
func (p Ports) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads a list of ports with commas between them.
func (p *Ports) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*p = nil
		return nil
	}
	ports, f := parsePorts(string(text), TCP)
	if f != nil {
		return f
	}
	*p = ports.merged()
	return nil
}

// merged returns the normal form of ranges in any order.
func (p Ports) merged() Ports {
	p = slices.Clone(p)
	slices.SortFunc(p, func(a, b PortRange) int {
		return cmp.Compare(serviceOf(a.Proto, a.From), serviceOf(b.Proto, b.From))
	})
	out := p[:0]
	for _, r := range p {
		if n := len(out) - 1; n >= 0 && out[n].Proto == r.Proto && int(r.From) <= int(out[n].To)+1 {
			out[n].To = max(out[n].To, r.To)
		} else {
			out = append(out, r)
		}
	}
	return out
}

// parsePorts reads items with commas between them. A bare port is of the given
// protocol.
func parsePorts(text string, bare Proto) (Ports, *flaw) {
	var ports Ports
	for item := range strings.SplitSeq(text, ",") {
		item = strings.ToLower(trim(dashes.Replace(item)))
		if item == "all" {
			ports = append(ports, allPorts...)
			continue
		}
		r, f := parsePortRange(item, bare)
		if f != nil {
			return nil, f
		}
		ports = append(ports, r)
	}
	return ports, nil
}

// parsePortRange reads 22, 8000-8100, udp/53, 53/udp, udp or icmp.
func parsePortRange(item string, proto Proto) (PortRange, *flaw) {
	if slices.Contains(protos[:], Proto(item)) {
		return PortRange{Proto(item), 0, 65535}, nil
	}
	numbers := item
	if a, b, ok := strings.Cut(item, "/"); ok {
		if b == "tcp" || b == "udp" {
			a, b = b, a
		}
		proto, numbers = Proto(a), b
	}
	first, last, isRange := strings.Cut(numbers, "-")
	if !isRange {
		last = first
	}
	from, okFrom := parsePort(trim(first))
	to, okTo := parsePort(trim(last))
	switch {
	case !okFrom || !okTo || to == 0 || proto != TCP && proto != UDP:
		return PortRange{}, &flaw{quote(item) + " is not a port", "write ports from 1 to 65535, as in 22, 8000-8100, udp/53 or icmp"}
	case from > to:
		return PortRange{}, &flaw{"the ports " + quote(item) + " run backwards", fmt.Sprintf("write %d-%d", to, from)}
	}
	return PortRange{proto, from, to}, nil
}

// parsePort refuses a leading zero, which YAML and C read as octal.
func parsePort(s string) (uint16, bool) {
	n, err := strconv.ParseUint(s, 10, 16)
	return uint16(n), err == nil && (s[0] != '0' || s == "0")
}
