package lab

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The ring holds the headers of two full port scans, so it survives a reader
// that a loaded machine starves for a while.
const (
	frameSize = 256
	frames    = 1 << 17
	blockSize = 1 << 16
)

// Capture records the IP packets that arrive in a namespace, before any filter
// there sees them. It leaves out loopback and link housekeeping.
type Capture struct {
	fd int

	mu      sync.Mutex
	ring    []byte
	next    int
	packets []Packet
	dropped uint32
}

// Capture starts a capture. If the kernel drops a packet from it, the test fails:
// a capture with holes cannot show that nothing arrived.
func (n *Namespace) Capture(t T) *Capture {
	t.Helper()
	c := &Capture{}
	check(t, "start a capture", n.Do(c.open))
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		tick := time.NewTicker(20 * time.Millisecond)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				c.mu.Lock()
				c.drain()
				c.mu.Unlock()
			case <-stop:
				return
			}
		}
	}()
	t.Cleanup(func() {
		close(stop)
		<-stopped
		check(t, "end a capture", errors.Join(unix.Munmap(c.ring), unix.Close(c.fd)))
	})
	return c
}

func (c *Capture) open() (err error) {
	// With protocol zero nothing arrives until the bind, when the ring is ready.
	if c.fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0); err != nil {
		return err
	}
	err = errors.Join(
		unix.SetsockoptInt(c.fd, unix.SOL_PACKET, unix.PACKET_VERSION, unix.TPACKET_V2),
		unix.SetsockoptInt(c.fd, unix.SOL_PACKET, unix.PACKET_IGNORE_OUTGOING, 1),
		unix.SetsockoptTpacketReq(c.fd, unix.SOL_PACKET, unix.PACKET_RX_RING, &unix.TpacketReq{
			Block_size: blockSize, Block_nr: frames * frameSize / blockSize,
			Frame_size: frameSize, Frame_nr: frames,
		}))
	if err == nil {
		c.ring, err = unix.Mmap(c.fd, 0, frames*frameSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err == nil {
		err = unix.Bind(c.fd, &unix.SockaddrLinklayer{Protocol: networkOrder(unix.ETH_P_ALL)})
	}
	if err != nil {
		unix.Close(c.fd)
	}
	return err
}

func networkOrder(v uint16) uint16 {
	return binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, v))
}

// drain moves every filled frame from the ring to c.packets.
func (c *Capture) drain() {
	for ; ; c.next = (c.next + 1) % frames {
		frame := c.ring[c.next*frameSize:][:frameSize]
		header := (*unix.Tpacket2Hdr)(unsafe.Pointer(&frame[0]))
		if atomic.LoadUint32(&header.Status)&unix.TP_STATUS_USER == 0 {
			return
		}
		from := (*unix.RawSockaddrLinklayer)(unsafe.Pointer(&frame[unix.SizeofTpacket2Hdr]))
		kind := networkOrder(from.Protocol)
		if from.Hatype != unix.ARPHRD_LOOPBACK && (kind == unix.ETH_P_IP || kind == unix.ETH_P_IPV6) {
			p := Packet{Time: time.Unix(int64(header.Sec), int64(header.Nsec)), Length: int(header.Len)}
			p.decode(frame[header.Net:][:header.Snaplen])
			if !p.housekeeping() {
				c.packets = append(c.packets, p)
			}
		}
		atomic.StoreUint32(&header.Status, unix.TP_STATUS_KERNEL)
	}
}

// Packets returns all that has arrived so far, in order. The caller must not
// change the slice.
func (c *Capture) Packets(t T) []Packet {
	t.Helper()
	return c.read(t, false)
}

// Take is Packets, but the capture then forgets them.
func (c *Capture) Take(t T) []Packet {
	t.Helper()
	return c.read(t, true)
}

func (c *Capture) read(t T, forget bool) []Packet {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drain()
	stats, err := unix.GetsockoptTpacketStats(c.fd, unix.SOL_PACKET, unix.PACKET_STATISTICS)
	check(t, "read a capture's counters", err)
	if c.dropped += stats.Drops; c.dropped > 0 {
		t.Fatalf("lab: the capture dropped %d packets, so it proves nothing", c.dropped)
	}
	packets := slices.Clip(c.packets)
	if forget {
		c.packets = nil
	}
	return packets
}
