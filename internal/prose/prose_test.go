package prose_test

import (
	"testing"
	"time"

	"engage/internal/prose"
)

func TestProse(t *testing.T) {
	noon := time.Date(2027, 1, 11, 12, 0, 0, 0, time.UTC)
	for _, c := range [][2]string{
		{prose.Count(1, "run"), "1 run"},
		{prose.Count(int64(0), "DNS query"), "0 DNS queries"},
		{prose.Count(1200.0, "address"), "1,200 addresses"},
		{prose.Number("18446744073709551616"), "18,446,744,073,709,551,616"},
		{prose.Number(float64(1 << 64)), "1.8×10¹⁹"},
		{prose.Time(noon), "2027-01-11 12:00:00 UTC"},
		{prose.Time(noon.In(time.FixedZone("IST", 19800))), "2027-01-11 17:30:00 +05:30"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
