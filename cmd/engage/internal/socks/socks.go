// Package socks serves the part of SOCKS5 that a browser needs: CONNECT (RFC
// 1928), behind a user name and a password (RFC 1929).
//
// It resolves no name and opens no socket itself, so nothing that a client
// asks for can leave from this machine.
package socks

import (
	"context"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"
)

// A Proxy joins its clients to what Dial returns.
type Proxy struct {
	User, Password string
	// Dial is given HOST:PORT, where the host may be a name.
	Dial func(ctx context.Context, address string) (io.ReadWriteCloser, error)
}

const (
	version      = 5
	byPassword   = 2
	noMethod     = 0xff
	connect      = 1
	ipv4         = 1
	name         = 3
	ipv6         = 4
	succeeded    = 0
	unreachable  = 4
	notSupported = 7
)

// Serve takes connections until ctx ends, and then closes them all.
func (p Proxy) Serve(ctx context.Context, l net.Listener) error {
	defer context.AfterFunc(ctx, func() { l.Close() })()
	for {
		conn, err := l.Accept()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			_ = p.serve(ctx, conn) // the client has been told, as far as the protocol allows
		}()
	}
}

// An exchange reads and writes until its first error, and then does nothing.
type exchange struct {
	conn net.Conn
	err  error
}

func (x *exchange) read(n int) []byte {
	data := make([]byte, n)
	if x.err == nil {
		_, x.err = io.ReadFull(x.conn, data)
	}
	return data
}

// counted reads a length in one byte, and that many bytes.
func (x *exchange) counted() []byte { return x.read(int(x.read(1)[0])) }

func (x *exchange) write(data ...byte) {
	if x.err == nil {
		_, x.err = x.conn.Write(data)
	}
}

func (x *exchange) reply(status byte) { x.write(version, status, 0, ipv4, 0, 0, 0, 0, 0, 0) }

func (p Proxy) serve(ctx context.Context, conn net.Conn) error {
	x := &exchange{conn, conn.SetReadDeadline(time.Now().Add(10 * time.Second))}
	if x.read(1)[0] != version || !slices.Contains(x.counted(), byPassword) {
		x.write(version, noMethod)
		return errors.ErrUnsupported
	}
	x.write(version, byPassword)
	x.read(1)
	if subtle.ConstantTimeCompare(x.counted(), []byte(p.User))&subtle.ConstantTimeCompare(x.counted(), []byte(p.Password)) == 0 {
		x.write(1, 1)
		return errors.New("wrong password")
	}
	x.write(1, succeeded)

	request, host := x.read(4), ""
	switch request[3] {
	case ipv4:
		host = netip.AddrFrom4([4]byte(x.read(4))).String()
	case ipv6:
		host = netip.AddrFrom16([16]byte(x.read(16))).String()
	case name:
		host = string(x.counted())
	}
	port := binary.BigEndian.Uint16(x.read(2))
	if request[1] != connect || host == "" || x.err != nil {
		x.reply(notSupported)
		return errors.ErrUnsupported
	}
	far, err := p.Dial(ctx, net.JoinHostPort(host, strconv.Itoa(int(port))))
	if err != nil {
		x.reply(unreachable)
		return err
	}
	defer far.Close()
	x.reply(succeeded)
	if err := errors.Join(x.err, conn.SetReadDeadline(time.Time{})); err != nil {
		return err
	}
	go func() {
		_, err := io.Copy(far, conn)
		if half, ok := far.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			far.Close()
		}
	}()
	_, err = io.Copy(conn, far)
	return err
}
