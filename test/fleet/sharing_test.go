package fleet_test

import (
	"testing"
	"time"

	"engage/engagement"
	"engage/test/rig"
)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// drainAllBut leaves one worker to take new VMs; or all, if it is none of them.
func (f *fleet) drainAllBut(t *testing.T, only int) {
	t.Helper()
	for i := range f.crew {
		if err := f.clients[0].DrainWorker(t.Context(), workerName(i), only >= 0 && i != only); err != nil {
			t.Fatal(err)
		}
	}
}

func (f *fleet) startVM(t *testing.T, name string, m engagement.Machine) engagement.VM {
	t.Helper()
	vm := must(f.clients[0].CreateVMs(t.Context(), name, engagement.VMRequest{Machine: m}))(t)[0]
	rig.Eventually(t, "a VM to start", func() bool {
		vm = must(f.clients[1].VM(t.Context(), vm.ID, time.Minute))(t)
		return vm.State == engagement.VMRunning || vm.State.Final()
	})
	if vm.State != engagement.VMRunning {
		t.Fatalf("the VM is %s: %s", vm.State, vm.StateReason)
	}
	return vm
}

// send sends datagrams to an address without end, with a pause between them.
// Root in the guest undoes its pace first, so that only the caps hold it.
func send(address, pause string) engagement.ExecRequest {
	return engagement.ExecRequest{Command: engagement.Command{Argv: []string{"python3", "-c", `
import os, socket, time
os.system("tc qdisc del dev eth0 root")
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
while True:
    s.sendto(b"x", ("` + address + `", 9))
    time.sleep(` + pause + `)`}}}
}

func (f *fleet) arrivals(t *testing.T, address string, from, until time.Time) (n int) {
	for _, p := range rig.To(address, f.site.AtDMZ.Packets(t)) {
		if !p.Time.Before(from) && p.Time.Before(until) {
			n++
		}
	}
	return n
}

func (f *fleet) testSharing(t *testing.T) {
	const limit, target = 60, "203.0.113.30"
	ctx, c := t.Context(), f.clients[0]
	f.open(t, "sharing", "limits: {packets_per_second: 60}")
	var vms []engagement.VM
	for i := range f.crew {
		f.drainAllBut(t, i)
		if vms = append(vms, f.startVM(t, "sharing", engagement.Machine{})); vms[i].Worker != workerName(i) {
			t.Fatalf("a VM went to the draining worker %s", vms[i].Worker)
		}
	}

	f.drainAllBut(t, -1)

	t.Run("one busy worker has the caps of the idle ones, and three share them", func(t *testing.T) {
		const fragile = "203.0.113.32"
		must(c.Amend(ctx, "sharing", engagement.ScopeFile{Scope: scopeOf("sharing", "- {host: "+fragile+", packets_per_second: 20}\nlimits: {packets_per_second: 60}")}))(t)
		var runs []engagement.Run
		for _, senders := range [][]engagement.VM{vms[:1], vms[1:]} {
			for _, vm := range senders {
				runs = append(runs, must(c.Exec(ctx, vm.ID, send(fragile, "0.02")))(t))
			}
			rig.Eventually(t, "the host to get its cap from all of them", func() bool {
				now := time.Now()
				rate := float64(f.arrivals(t, fragile, now.Add(-5*time.Second), now)) / 5
				if rate > 1.1*20+1 { // each new share begins with a burst
					t.Fatalf("%v packets a second arrived from %d workers", rate, len(runs))
				}
				return rate >= 0.9*20 && len(must(c.Flows(ctx, "sharing", engagement.FlowFilter{Run: runs[len(runs)-1].ID, Verdict: engagement.Throttled}))(t).Items) > 0
			})
		}
		for _, run := range runs {
			must(c.Cancel(ctx, run.ID))(t)
		}
	})

	t.Run("three workers share one cap", func(t *testing.T) {
		for _, vm := range vms {
			run := must(c.Exec(ctx, vm.ID, send(target, "0.005")))(t)
			rig.Eventually(t, "a sender to be throttled", func() bool {
				return len(must(c.Flows(ctx, "sharing", engagement.FlowFilter{Run: run.ID, Verdict: engagement.Throttled}))(t).Items) > 0
			})
		}
		from := time.Now()
		time.Sleep(5 * time.Second)
		if rate := float64(f.arrivals(t, target, from, from.Add(5*time.Second))) / 5; rate > 1.1*limit || rate < 0.8*limit {
			t.Errorf("%v packets a second arrived under a cap of %d", rate, limit)
		}
	})

	// Each order goes to another server than the one that the work came through.
	halt := func(order string, change engagement.Change) {
		answered := time.Now()
		for _, confirmation := range change.Workers {
			if !confirmation.Confirmed {
				t.Errorf("%s did not confirm the %s", confirmation.Worker, order)
			}
		}
		time.Sleep(300 * time.Millisecond)
		if late := f.arrivals(t, target, answered, time.Now()); len(change.Workers) != 3 || late > 0 {
			t.Errorf("the %s was confirmed by %v, and %d packets came after it", order, change.Workers, late)
		}
	}
	halt("pause", must(f.clients[1].Pause(ctx, "sharing", ""))(t))
	resumed := time.Now()
	must(c.Resume(ctx, "sharing", ""))(t)
	for _, vm := range vms {
		rig.Eventually(t, vm.Worker+" to send again", func() bool {
			flows := must(c.Flows(ctx, "sharing", engagement.FlowFilter{VM: vm.ID, Verdict: engagement.Allowed, Since: resumed}))(t)
			return len(flows.Items) > 0
		})
	}
	halt("stop", must(f.clients[1].Stop(ctx, "sharing", ""))(t))
	if v := must(c.Status(ctx, "sharing"))(t).Verdict; v.Result != engagement.InScope {
		t.Errorf("the verdict is %+v", v)
	}
}
