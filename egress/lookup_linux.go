package egress

import (
	"context"
	"errors"
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	"github.com/miekg/dns"

	"engage/egress/internal/netns"
	"engage/egress/internal/resolver"
)

// lookUpExcluded returns every address by which the uplink's host knows a name:
// from its hosts file, from its stub resolver and from the uplink's resolvers.
// They can differ, and a scan of a range would reach any of them.
func (n *Network) lookUpExcluded(ctx context.Context, view *ruleState, name string) (addrs []netip.Addr, err error) {
	u := view.uplink
	record := Query{Name: name, Exclusion: true, Ruling: view.ruling(Allowed, view.scope.Lookup(name))}
	files := []string{"/etc/hosts"}
	if u.Namespace != "" {
		files = append(files, filepath.Join("/etc/netns", filepath.Base(u.Namespace), "hosts")) // as ip netns exec has it
	}
	for _, file := range files {
		listed, err := resolver.Listed(file, name)
		if err != nil {
			return nil, err
		}
		if addrs = append(addrs, listed...); len(listed) > 0 {
			entry := record
			entry.Time, entry.Type, entry.Result, entry.Answers = time.Now(), "HOSTS", dns.RcodeToString[dns.RcodeSuccess], listed
			n.rec.query(entry)
		}
	}

	if len(u.Resolvers) > 0 {
		answer, err := n.askForAddresses(ctx, n.ns, u.Resolvers, record)
		if err != nil {
			return nil, err
		}
		addrs = append(addrs, resolver.Addresses(answer)...)
	}
	if stubs := resolver.Stubs(); u.Namespace == "" && len(stubs) > 0 {
		// Where an uplink names an interface, the rest of the host may well be offline.
		answer, err := n.askForAddresses(ctx, n.guard.host, stubs, record)
		if err != nil && u.Interface == "" && !errors.Is(err, resolver.ErrAbsent) {
			return nil, err
		}
		addrs = append(addrs, resolver.Addresses(answer)...)
	}

	// 0.0.0.0 and 127.0.0.1 are how a filter says that it will not tell.
	addrs = slices.DeleteFunc(addrs, func(a netip.Addr) bool { return a.IsUnspecified() || a.IsLoopback() })
	slices.SortFunc(addrs, netip.Addr.Compare)
	return slices.Compact(addrs), nil
}

// askForAddresses asks for the record's name in both families, and notes each question.
func (n *Network) askForAddresses(ctx context.Context, ns *netns.Namespace, servers []netip.AddrPort, record Query) (answer []dns.RR, err error) {
	for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
		record.Time, record.Type, record.Answers = time.Now(), dns.TypeToString[kind], nil
		reply, err := resolver.Ask(ctx, ns, servers, record.Name, kind)
		if err != nil {
			record.Result, record.Reason = dns.RcodeToString[dns.RcodeServerFailure], err.Error()
			n.rec.query(record)
			return answer, err
		}
		record.Result, record.Answers = dns.RcodeToString[reply.Rcode], resolver.Addresses(reply.Answer)
		n.rec.query(record)
		answer = append(answer, reply.Answer...)
	}
	return answer, nil
}
