package resolver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"engage/egress/internal/netns"
)

const connectPatience = 10 * time.Second

// Connect makes a TCP connection from one of the guard's own sockets.
func Connect(ctx context.Context, ns *netns.Namespace, to netip.AddrPort) (net.Conn, error) {
	file, err := Open(ns, unix.SOCK_STREAM, to, nil)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	ctx, cancel := context.WithTimeout(ctx, connectPatience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	var failure error
	err = raw.Write(func(fd uintptr) bool {
		if code, _ := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_ERROR); code != 0 {
			failure = unix.Errno(code)
			return true
		}
		_, err := unix.Getpeername(int(fd))
		return err == nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s does not answer", to)
	} else if failure != nil {
		return nil, fmt.Errorf("%s: %w", to, failure)
	}
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	// An idle connection must not send while the network is shut.
	if err := conn.(*net.TCPConn).SetKeepAlive(false); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
