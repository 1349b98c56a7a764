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
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"engage/scope"
)

// Config connects a proxy to its network.
type Config struct {
	// Dial resolves a name, judges its addresses and connects to one. If the
	// scope refuses them all, the error is a Refusal.
	Dial func(ctx context.Context, name string, port uint16, toolSource bool) (net.Conn, error)
	// Report takes the record of each request, before the guest has its answer.
	Report func(Request)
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
	Conceal, Redact Redactor
	// Record, unless nil, takes each exchange with a target: see ReadRecording.
	Record func(exchange []byte) error
	// Replay, unless nil, answers every request, and nothing is sent.
	Replay *Recording
}

// A Redactor hides secrets in text, whose length stays as it is.
type Redactor interface {
	Text(string) string
	Reader(io.Reader) io.Reader
}

// A Request is the record of one request, or of a connection that was refused before any.
type Request struct {
	Time   time.Time `json:"time"`
	Name   string    `json:"name"`
	Port   uint16    `json:"port"`
	TLS    bool      `json:"tls"`
	Method string    `json:"method,omitempty"`
	// Path has the query too. Abridged says that it, or Method, was redacted or cut.
	Path     string `json:"path,omitempty"`
	Abridged bool   `json:"abridged,omitempty"`
	// Address is where it was sent, if it was.
	Address    netip.Addr `json:"address,omitzero"`
	Status     int        `json:"status,omitempty"`
	ToolSource bool       `json:"tool_source,omitempty"`
	Replayed   bool       `json:"replayed,omitempty"`
	// Secrets are the keys of those that were put in.
	Secrets []string `json:"secrets,omitempty"`

	// Verdict is allowed, blocked or throttled. Code is a scope.Code, or one of
	// the proxy's own: see docs/proxy.md.
	Verdict  string `json:"verdict"`
	Code     string `json:"code"`
	Reason   string `json:"reason"`
	Line     int    `json:"line,omitempty"`
	Revision int    `json:"revision"`
}

// The verdicts.
const (
	Allowed   = "allowed"
	Blocked   = "blocked"
	Throttled = "throttled"
)

// Limits on one guest.
const (
	maxConnections = 256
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
	leaves leaves
	server *http.Server
	// ready hands the server the connections whose handshake is over.
	ready     handover
	transport *http.Transport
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
	p.transport = &http.Transport{
		DialContext: p.dial, TLSClientConfig: &tls.Config{RootCAs: t.Roots}, TLSHandshakeTimeout: time.Minute,
		DisableCompression: true, MaxIdleConns: 64, MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second,
		MaxResponseHeaderBytes: 1 << 20,
	}
	p.server = &http.Server{
		Handler: http.HandlerFunc(p.handle), DisableGeneralOptionsHandler: true,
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
		if d := t.Scope.DecideProxy(u.dest); !d.Allowed || u.toolSource != (d.Code == scope.CodeToolSource) {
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

func (p *Proxy) report(t *Terms, r Request) {
	// Redacted first, since half of a value would not be recognised.
	bound := func(text string, most int) string {
		text = t.Redact.Text(text)
		return text[:min(len(text), most)]
	}
	whole := r
	if r.Verdict != Allowed { // a name that was allowed is judged again, so it must stay whole
		r.Name = bound(r.Name, 255)
	}
	r.Method, r.Path, r.Reason = bound(r.Method, 32), bound(r.Path, 512), bound(r.Reason, 400)
	r.Revision, r.Abridged = t.Revision, r.Method != whole.Method || r.Path != whole.Path
	p.config.Report(r)
}
