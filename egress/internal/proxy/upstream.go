package proxy

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strconv"

	"engage/scope"
)

// An upstream is one of the proxy's own connections.
type upstream struct {
	net.Conn
	p    *Proxy
	dest scope.Dest
	// kind is CodeTarget, CodeToolSource or CodeService.
	kind scope.Code
}

func (p *Proxy) dial(ctx context.Context, _, address string) (net.Conn, error) {
	name, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err := errors.Join(err, portErr); err != nil {
		return nil, err
	}
	// A dial outlasts a request that the guest gives up, so they could pile up.
	defer p.dialling.Add(-1)
	if p.dialling.Add(1) > maxConnections {
		return nil, busy("connections under way")
	}
	u := &upstream{p: p, dest: scope.Dest{Name: name, Proto: scope.TCP, Port: uint16(port)}}
	u.kind = p.terms.Load().Scope.DecideProxy(u.dest).Code
	// The transport lets a dial outlive its request, but it must not outlive the proxy.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	if u.Conn, err = p.config.Dial(ctx, name, u.dest.Port, u.kind.Aside()); err != nil {
		return nil, err
	}
	if far, err := netip.ParseAddrPort(u.RemoteAddr().String()); err == nil {
		u.dest.Addr = far.Addr().Unmap()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		reset(u.Conn)
		return nil, net.ErrClosed
	}
	p.upstream[u] = true
	return u, nil
}

func (u *upstream) Close() error {
	u.p.mu.Lock()
	defer u.p.mu.Unlock()
	delete(u.p.upstream, u)
	return u.Conn.Close()
}

func (u *upstream) Read(b []byte) (int, error) {
	n, err := u.Conn.Read(b)
	if spent := u.take(n); spent != nil {
		return 0, spent
	}
	return n, err
}

func (u *upstream) Write(b []byte) (int, error) {
	if err := u.take(len(b)); err != nil {
		return 0, err
	}
	return u.Conn.Write(b)
}

func (u *upstream) take(bytes int) error {
	if bytes == 0 {
		return nil
	}
	return u.p.terms.Load().spend(u.kind, bytes)
}
