package observe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"engage/egress/internal/exchange"
	"engage/egress/internal/netns"
)

// Segments reads a copy of the TCP segments that carry data, or open or end a
// connection, on every link of a namespace but one. It changes no packet. Only Wait
// and Close may be called concurrently.
type Segments struct {
	file *os.File
	raw  syscall.RawConn
	// skipped is the index of the link, and muted the keys of connections, the newest last.
	skipped uint32
	muted   []uint32
}

const (
	segmentBuffer = 8 << 20
	maxMuted      = 64
	// A packet that the kernel has merged is as long as IP allows.
	maxSegment = 1<<16 + 40

	flagFIN, flagSYN, flagRST, flagACK = 1, 2, 4, 16
)

// OpenSegments starts to watch the links other than the named one, also those that are made later.
func OpenSegments(ns *netns.Namespace, except string) (*Segments, error) {
	link, err := ns.Links.LinkByName(except)
	if err != nil {
		return nil, fmt.Errorf("find %s: %w", except, err)
	}
	var fd int
	if err := ns.Do(func() (err error) {
		fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		return err
	}); err != nil {
		return nil, fmt.Errorf("open a socket for segments: %w", err)
	}
	s := &Segments{file: os.NewFile(uintptr(fd), "segments"), skipped: uint32(link.Attrs().Index)}
	if s.raw, err = s.file.SyscallConn(); err == nil {
		err = errors.Join(
			unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, segmentBuffer),
			unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMP, 1),
			s.filter(), unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: etherType(unix.ETH_P_ALL)}))
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("watch for segments: %w", err)
	}
	return s, nil
}

func etherType(t uint16) uint16 {
	return binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, t))
}

func attachFilter(fd int, instructions []bpf.Instruction) error {
	program, err := bpf.Assemble(instructions)
	if err != nil {
		return err
	}
	filter := make([]unix.SockFilter, len(program))
	for i, p := range program {
		filter[i] = unix.SockFilter{Code: p.Op, Jt: p.Jt, Jf: p.Jf, K: p.K}
	}
	return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
}

// A connection's key is the same for both directions, and can be worked out by a filter.
const keyFactor = 2654435761

func keyOf(a, b netip.AddrPort) uint32 {
	last := func(a netip.Addr) uint32 { return binary.BigEndian.Uint32(a.AsSlice()[a.BitLen()/8-4:]) }
	return (last(a.Addr())^last(b.Addr()))*keyFactor + uint32(a.Port()) + uint32(b.Port())
}

// Mute leaves out the data of a connection, or stops doing so. A large download
// in TLS would otherwise be copied for nothing.
func (s *Segments) Mute(near, far netip.AddrPort, muted bool) {
	key := keyOf(near, far)
	if s.muted = slices.DeleteFunc(s.muted, func(k uint32) bool { return k == key }); muted {
		s.muted = append(s.muted[max(len(s.muted)+1-maxMuted, 0):], key)
	}
	_ = s.filter() // it differs only in numbers from the first, and a closed socket needs none
}

func (s *Segments) filter() (err error) {
	drop, take := bpf.RetConstant{}, bpf.RetConstant{Val: maxSegment}
	// The guard lets no packet pass that has options or extension headers.
	family := func(protocol, source, destination, tcp uint32) []bpf.Instruction {
		p := []bpf.Instruction{
			bpf.LoadAbsolute{Off: protocol, Size: 1}, bpf.JumpIf{Val: unix.IPPROTO_TCP, SkipTrue: 1}, drop,
			bpf.LoadAbsolute{Off: tcp + 13, Size: 1}, bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: flagACK | flagRST, SkipTrue: 1}, drop,
			// A port scan's refusals have the sequence number 0.
			bpf.LoadAbsolute{Off: tcp + 4, Size: 4}, bpf.JumpIf{Val: 0, SkipFalse: 3},
			bpf.LoadAbsolute{Off: tcp + 13, Size: 1}, bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: flagRST, SkipFalse: 1}, drop,
			bpf.LoadAbsolute{Off: tcp + 13, Size: 1}, bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: flagSYN | flagFIN | flagRST, SkipFalse: 1}, take,
			// This load fails, and so drops the packet, if it has no data.
			bpf.LoadAbsolute{Off: tcp + 12, Size: 1}, bpf.ALUOpConstant{Op: bpf.ALUOpShiftRight, Val: 4}, bpf.ALUOpConstant{Op: bpf.ALUOpMul, Val: 4},
			bpf.TAX{}, bpf.LoadIndirect{Off: tcp, Size: 1},

			bpf.LoadAbsolute{Off: source, Size: 4}, bpf.TAX{}, bpf.LoadAbsolute{Off: destination, Size: 4}, bpf.ALUOpX{Op: bpf.ALUOpXor},
			bpf.ALUOpConstant{Op: bpf.ALUOpMul, Val: keyFactor}, bpf.TAX{},
			bpf.LoadAbsolute{Off: tcp, Size: 2}, bpf.ALUOpX{Op: bpf.ALUOpAdd}, bpf.TAX{},
			bpf.LoadAbsolute{Off: tcp + 2, Size: 2}, bpf.ALUOpX{Op: bpf.ALUOpAdd},
		}
		for _, key := range s.muted {
			p = append(p, bpf.JumpIf{Val: key, SkipFalse: 1}, drop)
		}
		return append(p, take)
	}
	v4, v6 := family(9, 12, 16, 20), family(6, 20, 36, 40)
	program := slices.Concat([]bpf.Instruction{
		bpf.LoadExtension{Num: bpf.ExtInterfaceIndex}, bpf.JumpIf{Val: s.skipped, SkipFalse: 1}, drop,
		bpf.LoadExtension{Num: bpf.ExtProto}, bpf.JumpIf{Val: unix.ETH_P_IP, SkipFalse: uint8(len(v4))},
	}, v4, []bpf.Instruction{bpf.JumpIf{Val: unix.ETH_P_IPV6, SkipTrue: 1}, drop}, v6)
	control := s.raw.Control(func(fd uintptr) { err = attachFilter(int(fd), program) })
	return errors.Join(control, err)
}

// Wait returns when there is something to read, or with an error once the socket is closed.
func (s *Segments) Wait() error { return awaitReadable(s.raw) }

// Read passes on the segments that are waiting, each with the kernel's time, and
// returns how many bytes they had. The data is good only during the call.
func (s *Segments) Read(take func(exchange.Segment)) (bytes int) {
	buf, stamp := segmentBuffers.Get().(*[maxSegment]byte), make([]byte, unix.CmsgSpace(16))
	defer segmentBuffers.Put(buf)
	_ = s.raw.Control(func(fd uintptr) { // a closed socket has none
		for range segmentBuffer / 256 { // more than it holds, so that a guest cannot keep this going
			size, _, _, from, err := unix.Recvmsg(int(fd), buf[:], stamp, 0)
			if err != nil {
				return
			}
			bytes += size
			g, ok := parseSegment(buf[:size], from.(*unix.SockaddrLinklayer).Pkttype == unix.PACKET_OUTGOING)
			if at := stamp[unix.CmsgLen(0):]; ok {
				g.Time = time.Unix(int64(binary.NativeEndian.Uint64(at)), 1000*int64(binary.NativeEndian.Uint64(at[8:])))
				take(g)
			}
		}
	})
	return bytes
}

var segmentBuffers = sync.Pool{New: func() any { return new([maxSegment]byte) }}

func parseSegment(packet []byte, sent bool) (g exchange.Segment, ok bool) {
	p, tcp := parseIP(packet)
	if padding := len(packet) - p.Length; padding > 0 && padding < len(tcp) {
		tcp = tcp[:len(tcp)-padding]
	}
	if len(tcp) < 20 {
		return g, false
	}
	g = exchange.Segment{
		Near: netip.AddrPortFrom(p.Src, p.SrcPort), Far: netip.AddrPortFrom(p.Dst, p.DstPort), Sent: sent,
		Seq: binary.BigEndian.Uint32(tcp[4:]), Ack: binary.BigEndian.Uint32(tcp[8:]),
		SYN: tcp[13]&flagSYN != 0, FIN: tcp[13]&flagFIN != 0, RST: tcp[13]&flagRST != 0, Data: skip(tcp, int(tcp[12]>>4)*4),
	}
	if !sent {
		g.Near, g.Far = g.Far, g.Near
	}
	return g, true
}

// Missed returns how many segments did not fit the socket since it was last asked.
func (s *Segments) Missed() (n uint32) {
	_ = s.raw.Control(func(fd uintptr) { // a closed socket misses no more
		if stats, err := unix.GetsockoptTpacketStats(int(fd), unix.SOL_PACKET, unix.PACKET_STATISTICS); err == nil {
			n = stats.Drops
		}
	})
	return n
}

// Close ends Wait too.
func (s *Segments) Close() { s.file.Close() }
