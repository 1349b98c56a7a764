package observe

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"

	"engage/egress/internal/netns"
	"engage/egress/internal/nft"
)

// Held receives the SYN-ACKs that a rule has logged and dropped on their way to
// the guest, and sends them on later. The kernel's own queue for that is not in every kernel.
type Held struct {
	log *Log
	// fd sends on the link, past the rules.
	fd int
	to unix.SockaddrLinklayer
}

// An Answer is a SYN-ACK from Far to Near.
type Answer struct {
	Near, Far netip.AddrPort
	// Ack is the number that follows the SYN's.
	Ack    uint32
	packet []byte
}

// OpenHeld starts to receive a group, whose packets are for the neighbour with that address on a link.
func OpenHeld(ns *netns.Namespace, group uint16, link string, neighbour net.HardwareAddr) (*Held, error) {
	found, err := ns.Links.LinkByName(link)
	if err != nil {
		return nil, fmt.Errorf("find %s: %w", link, err)
	}
	h := &Held{to: unix.SockaddrLinklayer{Ifindex: found.Attrs().Index, Halen: uint8(len(neighbour))}}
	copy(h.to.Addr[:], neighbour)
	if err := ns.Do(func() (err error) {
		h.fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		return err
	}); err != nil {
		return nil, fmt.Errorf("open a socket on %s: %w", link, err)
	}
	if h.log, err = openLog(ns, group, 1); err != nil {
		return nil, errors.Join(err, unix.Close(h.fd))
	}
	return h, nil
}

// Follow passes on each answer, until Close.
func (h *Held) Follow(take func(Answer)) {
	for h.log.Wait() == nil {
		_, _ = h.log.Read(func(e Entry) { // an error ends Wait
			if _, tcp := parseIP(e.Start); e.Protocol == nft.TCP && len(tcp) >= 20 && e.Length == len(e.Start) {
				take(Answer{netip.AddrPortFrom(e.Dst, e.DstPort), netip.AddrPortFrom(e.Src, e.SrcPort), binary.BigEndian.Uint32(tcp[8:]), bytes.Clone(e.Start)})
			}
		})
	}
}

// Send lets an answer go on, or else a reset in its place. If it is lost, the guest asks again.
func (h *Held) Send(a Answer, accepted bool) {
	packet, to := bytes.Clone(a.packet), h.to
	_, tcp := parseIP(packet)
	if !accepted {
		tcp[13] = flagRST | flagACK
	}
	// The kernel had left the checksum to the link.
	tcp[16], tcp[17] = 0, 0
	sum := uint32(nft.TCP + len(tcp))
	for _, part := range [][]byte{a.Near.Addr().AsSlice(), a.Far.Addr().AsSlice(), tcp} {
		for i, b := range part {
			sum += uint32(b) << (8 * (1 - i%2))
		}
	}
	for sum > 0xffff {
		sum = sum>>16 + sum&0xffff
	}
	binary.BigEndian.PutUint16(tcp[16:], ^uint16(sum))
	if to.Protocol = etherType(unix.ETH_P_IPV6); a.Near.Addr().Is4() {
		to.Protocol = etherType(unix.ETH_P_IP)
	}
	_ = unix.Sendto(h.fd, packet, 0, &to)
}

// Close ends Follow. Nothing may be sent after it.
func (h *Held) Close() {
	h.log.Close()
	unix.Close(h.fd)
}
