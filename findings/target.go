package findings

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"engage/findings/internal/bound"
)

var portProtocols = []string{"tcp", "udp", "sctp"}

var schemePorts = map[string]int{"http": 80, "https": 443, "ws": 80, "wss": 443}

// ParseTarget reads where a person says that a finding is: an address or a name,
// perhaps with a port as in "192.0.2.7:53/udp"; or a URL, which is then the location.
func ParseTarget(target string) (asset Asset, location string, err error) {
	target = strings.TrimSpace(target)
	scheme, rest, isURL := strings.Cut(target, "://")
	if !isURL {
		rest, scheme, _ = strings.Cut(target, "/")
		scheme = cmp.Or(strings.ToLower(scheme), "tcp")
	}
	asset, location = Locate(scheme + "://" + rest)
	_, port, noPort := net.SplitHostPort(rest[:strings.IndexAny(rest+"/", "/?#")])
	if strings.Trim(rest, "/") == "" || asset.Address == "" && !namePattern.MatchString(asset.Hostname) || noPort == nil && parsePort(port) == 0 && !strings.Contains(port, "@") ||
		!isURL && !slices.Contains(portProtocols, scheme) {
		return Asset{}, "", fmt.Errorf("%q is no target: give an address or a name, as in 192.0.2.7:443/tcp, or a URL", bound.Line(target, bound.Name))
	}
	return asset, location, nil
}

// namePattern wants a letter in the last label, so a mistyped address is no name.
var namePattern = regexp.MustCompile(`^([\pL\pN_-]+\.)*[\pN_-]*\pL[\pL\pN_-]*$`)

// Locate reads a URL, a host and port, or a host. It does not use net/url,
// which refuses the malformed paths that scanners send on purpose.
//
// The location is empty unless the target is a web URL. It leaves out what must
// not be part of an identity: credentials, a default port, and the values in
// the query, which hold random probes.
func Locate(target string) (asset Asset, location string) {
	scheme, rest, isURL := strings.Cut(strings.Trim(target, "/ "), "://")
	if !isURL {
		scheme, rest = "", scheme
	}
	scheme = strings.ToLower(scheme)
	rest, _, _ = strings.Cut(rest, "#")
	rest, query, _ := strings.Cut(rest, "?")
	authority, path, _ := strings.Cut(rest, "/")
	authority = authority[strings.LastIndex(authority, "@")+1:]
	host, port, err := net.SplitHostPort(authority)
	if err != nil {
		host = authority
	}
	asset = Asset{Hostname: host, Port: cmp.Or(parsePort(port), schemePorts[scheme])}
	if slices.Contains(portProtocols, scheme) {
		asset.Protocol = scheme
	}
	if asset = asset.Normal(); schemePorts[scheme] == 0 {
		return asset, ""
	}
	authority = net.JoinHostPort(cmp.Or(asset.Hostname, asset.Address), strconv.Itoa(asset.Port))
	location = scheme + "://" + strings.TrimSuffix(authority, ":"+strconv.Itoa(schemePorts[scheme])) + "/" + path
	if query == "" {
		return asset, location
	}
	names := bound.List(strings.SplitN(query, "&", 2*bound.Items), func(pair string) string {
		name, _, _ := strings.Cut(pair, "=")
		return name
	})
	slices.Sort(names)
	return asset, location + "?" + strings.Join(names, "&")
}

// parsePort gives 0 for what is not a port.
func parsePort(s string) int {
	port, err := strconv.ParseUint(s, 10, 16)
	if err != nil {
		return 0
	}
	return int(port)
}
