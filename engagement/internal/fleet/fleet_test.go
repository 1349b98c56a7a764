package fleet

import (
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/upkeep"
	"engage/scope"
)

func TestScratchDisksFitOnTheWorker(t *testing.T) {
	w := &upkeep.Worker{Name: "small", LastSeen: new(time.Now()), Offer: engagement.Offer{
		Capacity: 16, MemoryMiB: 1 << 20, DiskMiB: 5000, Uplinks: []string{scope.HostUplink}, Toolkits: []string{"recon"},
	}}
	f := Fleet{{Worker: w, engagements: map[string]bool{}}}
	disk := func(mib int) Demand {
		return Demand{Scope: &scope.Scope{}, Machine: engagement.Machine{Toolkit: "recon", DiskMiB: mib}}
	}
	for i, c := range []struct {
		mib  int
		fits bool
	}{{2048, true}, {2048, true}, {2048, false}, {904, true}, {64, false}} {
		if placed := f.Place("e", disk(c.mib)) != nil; placed != c.fits {
			t.Errorf("VM %d, of %d MiB: placed is %v", i, c.mib, placed)
		}
	}
	if _, err := f.Able(disk(5000)); err != nil {
		t.Errorf("one that fits once the others have ended is refused: %v", err)
	}
	if _, err := f.Able(disk(5001)); err == nil || !strings.Contains(err.Error(), "a smaller disk") {
		t.Errorf("one that never fits gets %v", err)
	}
}
