package wire

import (
	"net/netip"
	"testing"
)

func TestWithin(t *testing.T) {
	lane := func(addr string, packets float64) []Lane {
		return []Lane{{Addresses{Addr: netip.MustParseAddr(addr)}, packets}}
	}
	limit := Pace{Packets: 100, Lanes: lane("192.0.2.1", 20)}
	for name, c := range map[string]struct {
		pace Pace
		want bool
	}{
		"the same":          {limit, true},
		"slower":            {Pace{Packets: 50, Bytes: 1000, Lanes: lane("192.0.2.1", 10)}, true},
		"faster":            {Pace{Packets: 101, Lanes: limit.Lanes}, false},
		"with no limit":     {Pace{Lanes: limit.Lanes}, false},
		"faster on a lane":  {Pace{Packets: 50, Lanes: lane("192.0.2.1", 21)}, false},
		"with another lane": {Pace{Packets: 50, Lanes: lane("192.0.2.2", 10)}, false},
		"without the lane":  {Pace{Packets: 50}, false},
	} {
		if got := c.pace.Within(limit); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
