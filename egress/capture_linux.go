package egress

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
	"golang.org/x/sys/unix"

	"engage/egress/internal/nft"
	"engage/egress/internal/observe"
	"engage/egress/internal/ruleset"
)

// A Capture writes a network's packets as a pcap file.
type Capture struct {
	socket *os.File
	out    *bufio.Writer
	pcap   *pcapgo.Writer
	room   int64
	done   chan struct{}
	once   sync.Once
	result CaptureResult
	err    error
}

// A CaptureResult says how whole a capture is.
type CaptureResult struct {
	Packets uint64 `json:"packets"`
	// Omitted packets came after the file was full, or faster than it was written.
	Omitted uint64 `json:"omitted"`
}

const (
	pcapHeader, pcapRecord = 24, 16
	pcapSnap               = 1 << 17
)

// Capture writes to w, up to limit bytes, the IP packets on the tap: all that the
// guest sends, refused or not, and all that it gets, with the guest's own address.
// The agent's connection is left out, since secrets travel on it. Call Stop when done.
func (n *Network) Capture(w io.Writer, limit int64) (*Capture, error) {
	if limit < pcapHeader {
		return nil, fmt.Errorf("a capture of %d bytes cannot hold its own header: allow more", limit)
	}
	c := &Capture{out: bufio.NewWriter(w), room: limit - pcapHeader, done: make(chan struct{})}
	if err := n.ns.Do(func() error { return c.open(n) }); err != nil {
		return nil, fmt.Errorf("capture on network %s: %w", n.id, err)
	}
	c.pcap = pcapgo.NewWriter(c.out)
	_ = c.pcap.WriteFileHeader(pcapSnap, layers.LinkTypeRaw) // Flush reports it
	go c.run()
	return c, nil
}

func (c *Capture) open(n *Network) error {
	tap, err := n.ns.Links.LinkByName(ruleset.Tap)
	if err != nil {
		return err
	}
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	all := binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL})
	err = errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 32<<20),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMP, 1),
		unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: all, Ifindex: tap.Attrs().Index}))
	if err != nil {
		unix.Close(fd)
		return err
	}
	c.socket = os.NewFile(uintptr(fd), "capture")
	return nil
}

func (c *Capture) run() {
	defer close(c.done)
	raw, err := c.socket.SyscallConn()
	if c.err = err; err != nil {
		return
	}
	buf, control := make([]byte, pcapSnap), make([]byte, 64)
	// Only Stop's deadline ends this. What came before it is then still to be read.
	for raw.Read(func(fd uintptr) bool { return c.copy(int(fd), buf, control) }) == nil {
	}
	c.err = raw.Control(func(fd uintptr) {
		for more := observe.Mute(int(fd)) == nil; more; {
			more = c.copy(int(fd), buf, control)
		}
		if stats, err := unix.GetsockoptTpacketStats(int(fd), unix.SOL_PACKET, unix.PACKET_STATISTICS); err == nil {
			c.result.Omitted += uint64(stats.Drops)
		}
	})
}

// copy moves one packet, and reports whether one was waiting.
func (c *Capture) copy(fd int, buf, control []byte) bool {
	size, controlSize, _, _, err := unix.Recvmsg(fd, buf, control, 0)
	if err != nil {
		return false
	}
	at := time.Now()
	var stamp unix.Timeval
	if _, err := binary.Decode(control[min(unix.CmsgLen(0), controlSize):controlSize], binary.NativeEndian, &stamp); err == nil {
		at = time.Unix(stamp.Unix())
	}
	switch p := observe.Parse(buf[:size]); {
	case !p.Src.IsValid() || ofAgent(p.Tuple) || ofAgent(p.Reverse()):
	case c.room < int64(pcapRecord+size):
		c.room = 0 // a file with holes would mislead
		c.result.Omitted++
	default:
		c.room -= int64(pcapRecord + size)
		c.result.Packets++
		_ = c.pcap.WritePacket(gopacket.CaptureInfo{Timestamp: at, CaptureLength: size, Length: size}, buf[:size]) // Flush reports it
	}
	return true
}

func ofAgent(t observe.Tuple) bool {
	return t.Protocol == nft.TCP && t.Src == ruleset.Gateway[nft.Index(t.Src)] && t.DstPort == ruleset.AgentPort
}

// Stop ends the capture, and returns when all of it is written.
func (c *Capture) Stop() (CaptureResult, error) {
	c.once.Do(func() {
		err := c.socket.SetReadDeadline(time.Now())
		<-c.done
		c.err = errors.Join(err, c.err, c.out.Flush(), c.socket.Close())
	})
	return c.result, c.err
}
