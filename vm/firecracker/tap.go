//go:build linux

package firecracker

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"engage/vm/internal/backend"
	"engage/vm/internal/link"
	"engage/vm/internal/wire"
)

const plainDevice = "plain0"

// prepareTap lets the VMM's user, and no other, open the tap, and takes the
// offloads out of what arrives on it.
func prepareTap(vm *backend.VM) error {
	// A saved VM records the name, and Firecracker would look for that one.
	if vm.Tap != wire.Tap {
		return fmt.Errorf("the tap is named %q, and Firecracker needs %s", vm.Tap, wire.Tap)
	}
	tap, err := link.OpenTap(vm.Namespace, vm.Tap)
	if err != nil {
		return err
	}
	if err := errors.Join(link.Own(tap, vm.UID), tap.Close()); err != nil {
		return fmt.Errorf("giving the tap to the VMM: %w", err)
	}
	namespace, err := os.Open(vm.Namespace)
	if err != nil {
		return err
	}
	defer namespace.Close()
	if err := link.Do(namespace, func() error { return finishFrames(vm.Tap) }); err != nil {
		return fmt.Errorf("turning off the tap's offloads, which needs the modules ifb, sch_ingress, cls_u32 and act_mirred: %w", err)
	}
	return nil
}

// finishFrames makes each frame from the guest final before the guard sees it.
//
// Firecracker always offers offloads, by which a guest leaves work to the host's
// way out: cutting one frame into many packets, and writing a checksum at an
// offset of the guest's choice. Done there, that would follow the guard's counts,
// caps and verdict. So every frame first passes a device that has no offloads.
// The kernel does the work on the way in, and the packets arrive on the tap
// again. They pass every inet hook, but no netdev ingress hook.
func finishFrames(tapName string) error {
	tap, err := netlink.LinkByName(tapName)
	if err != nil {
		return err
	}
	// An earlier VM in this namespace may have left its own.
	ingress := &netlink.Ingress{QdiscAttrs: netlink.QdiscAttrs{LinkIndex: tap.Attrs().Index, Parent: netlink.HANDLE_INGRESS}}
	if old, err := netlink.LinkByName(plainDevice); err == nil {
		_ = netlink.QdiscDel(ingress) // if it stays, adding it fails
		_ = netlink.LinkDel(old)
	}
	plain := &netlink.Ifb{LinkAttrs: netlink.NewLinkAttrs()}
	plain.Name, plain.TxQLen = plainDevice, 10_000
	if err := netlink.LinkAdd(plain); err != nil {
		return err
	}
	// Without an address, the device sends nothing of its own.
	if err := netlink.LinkSetIP6AddrGenMode(plain, nl.IN6_ADDR_GEN_MODE_NONE); err != nil && !errors.Is(err, unix.EAFNOSUPPORT) {
		return err
	}
	return errors.Join(
		dropFeatures(plainDevice),
		netlink.LinkSetUp(plain),
		netlink.QdiscAdd(ingress),
		netlink.FilterAdd(&netlink.U32{ // with no selector, it matches everything
			FilterAttrs: netlink.FilterAttrs{LinkIndex: tap.Attrs().Index, Parent: netlink.MakeHandle(0xffff, 0), Priority: 1, Protocol: unix.ETH_P_ALL},
			Actions:     []netlink.Action{netlink.NewMirredAction(plain.Index)},
		}),
	)
}

// dropFeatures turns off every feature that a device lets go of. The structures
// are ethtool_gfeatures and ethtool_sfeatures, of linux/ethtool.h.
func dropFeatures(device string) error {
	const room = 8 // words of feature bits; the kernel says how many it has
	get := struct {
		command, words uint32
		blocks         [room]struct{ available, _, _, _ uint32 }
	}{command: unix.ETHTOOL_GFEATURES, words: room}
	if err := ethtool(device, unsafe.Pointer(&get)); err != nil {
		return err
	}
	set := struct {
		command, words uint32
		blocks         [room]struct{ change, _ uint32 }
	}{command: unix.ETHTOOL_SFEATURES, words: min(get.words, room)}
	for i, block := range get.blocks {
		set.blocks[i].change = block.available
	}
	return ethtool(device, unsafe.Pointer(&set))
}

func ethtool(device string, data unsafe.Pointer) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request := struct { // ifreq
		name [unix.IFNAMSIZ]byte
		data unsafe.Pointer
		_    [16]byte
	}{data: data}
	copy(request.name[:], device)
	switch unmet, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request))); {
	case errno != 0:
		return errno
	case unmet != 0:
		return fmt.Errorf("%s kept some of its features", device)
	}
	return nil
}
