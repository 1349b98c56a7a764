// Package flowpack is the form in which a batch of flows is sent and stored. A scan's
// flows differ in little but their numbers, so one takes about ten bytes.
//
// # Version 1
//
// The first byte is the version. The rest is one Zstandard frame, with its
// checksum, of these sections, each after its length:
//
//  1. The kinds, each after its length. A kind is a flow in JSON, without its times,
//     its peer's address, its ports, and its packets and bytes.
//  2. The peers' addresses, each after its length: 4, 16, or 0 for none.
//  3. Eleven columns, each a section with one number for each flow: the index of
//     its kind and of its address; first, in microseconds since 1970; last, in
//     microseconds since first; port, guest_port, nat_port, packets, bytes,
//     reply_packets and reply_bytes. Each is written less the one before it in
//     its column, but for nat_port, which is written less guest_port.
//
// Lengths and numbers are the varints of package encoding/binary, and the numbers are signed.
package flowpack

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"engage/engagement"
)

const version = 1

// The columns, in their order.
const (
	kind = iota
	address
	first
	duration
	port
	guestPort
	natPort
	packets
	bytes
	replyPackets
	replyBytes
	columns
)

type row [columns]int64

// base returns what a column of r is written less, when all before it is known.
func (r *row) base(column int, before *row) int64 {
	if column == natPort {
		return r[guestPort] // translation keeps a port where it can
	}
	return before[column]
}

// These are far more than a worker puts in a batch, and bound what a few bytes can unpack to.
const (
	MaxFlows    = 20_000
	maxUnpacked = 64 << 20
)

// Their options are valid, so they cannot fail.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true), zstd.WithWindowSize(64<<10))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxUnpacked))
		return d
	})
)

// kindOf returns a flow without what tells it from the others of a scan.
func kindOf(f engagement.Flow) engagement.Flow {
	f.First, f.Last, f.Address = time.Time{}, time.Time{}, netip.Addr{}
	f.Port, f.GuestPort, f.NATPort, f.Packets, f.Bytes, f.ReplyPackets, f.ReplyBytes = 0, 0, 0, 0, 0, 0, 0
	return f
}

// An index numbers values in the order in which they first come.
type index[T comparable] struct {
	values []T
	known  map[T]int
	last   int
}

func (x *index[T]) of(v T) int64 {
	if len(x.values) == 0 || v != x.values[x.last] {
		var ok bool
		if x.last, ok = x.known[v]; !ok {
			x.last = len(x.values)
			x.values, x.known[v] = append(x.values, v), x.last
		}
	}
	return int64(x.last)
}

// Pack returns the stored form of some flows. It keeps times to the microsecond.
func Pack(flows []engagement.Flow) ([]byte, error) {
	if len(flows) > MaxFlows {
		return nil, fmt.Errorf("a batch has %d flows, and the limit is %d", len(flows), MaxFlows)
	}
	var (
		kinds     = index[engagement.Flow]{known: map[engagement.Flow]int{}}
		addresses = index[netip.Addr]{known: map[netip.Addr]int{}}
		numbers   [columns][]byte
		before    row
	)
	for c := range numbers {
		numbers[c] = make([]byte, 0, 3*len(flows))
	}
	for i := range flows {
		f := &flows[i]
		r := row{
			kinds.of(kindOf(*f)), addresses.of(f.Address), f.First.UnixMicro(), f.Last.UnixMicro() - f.First.UnixMicro(),
			int64(f.Port), int64(f.GuestPort), int64(f.NATPort), f.Packets, f.Bytes, f.ReplyPackets, f.ReplyBytes,
		}
		for c := range columns {
			numbers[c] = binary.AppendVarint(numbers[c], r[c]-r.base(c, &before))
		}
		before = r
	}
	var texts, peers []byte
	for _, k := range kinds.values {
		text, err := json.Marshal(k)
		if err != nil {
			return nil, err
		}
		texts = appendSection(texts, text)
	}
	for _, a := range addresses.values {
		peers = appendSection(peers, a.AsSlice())
	}
	plain := appendSection(appendSection(nil, texts), peers)
	for _, column := range numbers {
		plain = appendSection(plain, column)
	}
	return encoder().EncodeAll(plain, []byte{version}), nil
}

func appendSection(b, section []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(section))), section...)
}

// ErrDamaged is for bytes that Pack did not make.
var ErrDamaged = errors.New("a batch of flows is damaged")

// Unpack gives take each flow in order. The flow is good only during that call, and is not to be changed.
func Unpack(packed []byte, take func(*engagement.Flow)) error {
	b, err := open(packed)
	if err != nil {
		return err
	}
	return b.each(take)
}

func (b batch) each(take func(*engagement.Flow)) error {
	kinds, addresses, numbers := b.kinds, b.addresses, b.numbers
	for before, count := (row{}), 1; len(numbers[kind]) > 0; count++ {
		var r row
		for c := range columns {
			n, size := binary.Varint(numbers[c])
			if size <= 0 {
				return ErrDamaged
			}
			r[c], numbers[c] = n+r.base(c, &before), numbers[c][size:]
		}
		if before = r; count > MaxFlows || uint64(r[kind]) >= uint64(len(kinds)) || uint64(r[address]) >= uint64(len(addresses)) {
			return ErrDamaged
		}
		f := &kinds[r[kind]]
		f.Address, f.First, f.Last = addresses[r[address]], time.UnixMicro(r[first]).UTC(), time.UnixMicro(r[first]+r[duration]).UTC()
		f.Port, f.GuestPort, f.NATPort = int(r[port]), int(r[guestPort]), int(r[natPort])
		f.Packets, f.Bytes, f.ReplyPackets, f.ReplyBytes = r[packets], r[bytes], r[replyPackets], r[replyBytes]
		take(f)
	}
	return nil
}

// All returns all the flows of a batch.
func All(packed []byte) (flows []engagement.Flow, err error) {
	b, err := open(packed)
	if err != nil {
		return nil, err
	}
	// The first column has a byte or more for each.
	flows = make([]engagement.Flow, 0, min(len(b.numbers[kind]), MaxFlows))
	err = b.each(func(f *engagement.Flow) { flows = append(flows, *f) })
	return flows, err
}

// A batch is one that is ready to be read, once.
type batch struct {
	kinds     []engagement.Flow
	addresses []netip.Addr
	numbers   [][]byte
}

func open(packed []byte) (b batch, err error) {
	if len(packed) == 0 || packed[0] != version {
		return b, fmt.Errorf("%w, or is of a version after %d, for which engage must be upgraded", ErrDamaged, version)
	}
	plain, err := decoder().DecodeAll(packed[1:], nil)
	if err != nil {
		return b, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	parts, whole := sections(plain)
	if !whole || len(parts) != 2+columns {
		return b, ErrDamaged
	}
	texts, kindsWhole := sections(parts[0])
	peers, peersWhole := sections(parts[1])
	if !kindsWhole || !peersWhole {
		return b, ErrDamaged
	}
	b = batch{make([]engagement.Flow, len(texts)), make([]netip.Addr, len(peers)), parts[2:]}
	for i, text := range texts {
		if json.Unmarshal(text, &b.kinds[i]) != nil {
			return b, ErrDamaged
		}
	}
	for i, peer := range peers {
		b.addresses[i], _ = netip.AddrFromSlice(peer) // of no bytes, it is none
	}
	return b, nil
}

func sections(b []byte) (list [][]byte, whole bool) {
	for len(b) > 0 {
		length, size := binary.Uvarint(b)
		if size <= 0 || length > uint64(len(b)-size) || len(list) == MaxFlows {
			return nil, false
		}
		list, b = append(list, b[size:][:length]), b[size:][length:]
	}
	return list, true
}
