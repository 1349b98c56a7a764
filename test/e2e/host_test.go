package e2e_test

import (
	"strings"
	"syscall"
	"testing"

	"engage/test/rig"
)

func TestTroubledHost(t *testing.T) {
	b := onHostUplink(t)

	t.Run("doctor and start notice a firewall", func(t *testing.T) {
		const warning = "drops forwarded packets"
		if out := b.Must(t, "doctor"); strings.Contains(out, warning) {
			t.Errorf("with no firewall: %s", out)
		}
		b.machine.Run(t, "nft", "add table inet office; add chain inet office transit { type filter hook forward priority 0; policy drop; }")
		defer b.machine.Run(t, "nft", "delete table inet office")
		expect(t, b.Try(t, "doctor"), 0, warning, "inet office transit")
		expect(t, b.Try(t, "start", b.Scope(t, "walled", "targets: ["+rig.Web+"]\nplan: [run: 'true']")), 1, "inet office transit", "run: nft")
		if out := b.Must(t, "list"); strings.Contains(out, "walled") {
			t.Errorf("it was started all the same: %s", out)
		}
	})

	t.Run("down clears up after a crash", func(t *testing.T) {
		b.Open(t, "crash", "targets: ["+rig.Web+"]")
		b.Start(t, b.Command("run", "crash", "--", "sh", "-c", "echo up; sleep 600")).Await(t, "up")
		for _, pid := range []int{b.Worker(t).PID, b.ServerPID(t)} {
			signal(t, pid, syscall.SIGKILL)
		}
		b.Down(t)
		if run := b.LastRun(t, "crash"); !run.State.Final() {
			t.Errorf("the run is still %s", run.State)
		}
	})
}
