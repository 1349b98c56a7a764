package nft

import (
	"fmt"
	"net"
	"net/netip"
)

// A Term is one match or statement of a rule.
type Term interface{ String() string }

type compare struct {
	text        string
	field       Field
	mask, value []byte
	not         bool
}

func (c compare) String() string { return c.text }

// Is matches packets whose field has the value.
func (f Field) Is(v Value) Term {
	return compare{f.text + " " + v.text, f, nil, v.raw, false}
}

// IsNot matches packets that have the field, with another value.
func (f Field) IsNot(v Value) Term {
	return compare{f.text + " != " + v.text, f, nil, v.raw, true}
}

// Has matches when any of the bits is set.
func (f Field) Has(bits Value) Term {
	return compare{f.text + " " + bits.text, f, bits.raw, make([]byte, f.size), true}
}

// HasAll matches when all of the bits are set.
func (f Field) HasAll(bits Value) Term {
	return compare{fmt.Sprintf("%s & %s == %[2]s", f.text, bits.text), f, bits.raw, bits.raw, false}
}

// MaskedIs matches when the masked bits of a byte equal value.
func (f Field) MaskedIs(mask, value uint8) Term {
	return compare{fmt.Sprintf("%s & %#x == %#x", f.text, mask, value), f, []byte{mask}, []byte{value}, false}
}

// MaskedIsNot matches when the masked bits of a byte differ from value.
func (f Field) MaskedIsNot(mask, value uint8) Term {
	return compare{fmt.Sprintf("%s & %#x != %#x", f.text, mask, value), f, []byte{mask}, []byte{value}, true}
}

// Within matches the addresses of a prefix.
func (f Field) Within(p netip.Prefix) Term {
	return compare{f.text + " " + p.String(), f, net.CIDRMask(p.Bits(), p.Addr().BitLen()), p.Addr().AsSlice(), false}
}

type lookup struct {
	set    *Set
	fields []Field
}

// Holds matches packets whose fields are a key of the set. If the set maps to
// marks, the packet is given the key's mark; if to chains, it goes on in the key's.
func (s *Set) Holds(fields ...Field) Term { return lookup{s, fields} }

func (l lookup) String() string {
	key := keyText(l.fields)
	if l.set.Gotos {
		return key + " vmap @" + l.set.Name
	}
	if l.set.Marks {
		return fmt.Sprintf("meta mark set %s map @%s", key, l.set.Name)
	}
	return key + " @" + l.set.Name
}

func keyText(fields []Field) string {
	return join(fields, " . ", func(f Field) string { return f.text })
}

type assign struct {
	field Field
	value Value
}

// Set gives PacketMark or FlowMark a value.
func (f Field) Set(v Value) Term { return assign{f, v} }

func (a assign) String() string { return a.field.text + " set " + a.value.text }

// A Limit is a token bucket. It matches packets within the rate or, with Over, beyond it.
type Limit struct {
	Rate      uint64 // a second, unless PerMinute
	PerMinute bool
	Burst     uint32
	Bytes     bool
	Over      bool
}

func (l Limit) String() string {
	over := ""
	if l.Over {
		over = "over "
	}
	unit := "second"
	if l.PerMinute {
		unit = "minute"
	}
	if l.Bytes {
		return fmt.Sprintf("limit rate %s%d bytes/%s burst %d bytes", over, l.Rate, unit, l.Burst)
	}
	return fmt.Sprintf("limit rate %s%d/%s burst %d packets", over, l.Rate, unit, l.Burst)
}

// A Meter is a Limit for each value of some fields. It does not match when its set is full.
type Meter struct {
	Set   *Set
	Key   []Field
	Limit Limit
}

const meterSeconds = 2

func (m Meter) String() string {
	return fmt.Sprintf("update @%s { %s timeout %ds %s }", m.Set.Name, keyText(m.Key), meterSeconds, m.Limit)
}

// Over matches once that many bytes have reached it.
type Over uint64

func (o Over) String() string { return fmt.Sprintf("quota over %d bytes", uint64(o)) }

// Count adds the packet to a named counter.
type Count string

func (c Count) String() string { return fmt.Sprintf("counter name %q", string(c)) }

// Expire gives a new connection the named Timeouts.
type Expire string

func (e Expire) String() string { return fmt.Sprintf("ct timeout set %q", string(e)) }

// Log sends the packet to an NFLOG group.
type Log struct {
	Group  uint16
	Prefix string
}

func (l Log) String() string { return fmt.Sprintf("log prefix %q group %d", l.Prefix, l.Group) }

// NAT rewrites the source, or the destination, of a connection.
type NAT struct {
	To          netip.Addr
	Port        uint16 // unchanged, if zero
	Destination bool
}

func (n NAT) String() string {
	kind, family := "snat", "ip"
	if n.Destination {
		kind = "dnat"
	}
	if n.To.Is6() {
		family = "ip6"
	}
	if n.Port != 0 {
		return fmt.Sprintf("%s %s to %s", kind, family, netip.AddrPortFrom(n.To, n.Port))
	}
	return fmt.Sprintf("%s %s to %s", kind, family, n.To)
}

// ClampMSS lowers the largest segment that a SYN asks for. The kernel never raises it.
type ClampMSS uint16

func (m ClampMSS) String() string { return fmt.Sprintf("tcp option maxseg size set %d", uint16(m)) }

// A Word is a statement without arguments.
type Word string

// The words.
const (
	Accept     Word = "accept"
	Drop       Word = "drop"
	Return     Word = "return"
	Masquerade Word = "masquerade"
	NoTrack    Word = "notrack"
)

func (w Word) String() string { return string(w) }

// Jump runs a chain and comes back.
type Jump string

func (j Jump) String() string { return "jump " + string(j) }

// Goto continues in another chain.
type Goto string

func (g Goto) String() string { return "goto " + string(g) }

// A Note ends a rule with a comment for the reader. The kernel does not get it.
type Note string

func (n Note) String() string { return "# " + string(n) }
