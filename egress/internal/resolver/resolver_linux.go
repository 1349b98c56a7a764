// Package resolver serves DNS to a guest and asks an uplink's servers. What may
// be asked, and what an answer opens, is for its caller to say.
package resolver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/netutil"
	"golang.org/x/sys/unix"

	"engage/egress/internal/netns"
	"engage/egress/internal/ruleset"
)

const (
	maxConnections = 64
	udpSize        = 1232
	patience       = 1500 * time.Millisecond // for one server, once
)

// A Server answers on port 53 of the gateway's addresses.
type Server struct {
	servers []*dns.Server
	cancel  context.CancelFunc
}

// Serve starts a Server. The answer function is given every query, however
// malformed: then it has no question.
func Serve(ns *netns.Namespace, answer func(context.Context, *dns.Msg) *dns.Msg) (*Server, error) {
	var (
		udp net.PacketConn
		tcp net.Listener
	)
	// The rules let only queries to the gateway reach these.
	err := ns.Do(func() (err error) {
		if udp, err = net.ListenPacket("udp", "[::]:53"); err != nil {
			return err
		}
		if tcp, err = net.Listen("tcp", "[::]:53"); err != nil {
			udp.Close()
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("start the resolver: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{cancel: cancel}
	for _, server := range []*dns.Server{{PacketConn: udp, UDPSize: udpSize}, {Listener: netutil.LimitListener(tcp, maxConnections)}} {
		server.Handler = dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			reply := answer(ctx, query)
			if server.Listener == nil {
				reply.Truncate(room(query))
			}
			_ = w.WriteMsg(reply) // the guest may be gone
		})
		server.MsgAcceptFunc = func(dns.Header) dns.MsgAcceptAction { return dns.MsgAccept }
		server.MsgInvalidFunc = func([]byte, error) { answer(ctx, new(dns.Msg)) }
		started := make(chan error, 2)
		server.NotifyStartedFunc = func() { started <- nil }
		go func() { started <- server.ActivateAndServe() }()
		if err := <-started; err != nil {
			s.Close()
			return nil, errors.Join(fmt.Errorf("start the resolver: %w", err), udp.Close(), tcp.Close())
		}
		s.servers = append(s.servers, server)
	}
	return s, nil
}

func room(query *dns.Msg) int {
	if opt := query.IsEdns0(); opt != nil {
		return min(int(opt.UDPSize()), udpSize)
	}
	return dns.MinMsgSize
}

// Close stops the server. A guest that reads no answers cannot make it wait long.
func (s *Server) Close() {
	s.cancel()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for _, server := range s.servers {
		_ = server.ShutdownContext(ctx) // its sockets are closed either way
	}
}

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
	file, err := open(ns, kind, to)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileConn(file)
}

// open opens one of the guard's own sockets. It does not wait for a connection.
func open(ns *netns.Namespace, kind int, to netip.AddrPort) (*os.File, error) {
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
	if err == nil {
		err = unix.Connect(fd, addr)
	}
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "guard"), nil
}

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
