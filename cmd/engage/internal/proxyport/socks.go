package proxyport

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"engage/engagement"
	"engage/internal/forward"
)

// From RFC 1928, and RFC 1929 for the password.
const (
	version      = 5
	openly       = 0
	byPassword   = 2
	noMethod     = 0xff
	connect      = 1
	ipv4         = 1
	name         = 3
	ipv6         = 4
	succeeded    = 0
	notAllowed   = 2
	unreachable  = 4
	notSupported = 7
)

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

// greet reports whether the client may go on.
func (p Proxy) greet(x *exchange) bool {
	x.read(1)
	switch methods := x.counted(); {
	case p.Password == "" && slices.Contains(methods, openly):
		x.write(version, openly)
		return true
	case !slices.Contains(methods, byPassword):
		x.write(version, noMethod)
		return false
	}
	x.write(version, byPassword)
	x.read(1)
	if !p.admits(string(x.counted()), string(x.counted())) {
		x.write(1, 1)
		return false
	}
	x.write(1, succeeded)
	return true
}

// serveSOCKS serves the part of SOCKS5 that a browser needs: CONNECT.
func (p Proxy) serveSOCKS(ctx context.Context, conn net.Conn) {
	x := &exchange{conn: conn}
	if !p.greet(x) {
		return
	}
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
		return
	}
	far, err := p.Dial(ctx, net.JoinHostPort(host, strconv.Itoa(int(port))))
	if engagement.CodeOf(err) == engagement.CodeForbidden {
		x.reply(notAllowed)
		return
	} else if err != nil {
		x.reply(unreachable)
		return
	}
	defer far.Close()
	if x.reply(succeeded); errors.Join(x.err, conn.SetReadDeadline(time.Time{})) == nil {
		forward.Join(conn, far)
	}
}
