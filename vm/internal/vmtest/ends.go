//go:build linux

package vmtest

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"engage/vm"
)

func testLimits(r *rig) {
	g, neighbour := r.fresh(), r.fresh()
	// This kind outlives its command, so the result may come before the limit does.
	r.Logf("a fork bomb in the background: %+v", r.wait(g.start(shell("f() { f | f & }; f 2>/dev/null"))).Exit)
	r.eventually("the fork bomb is ended", func() bool { return g.sh("read n </sys/fs/cgroup/commands/pids.current; echo $n") == "1" })

	endless := shell("yes")
	endless.OutputLimit = 1 << 20
	for _, row := range []struct {
		command vm.Command
		want    vm.Limit
	}{
		{endless, vm.LimitOutput},
		{vm.Command{Argv: []string{"sh", "-c", "f() { f | f; }; f 2>/dev/null"}}, vm.LimitProcesses},
		{vm.Command{Argv: []string{"tail", "/dev/zero"}}, vm.LimitMemory},
		{shell("while :; do cat /dev/zero >>full; done 2>/dev/null"), vm.LimitDisk},
	} {
		e := g.start(row.command)
		r.equal("the neighbour", neighbour.sh("echo well"), "well")
		got := r.wait(e)
		if got.Limit != row.want || got.Code == 0 {
			r.Errorf("%q ended with %+v, want the limit on %s", row.command.Argv, got.Exit, row.want)
		}
		if row.want == vm.LimitOutput {
			r.equal("what is kept", []any{got.Cut, len(got.Stdout)}, []any{true, 1 << 20})
		}
	}
	if err := g.WriteFile(r.ctx, "more", 0o600, strings.NewReader(string(noise(2<<20)))); err == nil || !strings.Contains(err.Error(), "no space") {
		r.Errorf("a write to a full disk: %v", err)
	}
	r.equal("the guest after all that", g.sh("sleep 0.5; rm full; echo well >file; cat file"), "well")
}

func testEnds(r *rig) {
	neighbour := r.fresh()
	for _, row := range []struct {
		want   vm.Reason
		detail string
		cause  func(g guest, keeper, vmm int) error
	}{
		{vm.GuestPanic, "sysrq triggered crash", func(g guest, _, _ int) error {
			return g.provoke("yes $'\\e[2J' | head -c 20000 >/dev/console; echo c >/proc/sysrq-trigger")
		}},
		{vm.GuestShutdown, "", func(g guest, _, _ int) error { return g.provoke("echo b >/proc/sysrq-trigger") }},
		{vm.OutOfMemory, "host", func(g guest, _, _ int) error {
			// The host's limit is beyond an honest VMM's reach, so it is lowered.
			for _, dir := range r.cgroups() {
				for _, file := range []string{"memory.max", "memory.limit_in_bytes"} {
					if f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0); err == nil && filepath.Base(dir) == g.ID()+".vm" {
						_, err = f.WriteString("128M")
						r.ok(err)
						f.Close()
					}
				}
			}
			return g.provoke("dd if=/dev/zero of=/dev/null bs=150M count=1; sleep 1000")
		}},
		{vm.Crashed, "killed", func(_ guest, _, vmm int) error { return syscall.Kill(vmm, syscall.SIGKILL) }},
		{vm.Lost, "keeper", func(_ guest, keeper, _ int) error { return syscall.Kill(keeper, syscall.SIGKILL) }},
		{vm.Expired, "", func(g guest, _, _ int) error {
			r.ok(g.Pause(r.ctx))
			return g.Extend(time.Now())
		}},
	} {
		g := r.fresh()
		keeper, vmm := g.pids()
		r.ok(row.cause(g, keeper, vmm))
		end := g.awaitEnd()
		if end.Reason != row.want || !strings.Contains(end.Detail, row.detail) {
			r.Errorf("the VM ended with %q, want %s and %q", end, row.want, row.detail)
		}
		if console := strings.Join(end.Console, ""); len(console) > 16<<10 || strings.Contains(console, "\x1b") {
			r.Errorf("the console has %d bytes, or an escape", len(console))
		}
		r.equal("the VMM after "+string(row.want), status(vmm, "State"), "")
		r.equal("its files", files(filepath.Join(r.config.Dir, "machines", g.ID(), "vmm")), "[]")
		r.refused("extending it", g.Extend(time.Now().Add(time.Hour)), vm.ErrEnded)
	}
	r.equal("the neighbour", neighbour.sh("echo well"), "well")
}

// provoke runs a script that ends the VM, which whoever waits for it must be told.
func (g guest) provoke(script string) error {
	e, err := g.Start(g.r.ctx, newID(), shell(script))
	if err == nil {
		_, err = e.Attach(g.r.ctx, vm.Offsets{}, nil, nil)
	}
	g.r.refused(script, err, vm.ErrEnded)
	return nil
}
