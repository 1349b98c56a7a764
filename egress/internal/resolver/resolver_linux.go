// Package resolver serves DNS to a guest and asks an uplink's servers. What may
// be asked, and what an answer opens, is for its caller to say.
package resolver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/netutil"

	"engage/egress/internal/netns"
	"engage/egress/internal/ruleset"
)

const (
	maxConnections = 64
	udpSize        = 1232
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

// hostName is every guest's.
const hostName = "engage"

// AboutItself answers a question that a guest asks about itself, as sudo, nmap
// and many libraries do unprompted. That is no attempt to leave. For any other it returns nil.
func AboutItself(query *dns.Msg) *dns.Msg {
	if len(query.Question) != 1 || query.Response {
		return nil
	}
	q, reply := query.Question[0], new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	if name := normal(q.Name); name == hostName || name == "localhost" {
		if q.Qtype == dns.TypeA {
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.IPv4(127, 0, 0, 1)}}
		}
		return reply
	}
	for _, own := range append(ruleset.Guest[:], ruleset.Gateway[:]...) {
		if reverse, _ := dns.ReverseAddr(own.String()); reverse == dns.CanonicalName(q.Name) {
			reply.Rcode = dns.RcodeNameError
			return reply
		}
	}
	return nil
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
