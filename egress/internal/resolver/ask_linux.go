package resolver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"

	"engage/egress/internal/netns"
	"engage/egress/internal/ruleset"
)

const patience = 1500 * time.Millisecond // for one server, once

// ErrAbsent means that nothing listens at a server's address.
var ErrAbsent = errors.New("is not running")

// Ask puts a question to each server in turn. The message is made here, so
// nothing of a guest's query leaves but the name and the type.
func Ask(ctx context.Context, ns *netns.Namespace, servers []netip.AddrPort, name string, kind uint16) (*dns.Msg, error) {
	err := errors.New("the uplink has no resolvers")
	for attempt := 0; attempt < 2*len(servers) && ctx.Err() == nil; attempt++ {
		server := servers[attempt%len(servers)]
		query := new(dns.Msg).SetQuestion(dns.CanonicalName(name), kind).SetEdns0(udpSize, false)
		var reply *dns.Msg
		if reply, err = exchange(ctx, ns, unix.SOCK_DGRAM, server, query); reply != nil && reply.Truncated {
			reply, err = exchange(ctx, ns, unix.SOCK_STREAM, server, query)
		}
		switch {
		case errors.Is(err, unix.ECONNREFUSED):
			err = fmt.Errorf("resolver %s %w", server, ErrAbsent)
		case err != nil:
			err = fmt.Errorf("resolver %s did not answer", server)
		case len(reply.Question) != 1 || dns.CanonicalName(reply.Question[0].Name) != query.Question[0].Name:
			err = fmt.Errorf("resolver %s did not answer the question", server)
		case reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError:
			err = fmt.Errorf("resolver %s answered %s", server, dns.RcodeToString[reply.Rcode])
		default:
			return reply, nil
		}
	}
	if ctx.Err() != nil {
		return nil, errors.New("no resolver answered in time")
	}
	return nil, err
}

func exchange(ctx context.Context, ns *netns.Namespace, kind int, server netip.AddrPort, query *dns.Msg) (*dns.Msg, error) {
	conn, err := dial(ns, kind, server)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	reply, _, err := (&dns.Client{Timeout: patience}).ExchangeWithConnContext(ctx, query, &dns.Conn{Conn: conn})
	return reply, err
}

func dial(ns *netns.Namespace, kind int, to netip.AddrPort) (net.Conn, error) {
	file, err := Open(ns, kind, to, nil)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileConn(file)
}

// Open opens one of the guard's own sockets, which prepare may adjust. It does not wait for a connection.
func Open(ns *netns.Namespace, kind int, to netip.AddrPort, prepare func(fd int) error) (*os.File, error) {
	family, addr := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())})
	if to.Addr().Is4() {
		family, addr = unix.AF_INET, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	}
	var fd int
	if err := ns.Do(func() (err error) {
		fd, err = unix.Socket(family, kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		return err
	}); err != nil {
		return nil, err
	}
	err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_MARK, ruleset.OwnMark)
	if err == nil && prepare != nil {
		err = prepare(fd)
	}
	if err == nil {
		err = unix.Connect(fd, addr)
	}
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "guard"), nil
}

// Chain returns a name, and then each name that the records make it an alias of, in turn.
func Chain(name string, records []dns.RR) []string {
	aliases := map[string]string{}
	for _, rr := range records {
		if alias, ok := rr.(*dns.CNAME); ok {
			aliases[normal(alias.Hdr.Name)] = normal(alias.Target)
		}
	}
	chain := []string{name}
	for next, ok := aliases[name]; ok; next, ok = aliases[name] {
		delete(aliases, name) // they may form a loop
		chain, name = append(chain, next), next
	}
	return chain
}

func normal(name string) string { return strings.TrimSuffix(dns.CanonicalName(name), ".") }

// Addresses returns all the addresses among the records.
func Addresses(records []dns.RR) (addrs []netip.Addr) {
	for _, rr := range records {
		if addr, ok := Address(rr); ok {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// Address returns the address in an A or AAAA record.
func Address(rr dns.RR) (netip.Addr, bool) {
	var ip net.IP
	switch rr := rr.(type) {
	case *dns.A:
		ip = rr.A
	case *dns.AAAA:
		ip = rr.AAAA
	}
	addr, ok := netip.AddrFromSlice(ip)
	return addr.Unmap(), ok
}
