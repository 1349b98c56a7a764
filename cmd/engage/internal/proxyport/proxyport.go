// Package proxyport serves a browser as its proxy, in SOCKS5 and in HTTP on one port.
//
// It resolves no name and opens no socket itself, so nothing that a client
// asks for can leave from this machine.
package proxyport

import (
	"bufio"
	"context"
	"crypto/subtle"
	"io"
	"net"
	"time"

	"engage/internal/forward"
)

// A Proxy joins its clients to what Dial returns.
type Proxy struct {
	// Without a Password anybody is let in.
	User, Password string
	// Dial is given HOST:PORT, where the host may be a name.
	Dial func(ctx context.Context, address string) (io.ReadWriteCloser, error)
}

// patience is how long a client may take to say what it wants.
const patience = time.Minute

// Serve takes connections until ctx ends, and then closes them all.
func (p Proxy) Serve(ctx context.Context, l net.Listener) error {
	web := p.startHTTP(ctx, l.Addr())
	return forward.Serve(ctx, l, func(conn net.Conn) {
		c := &peeked{Conn: conn, in: bufio.NewReader(conn), closed: make(chan struct{}, 1)}
		_ = c.SetReadDeadline(time.Now().Add(patience)) // the read meets the same error
		switch first, err := c.in.Peek(1); {
		case err != nil:
		case first[0] == version:
			p.serveSOCKS(ctx, c)
		default:
			web.serve(c)
		}
	})
}

func (p Proxy) admits(user, password string) bool {
	return p.Password == "" || subtle.ConstantTimeCompare([]byte(user), []byte(p.User))&subtle.ConstantTimeCompare([]byte(password), []byte(p.Password)) == 1
}

// A peeked is a connection whose first byte has been looked at.
type peeked struct {
	net.Conn
	in     *bufio.Reader
	closed chan struct{}
}

func (c *peeked) Read(b []byte) (int, error) { return c.in.Read(b) }

func (c *peeked) Close() error {
	select {
	case c.closed <- struct{}{}:
	default:
	}
	return c.Conn.Close()
}
