// Package probe asks a TCP service whether it lives, and sends it no data.
//
// A kernel completes handshakes for a program that hangs. So a probe goes on to
// close its own half of the connection, and waits for what only the program can
// do: greet it, or hang up. That is four or five packets, and nothing that a
// printer would print or a parser could choke on.
package probe

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"engage/egress/internal/netns"
	"engage/egress/internal/resolver"
)

// A Result is what the far end did.
type Result struct {
	// Refused, or else Connected and perhaps Answered. With none of them it was silent.
	Refused, Connected, Answered bool
	// Took is the time until the last of those, by the kernel's clock: a busy host adds nothing to it.
	Took time.Duration
}

// Patience is how long a probe waits. An Answer of zero asks for no more than the handshake.
type Patience struct{ Handshake, Answer time.Duration }

// A probe reads this much of a greeting, for this long, so that the service can end the connection itself.
const (
	mostRead  = 2048
	lingering = 300 * time.Millisecond
)

// Run probes a service from one of the guard's own sockets. An error says nothing of the service.
func Run(ctx context.Context, ns *netns.Namespace, from uint16, to netip.AddrPort, patience Patience) (r Result, err error) {
	file, err := resolver.Open(ns, unix.SOCK_STREAM, to, func(fd int) error { return prepare(fd, from, to) })
	if err != nil {
		return r, err
	}
	s := socket{file: file, began: time.Now()}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	if s.raw, err = file.SyscallConn(); err != nil {
		return r, err
	}

	if err := s.await(s.raw.Write, patience.Handshake, connected); err != nil {
		return r, err
	}
	switch r.Took = s.took(); {
	case errors.Is(s.failure, unix.ECONNREFUSED):
		return Result{Refused: true}, nil
	case errors.Is(s.failure, unix.ECONNRESET), errors.Is(s.failure, unix.EPIPE):
		return Result{Connected: true, Answered: true, Took: r.Took}, nil
	case s.failure != nil:
		return Result{}, nil // no answer in time, or a router's word that there will be none
	}
	r.Connected = true

	// This fails if the service has reset the connection, which the read then shows.
	if err := s.raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) }); err != nil {
		return r, err
	}
	s.began = time.Now()
	if patience.Answer > 0 {
		if err := s.await(s.raw.Read, patience.Answer, readable); err != nil || errors.Is(s.failure, os.ErrDeadlineExceeded) {
			return r, err
		}
		r.Answered, r.Took = true, r.Took+s.took()
	}
	_ = s.await(s.raw.Read, lingering, drained()) // the result stands
	return r, nil
}

func prepare(fd int, from uint16, to netip.AddrPort) error {
	local := unix.Sockaddr(&unix.SockaddrInet6{Port: int(from)})
	if to.Addr().Is4() {
		local = &unix.SockaddrInet4{Port: int(from)}
	}
	return errors.Join(
		// A socket that is closed must not go on sending, as it would after a pause.
		unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, mostRead),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
		unix.Bind(fd, local),
	)
}

type socket struct {
	file  *os.File
	raw   syscall.RawConn
	began time.Time
	// failure is how the last wait ended.
	failure error
}

// await waits until check gives anything but EAGAIN.
func (s *socket) await(wait func(func(uintptr) bool) error, patience time.Duration, check func(fd int) error) error {
	done := func(fd uintptr) bool {
		s.failure = check(int(fd))
		return !errors.Is(s.failure, unix.EAGAIN)
	}
	err := s.file.SetDeadline(time.Now().Add(patience))
	if err == nil {
		err = wait(done)
	}
	// On a busy host the answer may have come in time, and this process not.
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = s.raw.Control(func(fd uintptr) {
			if !done(fd) {
				s.failure = os.ErrDeadlineExceeded
			}
		})
	}
	if err != nil {
		return fmt.Errorf("the probe was given up: %w", err)
	}
	return nil
}

// took returns the time from began until the far end's last packet came in.
func (s *socket) took() time.Duration {
	took := time.Since(s.began)
	_ = s.raw.Control(func(fd uintptr) { // without the kernel's word, the process's own will do
		const tick = 10 // the kernel's coarsest, in milliseconds
		if info, err := unix.GetsockoptTCPInfo(int(fd), unix.SOL_TCP, unix.TCP_INFO); err == nil && info.Last_ack_recv > tick {
			took -= time.Duration(info.Last_ack_recv) * time.Millisecond
		}
	})
	return max(took, time.Microsecond)
}

func connected(fd int) error {
	if code, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR); code != 0 {
		return unix.Errno(code)
	}
	if _, err := unix.Getpeername(fd); err != nil {
		return unix.EAGAIN
	}
	return nil
}

func readable(fd int) error {
	_, _, err := unix.Recvfrom(fd, make([]byte, 1), unix.MSG_PEEK)
	return err
}

// drained returns a check that reads until the end of the connection, or of mostRead.
func drained() func(int) error {
	room := make([]byte, mostRead)
	return func(fd int) error {
		for len(room) > 0 {
			n, err := unix.Read(fd, room)
			if err != nil || n == 0 {
				return err
			}
			room = room[n:]
		}
		return nil
	}
}
