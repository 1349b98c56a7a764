package nft

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// IP protocol numbers.
const (
	ICMP   = 1
	TCP    = 6
	UDP    = 17
	ICMPv6 = 58
)

// A Type is the type of one field of a set's key.
type Type string

// The types, as nft names them.
const (
	TypeFamily    Type = "nf_proto"
	TypeProtocol  Type = "inet_proto"
	TypePort      Type = "inet_service"
	TypeMark      Type = "mark"
	TypeInterface Type = "ifname"
)

// A Field is something that a rule can read from a packet.
type Field struct {
	text   string
	source source
	key    uint32 // the kernel's number for it, or its offset in a header
	size   uint32
	family uint8 // if not zero, only packets of this family have the field
}

type source int

const (
	fromMeta source = iota
	fromConntrack
	fromNetwork
	fromTransport
	fromRoute
)

// The fields that both families have.
var (
	FamilyOf   = Field{"meta nfproto", fromMeta, 15, 1, 0}
	Transport  = Field{"meta l4proto", fromMeta, 16, 1, 0}
	PacketMark = Field{"meta mark", fromMeta, 3, 4, 0}
	In         = Field{"iifname", fromMeta, 6, 16, 0}
	Out        = Field{"oifname", fromMeta, 7, 16, 0}
	State      = Field{"ct state", fromConntrack, 0, 4, 0}
	Direction  = Field{"ct direction", fromConntrack, 1, 1, 0}
	Status     = Field{"ct status", fromConntrack, 2, 4, 0}
	FlowMark   = Field{"ct mark", fromConntrack, 3, 4, 0}
	SrcPort    = Field{"th sport", fromTransport, 0, 2, 0}
	DstPort    = Field{"th dport", fromTransport, 2, 2, 0}
	TCPFlags   = Field{"@th,104,8", fromTransport, 13, 1, 0}
	ICMPv6Type = Field{"icmpv6 type", fromTransport, 0, 1, 0}
	ICMPType   = Field{"icmp type", fromTransport, 0, 1, 0}
	FirstByte  = Field{"@nh,0,8", fromNetwork, 0, 1, 0}
	DstKind    = Field{"fib daddr type", fromRoute, 0, 4, 0}
)

// TransportByte is the byte of the transport header at that offset.
func TransportByte(offset uint32) Field {
	return Field{fmt.Sprintf("@th,%d,8", 8*offset), fromTransport, offset, 1, 0}
}

// A Family is IPv4 or IPv6, with the fields of its header.
type Family struct {
	Suffix   string // "4" or "6"
	Value    Value  // of FamilyOf
	Address  Type
	ICMP     uint8
	Src, Dst Field
	// Next is the protocol that the fixed header names: in IPv6, perhaps an extension header.
	Next, Hops Field
}

// The families. Families lists IPv4 first.
var (
	IPv4 = Family{
		"4", Value{"ipv4", []byte{2}}, "ipv4_addr", ICMP,
		Field{"ip saddr", fromNetwork, 12, 4, 2}, Field{"ip daddr", fromNetwork, 16, 4, 2},
		Field{"ip protocol", fromNetwork, 9, 1, 2}, Field{"ip ttl", fromNetwork, 8, 1, 2},
	}
	IPv6 = Family{
		"6", Value{"ipv6", []byte{10}}, "ipv6_addr", ICMPv6,
		Field{"ip6 saddr", fromNetwork, 8, 16, 10}, Field{"ip6 daddr", fromNetwork, 24, 16, 10},
		Field{"ip6 nexthdr", fromNetwork, 6, 1, 10}, Field{"ip6 hoplimit", fromNetwork, 7, 1, 10},
	}
	Families = [2]Family{IPv4, IPv6}
)

// Index returns the place of addr's family in Families.
func Index(addr netip.Addr) int {
	if addr.Is4() {
		return 0
	}
	return 1
}

// A Value is a constant, as nft writes it and as the kernel holds it.
type Value struct {
	text string
	raw  []byte
}

// Values of Direction and DstKind, and bits of State and Status.
var (
	Original = Value{"original", []byte{0}}
	Reply    = Value{"reply", []byte{1}}
	Local    = native("local", 2)

	Related   = native("related", 4)
	New       = native("new", 8)
	Untracked = native("invalid,untracked", 1|64)
	Stray     = native("invalid,related,untracked", 1|4|64)
	Known     = native("established,related", 2|4)
	Diverted  = native("dnat", 32)
)

func native(text string, v uint32) Value {
	return Value{text, binary.NativeEndian.AppendUint32(nil, v)}
}

func hostToNetwork(raw []byte) []byte {
	return binary.BigEndian.AppendUint32(nil, binary.NativeEndian.Uint32(raw))
}

// Mark is a value of PacketMark or FlowMark.
func Mark(m uint32) Value { return native(fmt.Sprintf("%#x", m), m) }

// Byte is a value of a one-byte field.
func Byte(b uint8) Value { return Value{strconv.Itoa(int(b)), []byte{b}} }

// Addr is an address.
func Addr(a netip.Addr) Value { return Value{a.String(), a.AsSlice()} }

// Port is a port.
func Port(p uint16) Value { return Value{strconv.Itoa(int(p)), []byte{byte(p >> 8), byte(p)}} }

var protocolNames = map[uint8]string{ICMP: "icmp", TCP: "tcp", UDP: "udp", ICMPv6: "icmpv6"}

// Protocol is an IP protocol.
func Protocol(p uint8) Value {
	if name, ok := protocolNames[p]; ok {
		return Value{name, []byte{p}}
	}
	return Byte(p)
}

// Interface is the name of an interface.
func Interface(name string) Value {
	return Value{`"` + name + `"`, []byte(name + strings.Repeat("\x00", max(0, 16-len(name))))}
}

// Interfaces stands for every name that begins with prefix.
func Interfaces(prefix string) Value { return Value{`"` + prefix + `*"`, []byte(prefix)} }
