package observe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"engage/egress/internal/netns"
)

// backlog is how much the kernel holds for a reader that a loaded machine
// starves: more than the largest burst that the rules will log.
const backlog = 48 << 20

// A socket is a netfilter netlink socket that can be emptied without waiting and
// without allocating, which the general libraries do not offer.
type socket struct {
	file *os.File
	syscall.RawConn
	buf []byte
}

func dial(ns *netns.Namespace, groups uint32) (*socket, error) {
	var fd int
	err := ns.Do(func() (err error) {
		fd, err = unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_NETFILTER)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open a netfilter socket: %w", err)
	}
	s := &socket{file: os.NewFile(uintptr(fd), "netfilter"), buf: make([]byte, 1<<16)}
	s.RawConn, err = s.file.SyscallConn()
	err = errors.Join(err,
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, backlog),
		// Loss is measured against the counters, which say how much.
		unix.SetsockoptInt(fd, unix.SOL_NETLINK, unix.NETLINK_NO_ENOBUFS, 1),
		unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups}))
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("set up a netfilter socket: %w", err)
	}
	return s, nil
}

// Close ends Wait too.
func (s *socket) Close() { s.file.Close() }

// Wait returns when there is something to read, or with an error once the socket is closed.
func (s *socket) Wait() error { return awaitReadable(s.RawConn) }

func awaitReadable(c syscall.RawConn) error {
	return c.Read(func(fd uintptr) bool {
		_, _, err := unix.Recvfrom(int(fd), nil, unix.MSG_PEEK)
		return !errors.Is(err, unix.EAGAIN)
	})
}

// Mute makes the kernel put nothing more in a socket. What is there can still be read.
func Mute(fd int) error {
	return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}})
}

// Overflows grows whenever the kernel may have dropped something from the socket.
func (s *socket) Overflows() uint32 {
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	_ = s.Control(func(fd uintptr) { // a closed socket has lost nothing more
		_, _, _ = unix.Syscall6(unix.SYS_GETSOCKOPT, fd, unix.SOL_SOCKET, unix.SO_MEMINFO, uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	})
	return info[unix.SK_MEMINFO_DROPS]
}

// read passes on the messages of one datagram, and reports whether there was one.
func (s *socket) read(each func(kind uint16, body []byte)) (bool, error) {
	var (
		n   int
		err error
	)
	if control := s.Control(func(fd uintptr) { n, err = unix.Read(int(fd), s.buf) }); control != nil {
		return false, control
	}
	if errors.Is(err, unix.EAGAIN) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	for b := s.buf[:n]; len(b) >= unix.NLMSG_HDRLEN; {
		size := int(binary.NativeEndian.Uint32(b))
		if size < unix.NLMSG_HDRLEN || size > len(b) {
			break
		}
		if size >= unix.NLMSG_HDRLEN+4 {
			each(binary.NativeEndian.Uint16(b[4:]), b[unix.NLMSG_HDRLEN:size])
		}
		b = skip(b, (size+3)&^3)
	}
	return true, nil
}

func attributes(b []byte) iter.Seq2[uint16, []byte] {
	return func(yield func(uint16, []byte) bool) {
		for len(b) >= 4 {
			size, kind := int(binary.NativeEndian.Uint16(b)), binary.NativeEndian.Uint16(b[2:])
			if size < 4 || size > len(b) || !yield(kind&^(unix.NLA_F_NESTED|unix.NLA_F_NET_BYTEORDER), b[4:size]) {
				return
			}
			b = skip(b, (size+3)&^3)
		}
	}
}
