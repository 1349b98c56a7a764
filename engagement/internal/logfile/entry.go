package logfile

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

var errNoForm = errors.New("it is no line of a web server's or a firewall's log, and no header above it names a time and a source address")

// entry reads the values of a line's fields.
func (l *line) entry(c *clock) (e Entry, err error) {
	if !l.known {
		return e, errNoForm
	}
	e.Line = l.number
	if e.Source, e.SourcePort = endpoint(l.text[source], l.text[sourcePort]); !e.Source.IsValid() {
		return e, fmt.Errorf("its source, %.60q, is no address", l.text[source])
	}
	if e.At, e.Coarse, err = c.read(l.time(), l.text[zoneName]); err != nil {
		return e, err
	}
	e.Destination, e.Port = endpoint(l.text[destination], l.text[port])
	// Each proxy adds to the list. Only the last was written by one that the server's owner runs.
	e.Forwarded, _ = endpoint(strings.Trim(l.text[forwarded][strings.LastIndexByte(l.text[forwarded], ',')+1:], " +"), "")
	e.Protocol = protocols[strings.ToLower(l.text[protocol])]
	l.readRequest(&e)
	return e, nil
}

var protocols = map[string]string{"tcp": "tcp", "6": "tcp", "udp": "udp", "17": "udp", "icmp": "icmp", "1": "icmp", "icmpv6": "icmp", "58": "icmp"}

// endpoint reads an address, whose port may stand with it or apart. What is not there is zero.
func endpoint(address, portApart string) (netip.Addr, int) {
	addr, err := netip.ParseAddr(strings.Trim(address, "[]"))
	// A spreadsheet may have saved 443 as 443.0, and 51234 as 51,234.
	number, _ := strconv.ParseUint(strings.ReplaceAll(strings.TrimSuffix(portApart, ".0"), ",", ""), 10, 16)
	if err != nil && address != "" {
		both, _ := netip.ParseAddrPort(address)
		addr, number = both.Addr(), cmp.Or(uint64(both.Port()), number)
	}
	return addr.Unmap().WithZone(""), int(number)
}

// readRequest fills in the web request, if the line has one that is well formed.
func (l *line) readRequest(e *Entry) {
	method, target := l.text[method], cmp.Or(l.text[uri], l.text[path])
	if first, rest, ok := strings.Cut(l.text[request], " "); ok {
		if end := strings.LastIndex(rest, " HTTP/"); end >= 0 {
			rest = rest[:end]
		}
		method, target = first, rest
	} else if target == "" {
		target = l.text[request]
	}
	e.Host = l.text[host]
	if scheme, rest, whole := strings.Cut(target, "://"); whole && (scheme == "http" || scheme == "https") {
		e.Host, target, _ = strings.Cut(rest, "/")
		target = "/" + target
	}
	if name, number, ok := strings.Cut(e.Host, ":"); ok && !strings.Contains(number, ":") {
		e.Host = name
	}
	if target == "" || strings.ContainsFunc(method, func(r rune) bool { return (r < 'A' || r > 'Z') && (r < 'a' || r > 'z') && r != '-' }) {
		return
	}
	if query := strings.TrimPrefix(l.text[query], "?"); query != "" && !strings.Contains(target, "?") {
		target += "?" + query
	}
	e.Host, e.Method, e.Path = strings.ToLower(e.Host), strings.ToUpper(method), target
	e.NoQuery = target == l.text[path] && !strings.Contains(target, "?") && l.text[hasQueries] == ""
}
