package fleet_test

import (
	"testing"
	"time"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

// Every guest has thrown off its pace and floods the host's cap, which must not blind the watch.
func (f *fleet) testHealth(t *testing.T) {
	lab.NeedLong(t)
	const fragile, neighbour = "203.0.113.60", "203.0.113.61"
	ctx, c := t.Context(), f.clients[0]
	service := f.site.DMZ.Listen(t, fragile+":443")
	f.open(t, "health", "- {host: "+fragile+", packets_per_second: 20, watch: [443]}")
	defer f.drainAllBut(t, -1)
	for i := range f.crew {
		f.drainAllBut(t, i)
		vm := f.startVM(t, "health", engagement.Machine{})
		must(c.Exec(ctx, vm.ID, send(neighbour, "0.1")))(t)
		run := must(c.Exec(ctx, vm.ID, send(fragile, "0.02")))(t)
		rig.Eventually(t, run.ID+" to be throttled", func() bool {
			return len(must(c.Flows(ctx, "health", engagement.FlowFilter{VM: vm.ID, Address: fragile, Verdict: engagement.Throttled}))(t).Items) > 0
		})
	}

	killed := time.Now()
	service.Close()
	deadline := killed.Add(20 * time.Second)
	time.Sleep(time.Until(deadline.Add(2 * time.Second)))
	if late, others := f.arrivals(t, fragile, deadline, time.Now()), f.arrivals(t, neighbour, deadline, time.Now()); late > 0 || others == 0 {
		t.Errorf("from 20 s after its service was killed, the host got %d packets, and its neighbour %d", late, others)
	}
	must(c.Stop(ctx, "health", ""))(t)
	status := must(c.Status(ctx, "health"))(t)
	if len(status.ShutHosts) != 1 || len(status.ShutHosts[0].Running) != 2*len(f.crew) || status.Verdict.Result != engagement.InScope {
		t.Fatalf("these are shut: %+v, and the verdict is %+v", status.ShutHosts, status.Verdict)
	}
	t.Logf("it was shut after %v", status.ShutHosts[0].At.Sub(killed).Round(time.Millisecond))
}
