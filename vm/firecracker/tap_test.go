//go:build linux

package firecracker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"engage/test/lab"
	"engage/vm/internal/backend"
	"engage/vm/internal/link"
	"engage/vm/internal/wire"
)

const (
	tcpStart  = 14 + 20
	tcpHeader = 20
)

// arrivals writes one TCP frame to the tap of a closed namespace, as Firecracker
// would, with an offload header that asks for segments of the given size. It
// returns the TCP segments that the namespace's IP layer got.
func arrivals(t *testing.T, prepare bool, payload, segment int) (segments [][]byte) {
	namespace, err := link.Closed()
	check(t, err)
	defer namespace.Close()
	if vm := (&backend.VM{Namespace: link.Path(namespace), Tap: wire.Tap, UID: 12345}); prepare {
		check(t, prepareTap(vm), prepareTap(vm)) // as for a second VM in one namespace
	}
	var tap *os.File
	var raw *net.IPConn
	check(t, link.Do(namespace, func() (err error) {
		request, _ := unix.NewIfreq(wire.Tap)
		request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI | unix.IFF_VNET_HDR)
		if tap, err = os.OpenFile("/dev/net/tun", os.O_RDWR, 0); err != nil {
			return err
		}
		if raw, err = net.ListenIP("ip4:tcp", nil); err != nil {
			return err
		}
		return unix.IoctlIfreq(int(tap.Fd()), unix.TUNSETIFF, request)
	}))
	defer tap.Close()
	defer raw.Close()

	host, _ := net.ParseMAC(wire.HostMAC)
	guest, _ := net.ParseMAC(wire.GuestMAC)
	frame := gopacket.NewSerializeBuffer()
	ip := &layers.IPv4{Version: 4, TTL: 64, Protocol: layers.IPProtocolTCP, SrcIP: net.ParseIP(wire.Guest4), DstIP: net.ParseIP(wire.Host4)}
	tcp := &layers.TCP{SrcPort: 1, DstPort: 2, RST: true}
	check(t, tcp.SetNetworkLayerForChecksum(ip), gopacket.SerializeLayers(frame, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true},
		&layers.Ethernet{SrcMAC: guest, DstMAC: host, EthernetType: layers.EthernetTypeIPv4}, ip, tcp, gopacket.Payload(bytes.Repeat([]byte{1}, payload))))
	clear(frame.Bytes()[tcpStart+16:][:2]) // the checksum is left to the host

	offload := []byte{unix.VIRTIO_NET_HDR_F_NEEDS_CSUM, unix.VIRTIO_NET_HDR_GSO_NONE}
	if segment > 0 {
		offload[1] = unix.VIRTIO_NET_HDR_GSO_TCPV4
	}
	for _, field := range []int{tcpStart + tcpHeader, segment, tcpStart, 16} {
		offload = binary.LittleEndian.AppendUint16(offload, uint16(field))
	}
	_, err = tap.Write(append(offload, frame.Bytes()...))
	check(t, err, raw.SetReadDeadline(time.Now().Add(time.Minute)))
	for payload > 0 {
		buf := make([]byte, 1<<16)
		n, _, err := raw.ReadFrom(buf)
		check(t, err)
		segments, payload = append(segments, buf[:n]), payload-(n-tcpHeader)
	}
	return segments
}

func TestFramesAreFinalBeforeTheGuard(t *testing.T) {
	lab.NeedRoot(t)
	for _, size := range []struct{ payload, segment int }{{28_000, 1400}, {1000, 50}} {
		before, after := arrivals(t, false, size.payload, size.segment), arrivals(t, true, size.payload, size.segment)
		if len(before) != 1 || len(after) != 20 {
			t.Errorf("a frame of 20 segments of %d bytes counts as %d packets on a bare tap and %d on ours, want 1 and 20", size.segment, len(before), len(after))
		}
	}
	checksum := func(prepare bool) uint16 { return binary.BigEndian.Uint16(arrivals(t, prepare, 100, 0)[0][16:]) }
	if before, after := checksum(false), checksum(true); before != 0 || after == 0 {
		t.Errorf("the checksum is %#x on a bare tap and %#x on ours, want it written only on ours", before, after)
	}
}

// attachAs opens the tap as a jailed VMM would, with this user and group.
func attachAs(t *testing.T, namespace *os.File, id uintptr) error {
	var tun *os.File
	check(t, link.Do(namespace, func() (err error) {
		tun, err = os.OpenFile("/dev/net/tun", os.O_RDWR, 0)
		return err
	}))
	defer tun.Close()
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		for _, call := range []uintptr{unix.SYS_SETRESGID, unix.SYS_SETRESUID} {
			if _, _, errno := unix.RawSyscall(call, id, id, id); errno != 0 {
				t.Error(errno)
			}
		}
		request, _ := unix.NewIfreq(wire.Tap)
		request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI | unix.IFF_VNET_HDR)
		result <- unix.IoctlIfreq(int(tun.Fd()), unix.TUNSETIFF, request)
	}()
	return <-result
}

func TestOnlyTheVMMCanOpenItsTap(t *testing.T) {
	lab.NeedRoot(t)
	namespace, err := os.Open(lab.NewNamespace(t).Path())
	check(t, err)
	defer namespace.Close()
	check(t, link.Do(namespace, func() error { // as the guard makes it
		return netlink.LinkAdd(&netlink.Tuntap{LinkAttrs: netlink.LinkAttrs{Name: wire.Tap}, Mode: netlink.TUNTAP_MODE_TAP, Flags: netlink.TUNTAP_NO_PI})
	}))
	check(t, prepareTap(&backend.VM{Namespace: link.Path(namespace), Tap: wire.Tap, UID: 12345}))
	if err := attachAs(t, namespace, 12346); !errors.Is(err, unix.EPERM) {
		t.Errorf("another VMM: %v", err)
	}
	check(t, attachAs(t, namespace, 12345))
}
