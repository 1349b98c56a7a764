package flows

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"engage/scope"
)

func TestPortsAreThoseThatWereAdded(t *testing.T) {
	port := rapid.OneOf(rapid.IntRange(-1, 300), rapid.IntRange(65400, 65536))
	rapid.Check(t, func(t *rapid.T) {
		var (
			stored Ports
			want   scope.Ports
		)
		for _, some := range rapid.SliceOfN(rapid.SliceOfN(port, 100, 400), 1, 3).Draw(t, "ports") {
			var fresh Ports
			for _, n := range some {
				if fresh.Add(n); n == int(uint16(n)) {
					want = append(want, scope.PortRange{Proto: scope.UDP, From: uint16(n), To: uint16(n)})
				}
			}
			if err := stored.AddBytes(fresh.Bytes()); err != nil {
				t.Fatal(err)
			}
		}
		if got := stored.Of(scope.UDP); !slices.Equal(got, want.Plus(nil)) {
			t.Fatalf("got %v, want %v", got, want.Plus(nil))
		}
	})
	for _, damaged := range []string{"\x01", "\x80", "\xff\xff\x03\x01", "\x80\x80\x04\x00"} {
		if new(Ports).AddBytes([]byte(damaged)) == nil {
			t.Errorf("%q is read", damaged)
		}
	}
}
