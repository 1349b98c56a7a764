//go:build linux

package guest

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"unsafe"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"engage/vm/internal/wire"
)

const linkName = "eth0"

// quiet keeps the guest from sending anything that no command asked for. Each such
// packet would be in the engagement's record as blocked.
var quiet = map[string]int{
	"accept_ra":                         0,
	"router_solicitations":              0,
	"accept_dad":                        0,
	"addr_gen_mode":                     1, // no link-local address
	"mldv2_unsolicited_report_interval": 1, // so the reports are over before the template is saved
}

func configureLink() error {
	for key, value := range quiet {
		if err := set("/proc/sys/net/ipv6/conf/"+linkName+"/"+key, value); err != nil {
			return err
		}
	}
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	link, err := netlink.LinkByName(linkName)
	if err != nil {
		return err
	}
	err = errors.Join(disableOffloads(), netlink.LinkSetUp(loopback), netlink.LinkSetUp(link))
	mac, _ := net.ParseMAC(wire.HostMAC)
	index := link.Attrs().Index
	for own, host := range map[string]string{wire.Guest4 + wire.Prefix4: wire.Host4, wire.Guest6 + wire.Prefix6: wire.Host6} {
		addr, _ := netlink.ParseAddr(own)
		addr.Flags = unix.IFA_F_NODAD
		gateway := net.ParseIP(host)
		err = errors.Join(err,
			netlink.AddrReplace(link, addr),
			netlink.NeighSet(&netlink.Neigh{LinkIndex: index, IP: gateway, HardwareAddr: mac, State: netlink.NUD_PERMANENT}),
			netlink.RouteReplace(&netlink.Route{LinkIndex: index, Gw: gateway}))
	}
	if err != nil {
		return fmt.Errorf("setting up %s: %w", linkName, err)
	}
	return nil
}

// mendLink sets the link up again if a command has left the agent no way to answer.
// Connecting a UDP socket finds that out, and sends nothing.
func mendLink() {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(socket)
	if unix.Bind(socket, &unix.SockaddrInet4{Addr: netip.MustParseAddr(wire.Guest4).As4()}) != nil ||
		unix.Connect(socket, &unix.SockaddrInet4{Addr: netip.MustParseAddr(wire.Host4).As4()}) != nil {
		_ = configureLink() // failing that, the host's timeout ends the VM
	}
}

// disableOffloads makes each frame one finished packet, even if the VMM would take
// larger ones: the guard counts and caps what it sees.
func disableOffloads() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	for _, command := range []uint32{unix.ETHTOOL_STSO, unix.ETHTOOL_STXCSUM} {
		request := struct {
			name  [unix.IFNAMSIZ]byte
			value *[2]uint32
			_     [16]byte
		}{value: &[2]uint32{command, 0}}
		copy(request.name[:], linkName)
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(socket), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request)))
		if errno != 0 && errno != unix.EOPNOTSUPP {
			return errno
		}
	}
	return nil
}
