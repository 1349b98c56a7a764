//go:build linux

package guest

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"engage/vm/internal/wire"
)

// lanes are the classes of the queue below the bucket. They are changed in place,
// so that what waits in them is not lost.
type lanes struct {
	link    int
	classes map[wire.Addresses]class
	// order is what the filters lead to. There are two sets of those, made in turn, so
	// that no packet comes when there is none.
	order []wire.Addresses
	turn  uint16
	// segments is the most that TCP may hand over as one packet.
	segments int
}

type class struct {
	handle  uint32
	packets float64
}

// newLanes makes the queue, with no lane yet.
func newLanes(link int) (*lanes, error) {
	l := &lanes{link: link, classes: map[wire.Addresses]class{}}
	return l, netlink.QdiscAdd(netlink.NewHtb(netlink.QdiscAttrs{LinkIndex: link, Handle: sorter, Parent: inBucket}))
}

func (l *lanes) set(want []wire.Lane) error {
	if err := l.setClasses(want); err != nil {
		return fmt.Errorf("making the lanes: %w", err)
	}
	order, slowest := make([]wire.Addresses, len(want)), math.Inf(1)
	for i, lane := range want {
		order[i], slowest = lane.Addresses, min(slowest, lane.Packets)
	}
	// Segments that are handed over together leave together, and must fit the host's burst.
	if segments := int(min(max(slowest/burstsASecond, 1), math.MaxUint16)); segments != l.segments {
		if err := netlink.LinkSetGSOMaxSegs(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: l.link}}, segments); err != nil {
			return fmt.Errorf("bounding segments: %w", err)
		}
		l.segments = segments
	}
	if slices.Equal(order, l.order) {
		return nil
	}
	if err := l.sort(order); err != nil {
		return fmt.Errorf("sorting packets into lanes: %w", err)
	}
	return nil
}

// setClasses makes or changes the class of each lane.
func (l *lanes) setClasses(want []wire.Lane) error {
	var requests []byte
	for _, lane := range want {
		c, exists := l.classes[lane.Addresses]
		if !exists {
			c.handle = l.freeHandle()
		}
		if !exists || c.packets != lane.Packets {
			requests = append(requests, l.classRequest(c.handle, lane.Packets)...)
			l.classes[lane.Addresses] = class{handle: c.handle} // at a rate that is in doubt until the kernel has answered
		}
	}
	if err := configure(requests); err != nil {
		return err
	}
	for _, lane := range want {
		l.classes[lane.Addresses] = class{l.classes[lane.Addresses].handle, lane.Packets}
	}
	return nil
}

// classRequest counts each packet as a full frame, as the bucket does.
func (l *lanes) classRequest(handle uint32, packets float64) []byte {
	rate := nl.TcRateSpec{Rate: uint32(min(max(packets*fullFrame, 1), math.MaxUint32)), Mpu: fullFrame, Linklayer: nl.LINKLAYER_ETHERNET}
	const burst = 1e9 / burstsASecond / 64 // in ticks of 64 ns
	settings := nl.TcHtbCopt{Rate: rate, Ceil: rate, Buffer: burst, Cbuffer: burst, Quantum: fullFrame}
	options := nl.NewRtAttr(nl.TCA_OPTIONS, nil)
	options.AddRtAttr(nl.TCA_HTB_PARMS, settings.Serialize())
	return request(unix.RTM_NEWTCLASS, nl.TcMsg{Ifindex: int32(l.link), Handle: handle, Parent: sorter}, "htb", options)
}

func (l *lanes) freeHandle() uint32 {
	handle := sorter
	for _, c := range l.classes {
		handle = max(handle, c.handle)
	}
	return handle + 1
}

// filterRequest adds a filter that leads some addresses to a class.
func filterRequest(at netlink.FilterAttrs, to wire.Addresses, class uint32) []byte {
	selector := nl.TcU32Sel{Flags: netlink.TC_U32_TERMINAL, Keys: destinationKeys(to)}
	selector.Nkeys = uint8(len(selector.Keys))
	for i, key := range selector.Keys {
		selector.Keys[i].Val, selector.Keys[i].Mask = nl.Swap32(key.Val), nl.Swap32(key.Mask) // into network order
	}
	options := nl.NewRtAttr(nl.TCA_OPTIONS, nil)
	options.AddRtAttr(nl.TCA_U32_SEL, selector.Serialize())
	options.AddRtAttr(nl.TCA_U32_CLASSID, nl.Uint32Attr(class))
	where := nl.TcMsg{Ifindex: int32(at.LinkIndex), Parent: at.Parent, Info: netlink.MakeHandle(at.Priority, nl.Swap16(at.Protocol))}
	return request(unix.RTM_NEWTFILTER, where, "u32", options)
}

// sort replaces the filters. A class that none leads to stays until the next time, and empties meanwhile.
func (l *lanes) sort(order []wire.Addresses) error {
	filters := func(turn uint16, is4 bool) netlink.FilterAttrs {
		if is4 {
			return netlink.FilterAttrs{LinkIndex: l.link, Parent: sorter, Protocol: unix.ETH_P_IP, Priority: 1 + 2*turn}
		}
		return netlink.FilterAttrs{LinkIndex: l.link, Parent: sorter, Protocol: unix.ETH_P_IPV6, Priority: 2 + 2*turn}
	}
	var requests []byte
	for _, to := range order {
		requests = append(requests, filterRequest(filters(1-l.turn, to.Addr.Is4()), to, l.classes[to].handle)...)
	}
	if err := configure(requests); err != nil {
		return err
	}
	old := l.order
	l.order, l.turn = order, 1-l.turn
	for _, is4 := range []bool{true, false} {
		if slices.ContainsFunc(old, func(to wire.Addresses) bool { return to.Addr.Is4() == is4 }) {
			if err := netlink.FilterDel(&netlink.U32{FilterAttrs: filters(1-l.turn, is4)}); err != nil {
				return err
			}
		}
	}
	for to, c := range l.classes {
		if slices.Contains(old, to) || slices.Contains(order, to) {
			continue
		}
		if err := netlink.ClassDel(&netlink.GenericClass{ClassAttrs: netlink.ClassAttrs{LinkIndex: l.link, Handle: c.handle, Parent: sorter}}); err != nil {
			return err
		}
		delete(l.classes, to)
	}
	return nil
}

// destinationKeys match the packets to some addresses.
func destinationKeys(to wire.Addresses) (keys []netlink.TcU32Key) {
	addr, mask, offset := to.Addr.AsSlice(), to.Mask.AsSlice(), 24
	if to.Addr.Is4() {
		offset = 16
	}
	for i := 0; i < len(addr); i += 4 {
		keys = append(keys, netlink.TcU32Key{Off: int32(offset + i), Val: binary.BigEndian.Uint32(addr[i:]), Mask: binary.BigEndian.Uint32(mask[i:])})
	}
	return keys
}
