package observe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"engage/egress/internal/netns"
)

// From linux/netfilter/nfnetlink_log.h.
const (
	logPacket = unix.NFNL_SUBSYS_ULOG << 8
	logConfig = unix.NFNL_SUBSYS_ULOG<<8 | 1

	configCommand, configMode, configBuffer, configTimeout, configThreshold = 1, 2, 3, 4, 5
	commandBind, modeCopyPacket                                             = 1, 2

	attrMark, attrTime, attrPayload, attrPrefix = 2, 3, 9, 10
)

// Delay is how long the kernel may keep an entry, to send it with others.
const Delay = 10 * time.Millisecond

// An Entry is a packet that a rule logged.
type Entry struct {
	Packet
	// Time is the kernel's. It gives none in the output hook, where the guard's
	// own packets are refused: those have the time at which they were read.
	Time   time.Time
	Prefix string
	Mark   uint32
	// Start is the packet's first bytes. They are good only while the entry is being passed on.
	Start []byte
}

// A Log reads one NFLOG group. Only Wait and Close may be called concurrently.
type Log struct {
	*socket
	prefixes map[string]string
}

// OpenLog starts to receive a group.
func OpenLog(ns *netns.Namespace, group uint16) (*Log, error) { return openLog(ns, group, 128) }

// openLog has the kernel send so many entries together, unless they are long in coming.
func openLog(ns *netns.Namespace, group uint16, together uint32) (*Log, error) {
	s, err := dial(ns, 0)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(s.stampPackets(), s.bind(group, together)); err != nil {
		s.Close()
		return nil, fmt.Errorf("receive the packet log: %w", err)
	}
	return &Log{s, map[string]string{}}, nil
}

// stampPackets makes the kernel note when each packet arrives. Older kernels, such as 6.1,
// log a time only while some socket, whichever it is, asks for that.
func (s *socket) stampPackets() (err error) {
	control := s.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMP, 1) })
	return errors.Join(control, err)
}

func (s *socket) bind(group uint16, together uint32) error {
	const snap = 104 // IPv6, an ICMP error, and the IPv6 header and ports that it quotes
	number := func(v uint32) []byte { return binary.BigEndian.AppendUint32(nil, v) }
	attrs, err := netlink.MarshalAttributes([]netlink.Attribute{
		{Type: configCommand, Data: []byte{commandBind}},
		{Type: configMode, Data: append(number(snap), modeCopyPacket, 0)},
		{Type: configBuffer, Data: number(15 << 10)},
		{Type: configTimeout, Data: number(uint32(Delay / (10 * time.Millisecond)))},
		{Type: configThreshold, Data: number(together)},
	})
	if err != nil {
		return err
	}
	body := append([]byte{unix.AF_UNSPEC, 0, byte(group >> 8), byte(group)}, attrs...)
	request, err := netlink.Message{Data: body, Header: netlink.Header{
		Length: uint32(unix.NLMSG_HDRLEN + len(body)), Type: logConfig, Flags: netlink.Request | netlink.Acknowledge,
	}}.MarshalBinary()
	if err != nil {
		return err
	}
	if _, err := s.file.Write(request); err != nil {
		return err
	}
	// The kernel has answered by the time that the write returns.
	answer := errors.New("the kernel did not answer")
	for more, answered := true, false; more && !answered && err == nil; {
		more, err = s.read(func(kind uint16, body []byte) {
			if kind != unix.NLMSG_ERROR {
				return
			}
			answer, answered = nil, true
			if code := int32(binary.NativeEndian.Uint32(body)); code != 0 {
				answer = unix.Errno(-code)
			}
		})
	}
	return errors.Join(err, answer)
}

// Read passes on some waiting entries, and reports whether there were any.
func (l *Log) Read(each func(Entry)) (bool, error) {
	return l.read(func(kind uint16, body []byte) {
		if kind != logPacket {
			return
		}
		var e Entry
		for kind, v := range attributes(body[4:]) {
			switch {
			case kind == attrPayload:
				e.Packet, e.Start = Parse(v), v
			case kind == attrMark && len(v) == 4:
				e.Mark = binary.BigEndian.Uint32(v)
			case kind == attrTime && len(v) == 16:
				e.Time = time.Unix(int64(binary.BigEndian.Uint64(v)), 1000*int64(binary.BigEndian.Uint64(v[8:])))
			case kind == attrPrefix:
				if e.Prefix = l.prefixes[string(v)]; e.Prefix == "" {
					e.Prefix = unix.ByteSliceToString(v)
					l.prefixes[string(v)] = e.Prefix
				}
			}
		}
		if e.Time.IsZero() {
			e.Time = time.Now()
		}
		each(e)
	})
}
