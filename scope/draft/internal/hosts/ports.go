package hosts

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"engage/scope"
)

var (
	services = map[string]string{"http": "80", "https": "443", "ssh": "22", "ftp": "21", "smtp": "25", "rdp": "3389", "smb": "445"}

	spacedPorts   = regexp.MustCompile(`(\d) ?(?:[-–—]|to|bis) ?(\d)`)
	serviceAside  = regexp.MustCompile(`(\d) ?(?:\((?:` + serviceNames + `)\)|/(?:` + serviceNames + `)\b)`)
	protocolAfter = regexp.MustCompile(`(\d)(?:/| ?\(| )(tcp|udp)(?:\)|$|[,;])|(\d)/(tcp|udp)\b`)
	wholeNumber   = regexp.MustCompile(`(\d)\.0\b`) // a column of numbers, saved as decimals
)

const serviceNames = `https?|ssh|s?ftp|smtp|rdp|smb|dns|snmp|ntp|imaps?|ldaps?|tls|ssl|web|mysql`

// Ports reads a list such as "80, 443 (HTTPS); UDP 53". A bare number is of each
// of the protocols. It returns nil for every port of every protocol, and ping.
func Ports(text string, protocols []string) (scope.Ports, error) {
	plain := strings.ToLower(text)
	if strings.Trim(plain, "0123456789, ") != "" {
		plain = spacedPorts.ReplaceAllString(wholeNumber.ReplaceAllString(plain, "$1"), "$1-$2")
		plain = protocolAfter.ReplaceAllString(serviceAside.ReplaceAllString(plain, "$1"), "$1$3@$2$4 ")
	}
	var items, named []string // named are the protocols that wait for their numbers
	for _, word := range strings.FieldsFunc(plain, func(r rune) bool { return strings.ContainsRune(" ,;/|&+:()", r) }) {
		switch word {
		case "port", "ports", "and", "und", "et", "y", "only":
			continue
		case "tcp", "udp":
			named = append(named, word)
			continue
		case "icmp", "ping":
			items = append(items, "icmp")
			continue
		case "all", "any", "*", "alle", "tous", "todos", "full":
			if len(named) == 0 && slices.Contains(protocols, "all") {
				items = append(items, "all")
				continue
			}
			word = "0-65535"
		}
		if named != nil {
			protocols, named = named, nil
		}
		each := protocols
		if number, protocol, ok := strings.Cut(word, "@"); ok {
			word, each = number, []string{protocol}
		} else if services[word] != "" {
			word, each = services[word], []string{"tcp"}
		}
		for _, protocol := range each {
			switch protocol {
			case "tcp", "udp":
				items = append(items, protocol+"/"+word)
			case "icmp":
				items = append(items, protocol)
			}
		}
	}
	var ports scope.Ports
	if err := ports.UnmarshalText([]byte(strings.Join(append(items, named...), ","))); err != nil || ports == nil {
		return nil, fmt.Errorf("%.60q is not a list of ports", text)
	}
	if ports.IsAll() {
		return nil, nil
	}
	return ports, nil
}

// BareProtocols returns the protocols of a port that names none. An excluded one is shut for both.
func BareProtocols(excluded bool) []string {
	if excluded {
		return []string{"tcp", "udp", "all"}
	}
	return []string{"tcp", "all"}
}

// ErrNoPorts is why a row is left out whose columns of ports all say "none".
var ErrNoPorts = errors.New("the row allows no port")

// Union returns the ports that are in either, and nil if there are none.
func Union(a, b scope.Ports) scope.Ports {
	if a == nil || b == nil {
		return append(slices.Clip(a), b...)
	}
	var both scope.Ports
	_ = both.UnmarshalText([]byte(a.String() + "," + b.String())) // it reads what String writes
	return both
}

// PortsOfProtocols reads a protocol that has no ports beside it. HTTPS is its usual port.
func PortsOfProtocols(text string) (scope.Ports, error) {
	return Ports(strings.NewReplacer("both", "tcp udp", "ip", "all").Replace(strings.ToLower(text)), []string{"all"})
}

// Protocols reads a column of protocols, for [Ports]. "all" among them says that
// every port means ping too.
func Protocols(text string) ([]string, error) {
	var protocols []string
	for _, word := range strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune(" ,;/&+", r) }) {
		switch {
		case word == "tcp" || word == "udp" || word == "icmp":
			protocols = append(protocols, word)
		case word == "any" || word == "all" || word == "ip":
			protocols = append(protocols, "tcp", "udp", "all")
		case word == "both":
			protocols = append(protocols, "tcp", "udp")
		case services[word] != "":
			protocols = append(protocols, "tcp")
		default:
			return nil, fmt.Errorf("the protocol %.40q is not tcp, udp or icmp", word)
		}
	}
	return protocols, nil
}
