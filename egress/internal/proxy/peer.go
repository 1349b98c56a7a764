package proxy

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"engage/egress/internal/exchange"
	"engage/scope"
)

// A peer is one of the guest's connections.
type peer struct {
	net.Conn
	in *bufio.Reader
	// port is where the guest aimed it, and name the server that its handshake named.
	port uint16
	name string
	tls  bool
	// spoke says that it has sent something, and asked that this was a request.
	spoke, asked atomic.Bool
}

type peerKey struct{}

func (c *peer) Read(b []byte) (int, error) { return c.in.Read(b) }

// A session is what the HTTP server sees of a peer.
type session struct {
	net.Conn
	peer *peer
	done func()
}

func (s *session) Read(b []byte) (int, error) {
	n, err := s.Conn.Read(b)
	// HTTP/2 begins with a greeting, and a browser opens connections that it never uses.
	if n > 0 && !s.peer.spoke.Swap(true) && bytes.HasPrefix(b[:n], []byte("PRI * HTTP/2")) {
		s.peer.asked.Store(true)
	}
	return n, err
}

func (s *session) Close() error {
	s.done()
	return s.Conn.Close()
}

// Serve takes over a connection that the guest made to this port.
func (p *Proxy) Serve(conn net.Conn, port uint16) {
	c := &peer{Conn: conn, in: bufio.NewReader(conn), port: port}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.ctx.Err() != nil:
		reset(conn)
	case len(p.peers) >= maxConnections:
		p.refusePeer(c, exchange.Throttled, "busy", "the guest had too many connections to the proxy open")
		reset(conn)
	default:
		p.peers[c] = true
		p.guests.Add(1)
		go p.greet(c)
	}
}

// greet makes the TLS handshake, if the guest begins one.
func (p *Proxy) greet(c *peer) {
	s := &session{Conn: c, peer: c, done: sync.OnceFunc(func() {
		if c.spoke.Load() && !c.asked.Load() {
			p.refusePeer(c, exchange.Blocked, "protocol", "the proxy carries only HTTP, plain or in TLS")
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.peers, c)
		p.guests.Done()
	})}
	_ = c.SetDeadline(time.Now().Add(patience)) // the read meets the same error
	first, err := c.in.Peek(1)
	if err == nil && exchange.BeginsTLS(first) {
		s.Conn, err = p.handshake(c)
	}
	if err != nil || c.SetDeadline(time.Time{}) != nil {
		s.Close()
		return
	}
	select {
	case p.ready.conns <- s:
	case <-p.ctx.Done():
		s.Close()
	}
}

// handshake succeeds for a name that is out of scope too, so that the refusal
// of its request can be read.
func (p *Proxy) handshake(c *peer) (net.Conn, error) {
	c.tls = true
	conn := tls.Server(c, &tls.Config{
		NextProtos: []string{"h2", "http/1.1", "http/1.0"}, SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			name, ok := scope.NormalName(hello.ServerName)
			if !ok {
				return nil, errors.New("it names no server")
			}
			c.name = name
			return p.leaves.Issue(p.terms.Load().Authority, name)
		},
	})
	err := conn.Handshake()
	switch {
	case err == nil || p.ctx.Err() != nil:
	case c.name == "":
		p.refusePeer(c, exchange.Blocked, "tls", "the TLS handshake with the proxy failed: "+err.Error())
	default:
		p.refusePeer(c, exchange.Blocked, "tls", "the TLS handshake with the proxy failed; the program must trust the guest's own certificates, in /etc/ssl/certs")
	}
	return conn, err
}

func (p *Proxy) refusePeer(c *peer, verdict, code, reason string) {
	p.report(p.terms.Load(), exchange.Request{Time: time.Now(), Name: c.name, Port: c.port, TLS: c.tls, Verdict: verdict, Code: code, Reason: reason})
}

// A handover is a listener whose connections come from a channel.
type handover struct {
	conns chan net.Conn
	done  <-chan struct{}
}

func (h handover) Accept() (net.Conn, error) {
	select {
	case c := <-h.conns:
		return c, nil
	case <-h.done:
		return nil, net.ErrClosed
	}
}

func (handover) Close() error   { return nil }
func (handover) Addr() net.Addr { return &net.TCPAddr{} }
