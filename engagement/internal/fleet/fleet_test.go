package fleet

import (
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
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

func TestAForkPrefersAWorkerThatHoldsItsSnapshot(t *testing.T) {
	var f Fleet
	for _, name := range []string{"stranger", "fetcher", "maker"} {
		offer := engagement.Offer{Capacity: 1, Uplinks: []string{scope.HostUplink}}
		f = append(f, &Member{Worker: &upkeep.Worker{Name: name, Offer: offer, LastSeen: new(time.Now())}, engagements: map[string]bool{"e": name == "stranger"}})
	}
	snap := &store.Snapshot{Snapshot: engagement.Snapshot{Worker: "maker"}, FetchedBy: []string{"fetcher"}}
	for i, want := range []string{"maker", "", "fetcher", "stranger", ""} {
		snap.Stored = i >= 2
		got := ""
		if w := f.Place("e", Demand{Scope: &scope.Scope{}, Snapshot: snap}); w != nil {
			got = w.Name
		}
		if got != want {
			t.Errorf("fork %d went to %q, want %q", i, got, want)
		}
	}
}
