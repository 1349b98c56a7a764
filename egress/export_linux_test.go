package egress

import (
	"bytes"
	"errors"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"engage/egress/internal/observe"
)

// Starve fills the sockets of the network's packet log and reads none of them, so
// that the kernel drops all that it logs during lose, as if the worker were far behind.
func (n *Network) Starve(lose func()) error {
	defer n.Stall()()
	err := n.rec.cutLocked(ifNews) // so that exactly the packets in between are lost
	each := func(do func(fd int) error) {
		for _, s := range n.rec.sources {
			if s != nil {
				control := s.log.Control(func(fd uintptr) { err = errors.Join(err, do(int(fd))) })
				err = errors.Join(err, control)
			}
		}
	}
	noop, _ := netlink.Message{Header: netlink.Header{Length: unix.NLMSG_HDRLEN, Type: netlink.Noop, Flags: netlink.Acknowledge}}.MarshalBinary()
	each(func(fd int) error {
		_, err := unix.Write(fd, bytes.Repeat(noop, 32)) // their answers are more than the smallest buffer holds
		return errors.Join(err, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 0))
	})
	lose()
	time.Sleep(20 * observe.Delay)
	each(func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 32<<20) })
	return err
}

// Stall keeps the recorder from reading its logs until resume, as if the worker were frozen.
func (n *Network) Stall() (resume func()) {
	n.rec.mu.Lock()
	return n.rec.mu.Unlock
}
