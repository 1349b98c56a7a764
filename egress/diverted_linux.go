package egress

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

// acceptDiverted passes on each connection with where it was aimed before the rules diverted it, until the listener is closed.
func acceptDiverted(l net.Listener, serve func(*net.TCPConn, netip.AddrPort)) {
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors, most likely
		} else if to, err := aimedAt(conn.(*net.TCPConn)); err != nil {
			conn.Close()
		} else {
			serve(conn.(*net.TCPConn), to)
		}
	}
}

func aimedAt(conn *net.TCPConn) (to netip.AddrPort, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return to, err
	}
	// The answer is a sockaddr, and these are the calls whose buffers can hold one.
	control := raw.Control(func(fd uintptr) {
		if endOf(conn.LocalAddr()).Addr().Is4() {
			var answer *unix.IPv6Mreq
			answer, err = unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST)
			to = netip.AddrPortFrom(netip.AddrFrom4([4]byte(answer.Multiaddr[4:])), binary.BigEndian.Uint16(answer.Multiaddr[2:]))
			return
		}
		var answer *unix.IPv6MTUInfo
		answer, err = unix.GetsockoptIPv6MTUInfo(int(fd), unix.SOL_IPV6, unix.SO_ORIGINAL_DST)
		to = netip.AddrPortFrom(netip.AddrFrom16(answer.Addr.Addr), binary.BigEndian.Uint16(binary.NativeEndian.AppendUint16(nil, answer.Addr.Port)))
	})
	return to, errors.Join(control, err)
}

func endOf(a net.Addr) netip.AddrPort {
	end := a.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(end.Addr().Unmap(), end.Port())
}
