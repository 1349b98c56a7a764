// Package proxy serves a guest's HTTP requests for the names that a scope puts
// behind it. It is handed connections and a way to dial, and opens no socket itself.
//
// It always ends the guest's TLS. Passing a connection through by its server
// name would let the guest name one site in the handshake and another, on the
// same address, in the Host header.
//
// A request is read whole by net/http and written anew, so what was judged is
// what is sent, and no second request can hide inside the first.
package proxy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"engage/egress/internal/exchange"
	"engage/egress/internal/leaf"
	"engage/scope"
)

// Config connects a proxy to its network.
type Config struct {
	// Dial resolves a name, judges its addresses and connects to one. If the
	// scope refuses them all, the error is a Refusal. Aside says that it is no target.
	Dial func(ctx context.Context, name string, port uint16, aside bool) (net.Conn, error)
	// Report takes the record of each request, before the guest has all of its answer.
	Report func(exchange.Request)
}

// Terms are what a proxy enforces.
type Terms struct {
	Revision int
	Scope    *scope.Scope
	// Meters are shared by the engagement's proxies on this worker.
	Meters *Meters
	Settings
}

// Settings are the terms that do not come from the scope.
type Settings struct {
	// Authority signs what the guest is shown. Its Leaf must be set.
	Authority *tls.Certificate
	// Roots vouch for the real servers: the system's, if nil. Those of the first revision stay.
	Roots *x509.CertPool
	// Share is this worker's part of each requests_per_second, above 0 and at most 1.
	Share float64
	// Brokered, unless nil, is asked at each request, so that a secret can be withdrawn at once.
	Brokered func() []Secret
	// Conceal hides brokered values from the guest, and Redact all values from the record.
	Conceal, Redact exchange.Redactor
	// Record, unless nil, takes each exchange with a target: see ReadRecording.
	Record func(exchange []byte) error
	// Replay, unless nil, answers every request, and nothing is sent.
	Replay *Recording
}

// Limits on one guest.
const (
	maxConnections = 256
	maxFlights     = 1024
	maxHeaderBytes = 64 << 10
	// maxBuffered is for all the bodies that are in memory at once.
	maxBuffered = 64 << 20
	// patience is for a handshake or a header. A guest whose CPU is emulated and
	// busy can take over a minute to read its certificates, after it has connected.
	patience = 5 * time.Minute
)

// A Proxy serves one guest.
type Proxy struct {
	config Config
	terms  atomic.Pointer[Terms]
	leaves leaf.Cache
	server *http.Server
	// ready hands the server the connections whose handshake is over.
	ready handover
	// A server is spoken to as the guest spoke, where it can be.
	http1, http2, plainHTTP2 *http.Transport
	// dialling counts the dials under way, and buffered the bytes of bodies in memory.
	dialling, buffered atomic.Int64
	ctx                context.Context
	cancel             context.CancelFunc
	guests             sync.WaitGroup // added to under mu, while ctx lasts

	mu       sync.Mutex
	peers    map[*peer]bool
	upstream map[*upstream]bool
	flights  map[*flight]bool
	played   map[string]int // how often each recorded request has been answered
}

// New starts a proxy.
func New(c Config, t Terms) *Proxy {
	p := &Proxy{config: c, peers: map[*peer]bool{}, upstream: map[*upstream]bool{}, flights: map[*flight]bool{}, played: map[string]int{}}
	p.terms.Store(&t)
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.ready = handover{make(chan net.Conn), p.ctx.Done()}
	transport := func(allow ...func(*http.Protocols, bool)) *http.Transport {
		return &http.Transport{
			DialContext: p.dial, TLSClientConfig: &tls.Config{RootCAs: t.Roots}, TLSHandshakeTimeout: time.Minute, Protocols: protocols(allow...),
			DisableCompression: true, MaxIdleConns: 64, MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second,
			MaxResponseHeaderBytes: 1 << 20,
		}
	}
	one, two, plainTwo := (*http.Protocols).SetHTTP1, (*http.Protocols).SetHTTP2, (*http.Protocols).SetUnencryptedHTTP2
	p.http1, p.http2, p.plainHTTP2 = transport(one), transport(one, two), transport(plainTwo)
	p.server = &http.Server{
		Handler: http.HandlerFunc(p.handle), DisableGeneralOptionsHandler: true,
		// It is handed what is inside TLS, so to it all HTTP/2 is unencrypted.
		Protocols: protocols(one, plainTwo), HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 100, MaxReceiveBufferPerConnection: 256 << 10, MaxReadFrameSize: 16 << 10},
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: patience, IdleTimeout: 5 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return p.ctx },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, peerKey{}, c.(*session).peer)
		},
		ErrorLog: log.New(io.Discard, "", 0), // it would quote the guest
	}
	go func() { _ = p.server.Serve(p.ready) }() // until Close
	return p
}

func protocols(allow ...func(*http.Protocols, bool)) *http.Protocols {
	all := new(http.Protocols)
	for _, set := range allow {
		set(all, true)
	}
	return all
}

// Set puts new terms in force, for requests that are under way too.
func (p *Proxy) Set(t Terms) {
	p.terms.Store(&t)
	p.mu.Lock()
	defer p.mu.Unlock()
	for f := range p.flights {
		if !t.Scope.DecideRequest(f.request).Allowed {
			f.cancel()
		}
	}
	for u := range p.upstream {
		if d := t.Scope.DecideProxy(u.dest); !d.Allowed || u.kind != d.Code {
			reset(u.Conn)
		}
	}
}

// Close ends every connection. When it returns, each request has been reported,
// and no socket is left that could send later.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.cancel()
	for u := range p.upstream {
		reset(u.Conn)
	}
	for c := range p.peers {
		reset(c.Conn)
	}
	p.mu.Unlock()
	p.guests.Wait()
}

// reset closes a connection without leaving the kernel anything to send again.
func reset(c net.Conn) {
	if tcp, ok := c.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if it is closed already
	}
	c.Close()
}

func (p *Proxy) report(t *Terms, r exchange.Request) {
	r.Revision = t.Revision
	p.config.Report(r.Redacted(t.Redact))
}
