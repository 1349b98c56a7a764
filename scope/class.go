package scope

import (
	"math/big"
	"net/netip"
	"strings"

	"go4.org/netipx"
	"golang.org/x/net/publicsuffix"
)

// A Class is a kind of address that has a rule of its own. An address in no
// class is public, as the documentation ranges are.
type Class string

// The classes.
const (
	// ClassNever is loopback, unspecified, multicast and reserved space.
	ClassNever Class = "never"
	// ClassWrapped is IPv6 that carries an IPv4 address past the IPv4 rules.
	ClassWrapped Class = "wrapped"
	// ClassOwn is the link between a guest and its worker.
	ClassOwn Class = "own"
	// ClassMetadata is a cloud's metadata service, which hands out credentials.
	ClassMetadata Class = "metadata"
	// ClassPrivate is space whose meaning depends on the network one is in.
	ClassPrivate Class = "private"
)

// A Block is one row of the address table.
type Block struct {
	Class  Class        `json:"class"`
	Prefix netip.Prefix `json:"prefix"`
	Name   string       `json:"name"`

	first, last netip.Addr
}

func block(class Class, prefix, name string) Block {
	p := netip.MustParsePrefix(prefix)
	return Block{class, p, name, p.Addr(), netipx.PrefixLastIP(p)}
}

// addressTable is the only list of special addresses. Where blocks nest, the
// stricter comes first.
var addressTable = []Block{
	block(ClassNever, "0.0.0.0/8", "unspecified"),
	block(ClassNever, "127.0.0.0/8", "loopback"),
	block(ClassNever, "224.0.0.0/4", "multicast"),
	block(ClassNever, "240.0.0.0/4", "reserved"),
	block(ClassNever, "::/128", "unspecified"),
	block(ClassNever, "::1/128", "loopback"),
	block(ClassNever, "ff00::/8", "multicast"),

	block(ClassWrapped, "::/96", "IPv4-compatible"),
	block(ClassWrapped, "::ffff:0:0/96", "IPv4-mapped"),
	block(ClassWrapped, "::ffff:0:0:0/96", "IPv4-translated"),
	block(ClassWrapped, "64:ff9b::/96", "NAT64"),
	block(ClassWrapped, "64:ff9b:1::/48", "NAT64"),
	block(ClassWrapped, "2001::/32", "Teredo"),
	block(ClassWrapped, "2002::/16", "6to4"),

	block(ClassOwn, "fd65:6e67:6167::/64", "guest link"),

	block(ClassMetadata, "100.100.100.200/32", "cloud metadata"),
	block(ClassMetadata, "168.63.129.16/32", "cloud metadata"),
	block(ClassMetadata, "169.254.42.42/32", "cloud metadata"),
	block(ClassMetadata, "169.254.169.254/32", "cloud metadata"),
	block(ClassMetadata, "169.254.170.2/32", "cloud metadata"),
	block(ClassMetadata, "169.254.170.23/32", "cloud metadata"),
	block(ClassMetadata, "fd00:42::42/128", "cloud metadata"),
	block(ClassMetadata, "fd00:c1::a9fe:a9fe/128", "cloud metadata"),
	block(ClassMetadata, "fd00:ec2::23/128", "cloud metadata"),
	block(ClassMetadata, "fd00:ec2::254/128", "cloud metadata"),
	block(ClassMetadata, "fd20:ce::254/128", "cloud metadata"),

	block(ClassPrivate, "10.0.0.0/8", "RFC 1918"),
	block(ClassPrivate, "100.64.0.0/10", "CGNAT"),
	block(ClassPrivate, "169.254.0.0/16", "link-local"),
	block(ClassPrivate, "172.16.0.0/12", "RFC 1918"),
	block(ClassPrivate, "192.168.0.0/16", "RFC 1918"),
	block(ClassPrivate, "fc00::/7", "unique local"),
	block(ClassPrivate, "fe80::/10", "link-local"),
	block(ClassPrivate, "fec0::/10", "site-local"),
}

func (b *Block) String() string { return rangeString(b.first, b.last) + " (" + b.Name + ")" }

func (b *Block) touches(first, last netip.Addr) bool {
	return first.Is4() == b.first.Is4() && !last.Less(b.first) && !b.last.Less(first)
}

func (b *Block) holds(first, last netip.Addr) bool {
	return !first.Less(b.first) && !b.last.Less(last)
}

// blockOf returns the strictest block that holds addr, or nil if it is public.
func blockOf(addr netip.Addr) *Block {
	for i := range addressTable {
		if b := &addressTable[i]; b.holds(addr, addr) {
			return b
		}
	}
	return nil
}

// Facts are what the address table knows about an entry. They are the input to
// the policies, which need do no arithmetic on addresses.
type Facts struct {
	// Inside are the blocks that hold the whole entry.
	Inside []Block `json:"inside,omitempty"`
	// Straddles are the blocks that hold only a part of it.
	Straddles []Block `json:"straddles,omitempty"`
	// Large is set for more addresses than a /16, or an IPv6 /48.
	Large bool `json:"large,omitempty"`
	// PublicSuffix is set for a name below which unrelated parties register.
	PublicSuffix bool `json:"public_suffix,omitempty"`
}

var (
	largeIPv4 = big.NewInt(1 << 16)
	largeIPv6 = new(big.Int).Lsh(big.NewInt(1), 128-48)
)

// Facts looks e up in the address table.
func (e *Entry) Facts() Facts {
	var f Facts
	if e.IsName() {
		f.PublicSuffix = isPublicSuffix(strings.TrimPrefix(e.Host, "*."))
		return f
	}
	for i := range addressTable {
		switch b := &addressTable[i]; {
		case !b.touches(e.First, e.Last):
		case b.holds(e.First, e.Last):
			f.Inside = append(f.Inside, *b)
		default:
			f.Straddles = append(f.Straddles, *b)
		}
	}
	limit := largeIPv6
	if e.First.Is4() {
		limit = largeIPv4
	}
	f.Large = e.First != e.Last && countAddrs(e.First, e.Last).Cmp(limit) > 0
	return f
}

// isPublicSuffix reports whether the names directly below domain belong to
// different owners. A top-level label that the list does not know, such as
// "corp", is somebody's internal domain and not a registry.
func isPublicSuffix(domain string) bool {
	suffix, icann := publicsuffix.PublicSuffix("x." + domain)
	return len(suffix) >= len(domain) && (icann || strings.Contains(suffix, "."))
}

// countAddrs returns how many addresses there are from first to last.
func countAddrs(first, last netip.Addr) *big.Int {
	n := new(big.Int).SetBytes(last.AsSlice())
	n.Sub(n, new(big.Int).SetBytes(first.AsSlice()))
	return n.Add(n, big.NewInt(1))
}
