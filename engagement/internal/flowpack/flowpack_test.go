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

func TestFlowsComeBackAsTheyWent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		some := rapid.SliceOfN(flowtest.Flow(), 1, 5).Draw(t, "some")
		flows := rapid.SliceOf(rapid.SampledFrom(some)).Draw(t, "flows")
		packed, err := Pack(flows)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := All(packed); err != nil || !slices.Equal(got, flows) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

// stored is a batch of version 1, which every later release must read.
const stored = "" +
	"0128b52ffd4400f4016d090042513f3850511b00600f73f99fb63c40643940e6ff2f01b9d27560d69648974771b9f66ada53640244559956bb3748d283399a09a29a28293313" +
	"f101d1eab04054ac229226622199a00836aa8029c6488a13283401082b0448062400057a42b013023da104ec8422a482e213c1114208445194a2284af1112f061e07059543d4" +
	"980c6ab7bd0d4dbfdbf39b8b61309f77f90fe792d96ad13e0cceaf09f7ddcf735f65533b7a696f2c973cef35bd641867376fcbd04b359b5d5ea31a5b2bf6f9ce36edd2cce52f" +
	"8b62b14549b82a8d7197efb2fe7cb5996d7bbb4b9eef6bbbcb7fdef3e8d5340cab975f609ecc9359e1e2c9c5938b993fdfdedd18fef0005112011000f896606b9311bbdcf2a6" +
	"99f003d2ad81002ce67533bf28133507f09317ad51b318915518644e6dfa8151648b62c6bf"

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
	if got, err := All(packed); err != nil || !slices.Equal(got, storedFlows()) {
		now, _ := Pack(storedFlows())
		t.Fatalf("got %+v, %v; today it packs as %x", got, err, now)
	}
	for i := range packed {
		if _, err := All(packed[:i]); !errors.Is(err, ErrDamaged) {
			t.Errorf("cut to %d bytes, it gives %v", i, err)
		}
		changed := slices.Clone(packed)
		changed[i] ^= 1
		if got, err := All(changed); !errors.Is(err, ErrDamaged) && !slices.Equal(got, storedFlows()) {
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
		if _, err := All(encoder().EncodeAll(changed, []byte{version})); err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
	})
}
