package lab

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

// Packet is an IP packet that reached a host.
type Packet struct {
	Time             time.Time // by the kernel's clock, on arrival
	Src, Dst         netip.Addr
	Length           int    // of the whole IP packet
	SrcPort, DstPort uint16 // of TCP and UDP; zero in fragments after the first
	Protocol         uint8  // after any extension headers; ICMPv6 is 58
	TCPFlags         uint8
	ICMPType         uint8
	Fragment         bool
}

func (p Packet) String() string {
	return fmt.Sprintf("%s %s > %s protocol %d, %d bytes", p.Time.Format("15:04:05.000000"),
		netip.AddrPortFrom(p.Src, p.SrcPort), netip.AddrPortFrom(p.Dst, p.DstPort), p.Protocol, p.Length)
}

// decode fills in what the first bytes of a packet tell. A malformed packet
// still counts as one that arrived, so nothing here can fail.
func (p *Packet) decode(b []byte) {
	switch {
	case len(b) >= 20 && b[0]>>4 == 4:
		p.Src, p.Dst = netip.AddrFrom4([4]byte(b[12:])), netip.AddrFrom4([4]byte(b[16:]))
		p.Protocol = b[9]
		fragment := binary.BigEndian.Uint16(b[6:])
		p.Fragment = fragment&0x3fff != 0
		if fragment&0x1fff == 0 {
			p.decodeTransport(skip(b, int(b[0]&0xf)*4))
		}
	case len(b) >= 40 && b[0]>>4 == 6:
		p.Src, p.Dst = netip.AddrFrom16([16]byte(b[8:])), netip.AddrFrom16([16]byte(b[24:]))
		p.Protocol = b[6]
		p.decodeTransport(p.skipExtensions(b[40:]))
	}
}

func (p *Packet) skipExtensions(b []byte) []byte {
	for len(b) >= 8 {
		switch p.Protocol {
		case unix.IPPROTO_HOPOPTS, unix.IPPROTO_ROUTING, unix.IPPROTO_DSTOPTS:
			p.Protocol, b = b[0], skip(b, (int(b[1])+1)*8)
		case unix.IPPROTO_FRAGMENT:
			p.Protocol, p.Fragment = b[0], true
			if binary.BigEndian.Uint16(b[2:])>>3 != 0 {
				return nil
			}
			b = b[8:]
		default:
			return b
		}
	}
	return b
}

func (p *Packet) decodeTransport(b []byte) {
	if len(b) < 4 {
		return
	}
	switch p.Protocol {
	case unix.IPPROTO_TCP, unix.IPPROTO_UDP:
		p.SrcPort, p.DstPort = binary.BigEndian.Uint16(b), binary.BigEndian.Uint16(b[2:])
		if p.Protocol == unix.IPPROTO_TCP && len(b) > 13 {
			p.TCPFlags = b[13]
		}
	case unix.IPPROTO_ICMP, unix.IPPROTO_ICMPV6:
		p.ICMPType = b[0]
	}
}

func skip(b []byte, n int) []byte { return b[min(n, len(b)):] }

// housekeeping reports whether the router's kernel sent p to run the link:
// multicast membership or neighbour discovery. The same message aimed at one of
// a host's ranges is a probe like any other.
func (p *Packet) housekeeping() bool {
	if !p.Dst.IsLinkLocalMulticast() && !links6.Contains(p.Dst) && (!p.Dst.Is6() || !p.Dst.IsLinkLocalUnicast()) {
		return false
	}
	const firstMLD, lastND, reportMLDv2 = 130, 137, 143
	return p.Protocol == unix.IPPROTO_IGMP || p.Protocol == unix.IPPROTO_ICMPV6 &&
		(p.ICMPType >= firstMLD && p.ICMPType <= lastND || p.ICMPType == reportMLDv2)
}
