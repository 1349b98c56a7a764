// Package observe reads what the kernel reports: the packets that rules log, and
// the connections that it begins to track.
package observe

import (
	"encoding/binary"
	"net/netip"

	"engage/egress/internal/nft"
)

// A Tuple is the two ends of a packet. A ping has its identifier for both ports.
type Tuple struct {
	Src, Dst         netip.Addr
	SrcPort, DstPort uint16
	Protocol         uint8
}

// Reverse returns the tuple of a reply.
func (t Tuple) Reverse() Tuple { return Tuple{t.Dst, t.Src, t.DstPort, t.SrcPort, t.Protocol} }

// A Packet is what the first bytes of an IP packet tell.
type Packet struct {
	Tuple
	Length int
	// Quoted is the packet that an ICMP error is about.
	Quoted Tuple
	// Fragment is the identifier that the pieces of a packet share. Only the
	// first has ports; the others are Later.
	Fragment          uint32
	Fragmented, Later bool
	// Accepts says that it is a SYN-ACK.
	Accepts bool
}

// Parse reads as much as there is. The bytes are a guest's or a target's, and a
// malformed packet still has to be counted, so nothing here fails.
func Parse(b []byte) Packet {
	p, rest := parseIP(b)
	if len(rest) > 8 && isError(p.Protocol, rest[0]) {
		quoted, _ := parseIP(rest[8:])
		p.Quoted = quoted.Tuple
	}
	return p
}

func parseIP(b []byte) (p Packet, rest []byte) {
	be := binary.BigEndian
	switch {
	case len(b) >= 20 && b[0]>>4 == 4:
		p.Src, p.Dst = netip.AddrFrom4([4]byte(b[12:])), netip.AddrFrom4([4]byte(b[16:]))
		p.Protocol, p.Length, rest = b[9], int(be.Uint16(b[2:])), skip(b, int(b[0]&15)*4)
		p.Fragment, p.Fragmented, p.Later = uint32(be.Uint16(b[4:])), be.Uint16(b[6:])&0x3fff != 0, be.Uint16(b[6:])&0x1fff != 0
	case len(b) >= 40 && b[0]>>4 == 6:
		p.Src, p.Dst = netip.AddrFrom16([16]byte(b[8:])), netip.AddrFrom16([16]byte(b[24:]))
		p.Protocol, p.Length, rest = b[6], 40+int(be.Uint16(b[4:])), b[40:]
		const fragmentHeader = 44
		if p.Protocol == fragmentHeader && len(rest) >= 8 {
			p.Fragment, p.Fragmented, p.Later = be.Uint32(rest[4:]), true, be.Uint16(rest[2:])>>3 != 0
			p.Protocol, rest = rest[0], rest[8:]
		}
	}
	switch {
	case p.Later:
		return p, nil
	case len(rest) >= 4 && (p.Protocol == nft.TCP || p.Protocol == nft.UDP):
		p.SrcPort, p.DstPort = be.Uint16(rest), be.Uint16(rest[2:])
		const syn, rst, ack = 0x02, 0x04, 0x10
		p.Accepts = p.Protocol == nft.TCP && len(rest) >= 14 && rest[13]&(syn|rst|ack) == syn|ack
	case len(rest) >= 6 && isEcho(p.Protocol, rest[0]):
		p.SrcPort, p.DstPort = be.Uint16(rest[4:]), be.Uint16(rest[4:])
	}
	return p, rest
}

func isEcho(protocol, kind uint8) bool {
	return protocol == nft.ICMP && (kind == 0 || kind == 8) || protocol == nft.ICMPv6 && (kind == 128 || kind == 129)
}

func isError(protocol, kind uint8) bool {
	return protocol == nft.ICMP && (kind >= 3 && kind <= 5 || kind == 11 || kind == 12) || protocol == nft.ICMPv6 && kind < 128
}

func skip(b []byte, n int) []byte { return b[min(n, len(b)):] }
