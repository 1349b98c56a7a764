package scope

import (
	"cmp"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on watch. Each service is probed before the first command starts.
const (
	maxWatchPorts = 8   // in one entry
	maxWatches    = 256 // pairs of host and port, in a file
)

// A Watch is a TCP port of an address or of a name, whose health is watched.
type Watch struct {
	// One of Name and Addr is set.
	Name string
	Addr netip.Addr
	Port uint16
}

func (w Watch) String() string {
	return net.JoinHostPort(cmp.Or(w.Name, w.Addr.String()), strconv.Itoa(int(w.Port)))
}

// watch reads an entry's watch. The entry has its ports by now.
func (p *parser) watch(e *Entry, n *yaml.Node) {
	if n.Kind == yaml.ScalarNode && slices.Contains([]string{"false", "no", "off"}, strings.ToLower(trim(n.Value))) {
		e.Unwatched = true
		return
	}
	e.Watch = p.ports(n, "watch", TCP)
	if len(e.Watch) == 0 {
		return
	}
	services := big.NewInt(int64(e.Watch.Count()))
	if !e.IsName() {
		services.Mul(services, countAddrs(e.First, e.Last))
	}
	switch {
	case e.IsWildcard():
		p.refuse(n, e.Host+" cannot be watched: a wildcard's hosts cannot be listed", "give each name that is to be watched an entry of its own")
	case e.Watch[len(e.Watch)-1].Proto != TCP:
		p.refuse(n, "watch has "+e.Watch.String()+", and only TCP ports can be watched", "list TCP ports, as in watch: [443]")
	case e.Watch.Count() > maxWatchPorts:
		p.refuse(n, fmt.Sprintf("watch has %d ports, and the limit is %d", e.Watch.Count(), maxWatchPorts), "list the ports of the services that matter most")
	case len(e.Watch.Minus(e.Ports)) > 0:
		p.refuse(n, "watch has "+e.Watch.Minus(e.Ports).String()+", which is not among the ports of "+e.String(), "add it to ports: a probe keeps to the scope too")
	case services.Cmp(big.NewInt(int64(maxWatches-len(p.scope.watches)))) > 0:
		p.refuse(n, fmt.Sprintf("the scope watches more than %d services", maxWatches), "watch single hosts; the services that the plan finds are watched anyway")
	default:
		p.scope.watches = append(p.scope.watches, e.watches()...)
	}
}

func (e *Entry) watches() (all []Watch) {
	for _, r := range e.Watch {
		for port := int(r.From); port <= int(r.To); port++ {
			if e.IsName() {
				all = append(all, Watch{Name: e.Host, Port: uint16(port)})
			}
			for addr := e.First; addr.IsValid() && !e.Last.Less(addr); addr = addr.Next() {
				all = append(all, Watch{Addr: addr, Port: uint16(port)})
			}
		}
	}
	return all
}

// Watches returns the services that the file's targets list under watch. It must not be changed.
func (s *Scope) Watches() []Watch { return s.watches }

// Unwatched reports whether a target with watch: false holds the address or the name.
func (s *Scope) Unwatched(addr netip.Addr, name string) bool {
	return s.file.unwatched.at(addr) != nil || slices.ContainsFunc(s.match(name).targets, func(e *Entry) bool { return e.Unwatched })
}

func (e *Entry) watchTerms() string {
	if e.Unwatched {
		return "not watched"
	}
	if len(e.Watch) > 0 {
		return "watched on " + e.Watch.String()
	}
	return ""
}

// watches reports each host whose watch has changed. To watch less is to widen.
func (d *differ) watches() {
	terms := func(s *Scope) map[string]Entry {
		byHost := map[string]Entry{}
		for _, e := range s.Targets {
			if e.watchTerms() != "" {
				old := byHost[e.Host]
				byHost[e.Host] = Entry{Watch: old.Watch.Plus(e.Watch), Unwatched: old.Unwatched || e.Unwatched}
			}
		}
		return byHost
	}
	const byDefault = "watched where the plan finds services"
	before, after := terms(d.before), terms(d.after)
	if len(before)+len(after) == 0 {
		return
	}
	for _, e := range d.after.Targets {
		was, is := before[e.Host], after[e.Host]
		widens := len(was.Watch.Minus(is.Watch)) > 0 || is.Unwatched && !was.Unwatched
		wasTarget := func(w Watch) bool {
			return d.before.Decide(Dest{Name: w.Name, Addr: w.Addr, Proto: TCP, Port: w.Port}).Allowed
		}
		if own := e.watches(); was.watchTerms() == "" && is.watchTerms() != "" && len(own) > 0 && !slices.ContainsFunc(own, wasTarget) {
			d.add(Neutral, e.Host, "not watched", is.watchTerms())
		} else {
			d.add(effectOf(widens, true), e.Host, cmp.Or(was.watchTerms(), byDefault), cmp.Or(is.watchTerms(), byDefault))
		}
		delete(before, e.Host)
		delete(after, e.Host)
	}
	// The host may still be a target, by a wider entry.
	for _, e := range d.before.Targets {
		stillTarget := func(w Watch) bool {
			return !slices.Contains(d.after.watches, w) && d.after.Decide(Dest{Name: w.Name, Addr: w.Addr, Proto: TCP, Port: w.Port}).Allowed
		}
		if was, left := before[e.Host]; left && slices.ContainsFunc(e.watches(), stillTarget) {
			d.add(Widens, e.Host, was.watchTerms(), byDefault)
			delete(before, e.Host)
		}
	}
}

// ShutHosts returns s with addresses shut whose watched services have failed.
func (s *Scope) ShutHosts(addrs ...netip.Addr) *Scope {
	if len(addrs) == 0 {
		return s
	}
	rows := make([]row, len(addrs))
	for i, addr := range addrs {
		rows[i] = row{addr.Unmap(), addr.Unmap(), allPorts.spans(shutHostRule)}
	}
	return s.derive(func(d *Scope) { d.shutHosts = stack(rows, nil).over(s.shutHosts, nil) })
}
