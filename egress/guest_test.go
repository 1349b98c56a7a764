//go:build linux

package egress_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"engage/egress/internal/netns"
	"engage/test/lab"
)

var (
	guest4, guest6     = netip.MustParseAddr("240.0.0.2"), netip.MustParseAddr("fd65:6e67:6167::2")
	gateway4, gateway6 = netip.MustParseAddr("240.0.0.1"), netip.MustParseAddr("fd65:6e67:6167::1")
	gatewayMAC         = net.HardwareAddr{0x02, 0x65, 0x6e, 0x67, 0x00, 0x01}
	guestMAC           = net.HardwareAddr{0x02, 0x65, 0x6e, 0x67, 0x00, 0x02}
)

const virtioHeader = 10

// A guest holds a network's tap as a VMM does. It writes any frame that a test
// makes, and once booted it carries those of a real network stack.
type guest struct {
	t     testing.TB
	tap   *os.File
	stack *lab.Namespace
}

func newGuest(t testing.TB, namespace string) *guest {
	t.Helper()
	ns, err := netns.Open(namespace)
	must(t, err)
	defer ns.Close()
	return &guest{t: t, tap: openTap(t, ns.Do, "tap0", unix.IFF_TAP|unix.IFF_VNET_HDR)}
}

func openTap(t testing.TB, do func(func() error) error, name string, flags uint16) *os.File {
	t.Helper()
	var fd int
	must(t, do(func() (err error) {
		if fd, err = unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err != nil {
			return err
		}
		request, _ := unix.NewIfreq(name)
		request.SetUint16(flags | unix.IFF_NO_PI)
		return unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
	}))
	if flags&unix.IFF_VNET_HDR != 0 {
		must(t, unix.IoctlSetInt(fd, unix.TUNSETOFFLOAD, unix.TUN_F_CSUM|unix.TUN_F_TSO4|unix.TUN_F_TSO6))
	}
	file := os.NewFile(uintptr(fd), name)
	t.Cleanup(func() { file.Close() })
	return file
}

// relay carries packets between two taps until the test ends, or stop is called.
func relay(t testing.TB, a, b *os.File) (stop func()) {
	var done sync.WaitGroup
	for _, way := range [][2]*os.File{{a, b}, {b, a}} {
		done.Go(func() {
			for buf := make([]byte, 1<<17); ; {
				n, err := way[0].Read(buf)
				if err != nil {
					return
				}
				_, _ = way[1].Write(buf[:n]) // a link may lose packets
			}
		})
	}
	stop = func() { a.Close(); b.Close(); done.Wait() }
	t.Cleanup(stop)
	return stop
}

// os returns the guest's network stack, which starts on first use.
func (g *guest) os() *lab.Namespace {
	g.t.Helper()
	if g.stack != nil {
		return g.stack
	}
	g.stack = lab.NewNamespace(g.t)
	relay(g.t, g.tap, openTap(g.t, g.stack.Do, "eth0", unix.IFF_TAP|unix.IFF_VNET_HDR))
	must(g.t, g.stack.Do(func() error {
		link, err := netlink.LinkByName("eth0")
		if err != nil {
			return err
		}
		return errors.Join(
			netlink.LinkSetHardwareAddr(link, guestMAC), netlink.LinkSetUp(link),
			netlink.AddrAdd(link, &netlink.Addr{IPNet: netipx.PrefixIPNet(netip.PrefixFrom(guest4, 30))}),
			netlink.AddrAdd(link, &netlink.Addr{IPNet: netipx.PrefixIPNet(netip.PrefixFrom(guest6, 64)), Flags: unix.IFA_F_NODAD}),
			netlink.RouteAdd(&netlink.Route{Gw: gateway4.AsSlice()}), netlink.RouteAdd(&netlink.Route{Gw: gateway6.AsSlice()}))
	}))
	return g.stack
}

func (g *guest) dial(network, address string, patience time.Duration) (net.Conn, error) {
	stack := g.os()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := stack.Dial(ctx, network, address)
	if err == nil {
		g.t.Cleanup(func() { conn.Close() })
	}
	return conn, err
}

// reach connects to an echo service, and fails unless it echoes.
func (g *guest) reach(address string) net.Conn {
	g.t.Helper()
	conn, err := g.dial("tcp", address, 20*time.Second)
	must(g.t, err)
	must(g.t, echo(conn, 5))
	return conn
}

func echo(conn net.Conn, size int) error {
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
	defer conn.SetDeadline(time.Time{}) //nolint:errcheck // the next use reports a closed connection
	go conn.Write(make([]byte, size))   //nolint:errcheck // the read fails too
	_, err := io.ReadFull(conn, make([]byte, size))
	return err
}

// send writes IP packets to the tap. The kernel has dealt with each when the write returns.
func (g *guest) send(packets ...[]byte) {
	for _, p := range packets {
		kind := []byte{0x08, 0x00}
		if p[0]>>4 == 6 {
			kind = []byte{0x86, 0xdd}
		}
		if _, err := g.tap.Write(slices.Concat(make([]byte, virtioHeader), gatewayMAC, guestMAC, kind, p)); err != nil {
			g.t.Errorf("write to the tap: %v", err)
		}
	}
}

// A probe is a packet to make.
type probe struct {
	from, to netip.AddrPort // from may lack an address: then it is the guest's
	protocol uint8          // ICMP stands for that of the address's family
	flags    uint8          // of TCP; or for ICMP a type other than echo
	payload  []byte
}

const syn, fin, ack = 0x02, 0x01, 0x10

func to(address string, protocol uint8) probe {
	p := probe{from: netip.AddrPortFrom(netip.Addr{}, 40000), to: netip.MustParseAddrPort(address), protocol: protocol}
	if protocol == unix.IPPROTO_TCP {
		p.flags = syn
	}
	return p
}

func (p probe) port(source uint16) probe {
	p.from = netip.AddrPortFrom(p.from.Addr(), source)
	return p
}

func (p probe) source() netip.Addr {
	switch {
	case p.from.Addr().IsValid():
		return p.from.Addr()
	case p.to.Addr().Is4():
		return guest4
	}
	return guest6
}

func (p probe) bytes() []byte { return p.wrap(p.transport()) }

func (p probe) transport() (protocol uint8, b []byte) {
	be := binary.BigEndian
	protocol, b = p.protocol, be.AppendUint16(be.AppendUint16(nil, p.from.Port()), p.to.Port())
	var sumAt int
	switch p.protocol {
	case unix.IPPROTO_TCP:
		b, sumAt = append(b, 0, 0, 0, 1, 0, 0, 0, 0, 5<<4, p.flags, 4, 0, 0, 0, 0, 0), 16
	case unix.IPPROTO_UDP:
		b, sumAt = append(be.AppendUint16(b, uint16(8+len(p.payload))), 0, 0), 6
	case unix.IPPROTO_ICMP:
		if b, sumAt = []byte{8, 0, 0, 0, b[0], b[1], 0, 1}, 2; p.to.Addr().Is6() {
			protocol, b[0] = unix.IPPROTO_ICMPV6, 128
		}
		if p.flags != 0 {
			b[0] = p.flags
		}
	default:
		return protocol, append(b, make([]byte, 16)...)
	}
	b = append(b, p.payload...)
	var pseudo []byte
	if protocol != unix.IPPROTO_ICMP {
		pseudo = slices.Concat(p.source().AsSlice(), p.to.Addr().AsSlice(), []byte{0, protocol, byte(len(b) >> 8), byte(len(b))})
	}
	be.PutUint16(b[sumAt:], checksum(append(pseudo, b...)))
	return protocol, b
}

// wrap puts an IP header before body. For IPv4, extra is the field for fragments and then any options.
func (p probe) wrap(protocol uint8, body []byte, extra ...byte) []byte {
	if lab.IsMetadata(p.to.Addr()) {
		panic("no test aims at a cloud metadata address")
	}
	addrs := append(p.source().AsSlice(), p.to.Addr().AsSlice()...)
	if p.to.Addr().Is6() {
		return slices.Concat([]byte{0x60, 0, 0, 0, byte(len(body) >> 8), byte(len(body)), protocol, 64}, addrs, body)
	}
	if extra == nil {
		extra = []byte{0, 0}
	}
	size := 18 + len(extra)
	total := size + len(body)
	header := slices.Concat([]byte{0x40 | byte(size/4), 0, byte(total >> 8), byte(total), 0, byte(p.from.Port()), extra[0], extra[1], 64, protocol, 0, 0}, addrs, extra[2:])
	binary.BigEndian.PutUint16(header[10:], checksum(header))
	return append(header, body...)
}

// fragments cuts the packet in two, after so many bytes: a multiple of eight.
func (p probe) fragments(at int) [][]byte {
	protocol, b := p.transport()
	if p.to.Addr().Is4() {
		return [][]byte{p.wrap(protocol, b[:at], 0x20, 0), p.wrap(protocol, b[at:], byte(at>>11), byte(at>>3))}
	}
	header := func(field int) []byte {
		return []byte{protocol, 0, byte(field >> 8), byte(field), 0, 0, 0, byte(p.from.Port())}
	}
	return [][]byte{p.wrap(unix.IPPROTO_FRAGMENT, append(header(1), b[:at]...)), p.wrap(unix.IPPROTO_FRAGMENT, append(header(at), b[at:]...))}
}

func checksum(b []byte) uint16 {
	var sum uint32
	for i, v := range b {
		sum += uint32(v) << (8 * (1 - i%2))
	}
	for sum > 0xffff {
		sum = sum>>16 + sum&0xffff
	}
	if sum == 0xffff {
		return 0xffff // zero would mean that there is no checksum
	}
	return ^uint16(sum)
}
