package nft

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

var datatypes = map[Type]nftables.SetDatatype{
	TypeFamily: nftables.TypeNFProto, TypeProtocol: nftables.TypeInetProto, TypePort: nftables.TypeInetService,
	TypeMark: nftables.TypeMark, TypeInterface: nftables.TypeIFName,
	IPv4.Address: nftables.TypeIPAddr, IPv6.Address: nftables.TypeIP6Addr,
}

// kernel returns the library's form of the set. The library would draw an ID
// from a counter that has no lock, so the caller chooses one.
func (s *Set) kernel(table *nftables.Table, id uint32) *nftables.Set {
	k := &nftables.Set{
		Table: table, ID: id, Name: s.Name, KeyType: datatypes[s.Key[0]], Interval: s.Interval,
		HasTimeout: s.Expiring || s.Meter > 0, Dynamic: s.Meter > 0, Size: s.Meter,
	}
	if s.Fixed {
		k.Size = uint32(len(s.Elements))
	}
	if len(s.Key) > 1 {
		var types []nftables.SetDatatype
		for _, t := range s.Key {
			types = append(types, datatypes[t])
		}
		k.KeyType, k.Concatenation = nftables.MustConcatSetType(types...), s.Interval
	} else if s.Key[0] == TypeInterface {
		k.KeyByteOrder = binaryutil.NativeEndian
	}
	if s.Marks {
		k.IsMap, k.DataType = true, nftables.TypeMark
	} else if s.Gotos {
		k.IsMap, k.DataType = true, nftables.TypeVerdict
	}
	return k
}

func (s *Set) kernelElements() []nftables.SetElement {
	out := make([]nftables.SetElement, 0, len(s.Elements))
	for _, e := range s.Elements {
		k := nftables.SetElement{Key: s.appendKey(nil, e.From)}
		if s.Marks {
			k.Val = hostToNetwork(Mark(e.Mark).raw)
		} else if s.Gotos {
			k.VerdictData, k.Val = &expr.Verdict{Kind: expr.VerdictGoto, Chain: e.Chain}, gotoData(e.Chain)
		}
		if !e.Until.IsZero() {
			// The kernel counts in ticks, and takes a timeout of none as for ever.
			if k.Timeout = time.Until(e.Until); k.Timeout < 10*time.Millisecond {
				continue
			}
		}
		if s.Interval && len(s.Key) > 1 {
			k.KeyEnd = s.appendKey(nil, e.To)
		}
		out = append(out, k)
		if s.Interval && len(s.Key) == 1 {
			// A plain interval ends at an element of its own, one past its last address.
			if last, _ := netip.AddrFromSlice(e.To[0].raw); last.Next().IsValid() {
				out = append(out, nftables.SetElement{Key: last.Next().AsSlice(), IntervalEnd: true})
			}
		}
	}
	return out
}

// gotoData is a goto as the kernel lists it, which the library does not decode.
func gotoData(chain string) []byte {
	data := netlink.NewAttributeEncoder()
	data.ByteOrder = binary.BigEndian
	data.Int32(unix.NFTA_VERDICT_CODE, unix.NFT_GOTO)
	data.String(unix.NFTA_VERDICT_CHAIN, chain)
	encoded, _ := data.Encode() // it fails only for a name of 64 KiB
	return encoded
}

// addElements splits the elements over messages, since the library lets the
// 16-bit length of a long one wrap around.
func addElements(c *nftables.Conn, k *nftables.Set, elements []nftables.SetElement) error {
	for chunk := range slices.Chunk(elements, 512) {
		if err := c.SetAddElements(k, chunk); err != nil {
			return err
		}
	}
	return nil
}

// checkElements compares every element. One lost end would widen an interval
// to the top of the address space.
func checkElements(c *nftables.Conn, table *nftables.Table, s *Set) error {
	type identity struct {
		key, end, value string
		closes, expires bool
	}
	identify := func(e nftables.SetElement) identity {
		if e.KeyEnd == nil {
			e.KeyEnd = e.Key
		}
		return identity{string(e.Key), string(e.KeyEnd), string(e.Val), e.IntervalEnd, e.Timeout > 0}
	}
	installed := s.kernelElements()
	want := make(map[identity]time.Duration, len(installed))
	for _, e := range installed {
		want[identify(e)] = e.Timeout
	}
	got, err := c.GetSetElements(s.kernel(table, 1))
	if err != nil {
		return fmt.Errorf("read set %s: %w", s.Name, err)
	}
	for _, e := range got {
		if _, ok := want[identify(e)]; !ok && (e.Timeout == 0 || e.Expires > time.Second) {
			return fmt.Errorf("set %s holds %x, which was not installed", s.Name, e.Key)
		}
		delete(want, identify(e))
	}
	for id, timeout := range want {
		if timeout == 0 { // the others may have expired meanwhile
			return fmt.Errorf("set %s lacks %x", s.Name, id.key)
		}
	}
	return nil
}
