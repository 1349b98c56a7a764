// Package relay carries a guest's TCP connections to the targets that it aimed
// them at, so that requests can be given the scope's header, and be read inside TLS.
// It is handed connections and a way to dial, and opens no socket itself.
//
// Unlike the proxy it judges nothing, and writes nothing anew: bytes pass as they
// come, whatever their protocol. A port looks as it would without it, since the guest's
// handshake is held back until the target has answered the relay's.
package relay

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"engage/egress/internal/exchange"
	"engage/egress/internal/leaf"
)

// Config connects a relay to its network.
type Config struct {
	// Dial connects to a target in place of the guest's own end, from.
	Dial func(ctx context.Context, from, to netip.AddrPort) (net.Conn, error)
	// Listener takes the requests.
	Listener *exchange.Listener
	// Authority signs what the guest is shown, and Roots vouch for the real servers.
	// Without an Authority, TLS passes unread.
	Authority *tls.Certificate
	Roots     *x509.CertPool
}

// A Knock is a guest's SYN, whose answer has been held back.
type Knock struct {
	From, To netip.AddrPort
	// Number is the same when the SYN is sent again.
	Number uint32
	// Accept and Refuse give the guest its answer.
	Accept, Refuse func()
}

const (
	// maxCalls bounds the attempts that are remembered, and maxCarried the connections.
	maxCalls, maxCarried = 1024, 2048
	// firstPatience is up before the kernel would send a second SYN. So a scan of
	// silent ports costs no more packets than the guest sent.
	firstPatience = 950 * time.Millisecond
	// memory is how long an attempt waits for the guest to knock again, or to come in.
	memory = 20 * time.Second
)

// A Relay serves one guest.
type Relay struct {
	config             Config
	trusted, untrusted leaf.Cache
	ctx                context.Context
	cancel             context.CancelFunc
	work               sync.WaitGroup // added to under mu, while ctx lasts

	mu sync.Mutex
	// calls are by the guest's end and the target's, and order has them by age.
	calls   map[[2]netip.AddrPort]*call
	order   []*call
	carried int
}

// A call is a connection until the guest has made it. It is under Relay.mu.
type call struct {
	knock          Knock // the latest
	ctx            context.Context
	end            context.CancelFunc
	dialling, more bool // more says that the guest has knocked again meanwhile
	far            net.Conn
}

// New starts a relay.
func New(c Config) *Relay {
	r := &Relay{config: c, calls: map[[2]netip.AddrPort]*call{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

// Knock tries the target, and then answers the guest as the target did: perhaps not at all.
func (r *Relay) Knock(k Knock) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.calls[[2]netip.AddrPort{k.From, k.To}]
	switch {
	case r.ctx.Err() != nil:
	case c == nil || c.knock.Number != k.Number:
		r.begin(k, c)
	case c.far != nil:
		k.Accept()
	case c.dialling:
		c.knock, c.more = k, true
	default:
		c.knock = k
		r.dial(c, memory)
	}
}

func (r *Relay) begin(k Knock, earlier *call) {
	if earlier != nil {
		r.forget(earlier)
	}
	if r.carried >= maxCarried {
		r.config.Listener.Report(exchange.Request{
			Time: time.Now(), Via: exchange.ByRelay, Name: k.To.Addr().String(), Port: k.To.Port(),
			Verdict: exchange.Throttled, Code: "busy", Reason: "the guest had too many connections open",
		})
		return
	}
	// Under a scan the oldest is the least likely to be waited for.
	if len(r.order) == maxCalls {
		r.forget(r.order[0])
		r.order = r.order[1:]
	}
	c := &call{knock: k}
	c.ctx, c.end = context.WithTimeout(r.ctx, memory)
	r.calls[[2]netip.AddrPort{k.From, k.To}], r.order = c, append(r.order, c)
	r.work.Add(1)
	context.AfterFunc(c.ctx, func() {
		defer r.work.Done()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.forget(c)
	})
	r.dial(c, firstPatience)
}

func (r *Relay) forget(c *call) {
	if key := [2]netip.AddrPort{c.knock.From, c.knock.To}; r.calls[key] == c {
		delete(r.calls, key)
	}
	if c.end(); c.far != nil {
		reset(c.far)
		c.far = nil
	}
}

func (r *Relay) dial(c *call, patience time.Duration) {
	k := c.knock
	c.dialling, c.more = true, false
	r.work.Go(func() {
		ctx, cancel := context.WithTimeout(c.ctx, patience)
		defer cancel()
		far, err := r.config.Dial(ctx, k.From, k.To)
		r.mu.Lock()
		defer r.mu.Unlock()
		c.dialling, c.far = false, far
		switch {
		case c.ctx.Err() != nil:
			r.forget(c)
		case err == nil:
			c.knock.Accept()
		case errors.Is(err, syscall.ECONNREFUSED):
			c.knock.Refuse()
			r.forget(c)
		case c.more:
			r.dial(c, memory)
		}
	})
}

// Serve takes over a connection that the guest has made.
func (r *Relay) Serve(near net.Conn, from, to netip.AddrPort) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.calls[[2]netip.AddrPort{from, to}]
	if c == nil || c.far == nil || r.ctx.Err() != nil {
		reset(near)
		return
	}
	far := c.far
	c.far = nil
	r.forget(c)
	r.carried++
	r.work.Go(func() {
		r.carry(near, far, to)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.carried--
	})
}

// Close ends every connection. When it returns, each request has been reported,
// and no socket is left that could send later.
func (r *Relay) Close() {
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.work.Wait()
}

// reset closes a connection without leaving the kernel anything to send again.
func reset(c net.Conn) {
	if tcp, ok := c.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if it is closed already
	}
	c.Close()
}
