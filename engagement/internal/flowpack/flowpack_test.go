package flowpack

import (
	"encoding/hex"
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"engage/engagement"
	"engage/engagement/internal/flowtest"
)

func unpacked(packed []byte) (flows []engagement.Flow, err error) {
	err = Unpack(packed, func(f *engagement.Flow) { flows = append(flows, *f) })
	return flows, err
}

func TestFlowsComeBackAsTheyWent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		some := rapid.SliceOfN(flowtest.Flow(), 1, 5).Draw(t, "some")
		flows := rapid.SliceOf(rapid.SampledFrom(some)).Draw(t, "flows")
		packed, err := Pack(flows)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := unpacked(packed); err != nil || !slices.Equal(got, flows) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

// stored is a batch of version 1, which every later release must read.
const stored = "" +
	"0128b52ffd4400f20145090022113e35606b03ef53ae1e6256702520f380ff554f0704e026a69d3edfe4e55e6be94f913312f4577d66b6b35c56dabe3916d144499999c80fd1" +
	"fab04054ac2612678241a9a006382a8029c6488a1328348184d58144431242819f10f484c04f48013da128b9b0e8a0f0082502a2284a5114a518891902110382ea216e4c050c" +
	"b5db5e87a6dfedf9cec5349acfbb7c26b315a37d32e25785fbeee7b9efd2a91dbdb43b984b9ef79a66328cb39bb76de8a59acd2eaf518ead15fb7c679b76e9e6f29765b1d8b2" +
	"205c97c6b8cb77597fbedaccb6bddd25cff7b5dde53fef79f46a1a86d5cb2b304fe6c99c7071e5e2cac5cc9f6fef6e0d8758a026021000f8f6416b93f1badc3ed34ce001a9d6" +
	"4000166bba995f94899a03f8c98bd6a8598cc82a0c32a736edc02832ab7e6738"

func storedFlows() []engagement.Flow {
	at := time.Date(2027, 1, 11, 8, 0, 0, 1000, time.UTC)
	return []engagement.Flow{
		{
			First: at, Last: at.Add(time.Second), Address: netip.MustParseAddr("203.0.113.7"), Port: 443, Protocol: "tcp", GuestPort: 40000, Verdict: engagement.Allowed,
			NATAddress: netip.MustParseAddr("192.0.2.1"), NATPort: 40001, Packets: 5, Bytes: 600, ReplyPackets: 4, ReplyBytes: 3000, Run: "run-1",
		},
		{First: at, Last: at, Address: netip.MustParseAddr("2001:db8::1"), Port: 22, Protocol: "udp", Verdict: engagement.Blocked, Packets: 1, Bytes: 60},
		{First: at.Add(-time.Second), Last: at, Summary: true, Verdict: engagement.Throttled, Packets: 1000},
	}
}

func TestAStoredBatchIsReadAndItsDamageIsSeen(t *testing.T) {
	packed, _ := hex.DecodeString(stored)
	if got, err := unpacked(packed); err != nil || !slices.Equal(got, storedFlows()) {
		now, _ := Pack(storedFlows())
		t.Fatalf("got %+v, %v; today it packs as %x", got, err, now)
	}
	for i := range packed {
		if _, err := unpacked(packed[:i]); !errors.Is(err, ErrDamaged) {
			t.Errorf("cut to %d bytes, it gives %v", i, err)
		}
		changed := slices.Clone(packed)
		changed[i] ^= 1
		if got, err := unpacked(changed); !errors.Is(err, ErrDamaged) && !slices.Equal(got, storedFlows()) {
			t.Errorf("with byte %d changed, it gives %+v, %v", i, got, err)
		}
	}
}

// Whoever can write to the database can also mend the checksum.
func TestAnyContentsAreReadOrRefused(t *testing.T) {
	packed, _ := hex.DecodeString(stored)
	plain, _ := decoder().DecodeAll(packed[1:], nil)
	rapid.Check(t, func(t *rapid.T) {
		changed := slices.Clone(plain)
		for range rapid.IntRange(1, 3).Draw(t, "changes") {
			changed[len(changed)-1-rapid.IntRange(0, len(changed)-1).Draw(t, "place")] = rapid.Byte().Draw(t, "byte")
		}
		if _, err := unpacked(encoder().EncodeAll(changed, []byte{version})); err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
	})
}
