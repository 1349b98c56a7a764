package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"engage/engagement"
)

const (
	lease     = 5 * time.Second
	authority = 5 * time.Second
)

func (b bench) checkRun(t *testing.T, name string, state engagement.RunState, conditions ...engagement.Condition) {
	t.Helper()
	run := b.LastRun(t, name)
	if run.State != state || slices.ContainsFunc(conditions, func(c engagement.Condition) bool { return !slices.Contains(run.Conditions, c) }) {
		t.Errorf("the run is %s (%s) with %v, want %s with %v", run.State, run.StateReason, run.Conditions, state, conditions)
	}
}

func TestControl(t *testing.T) {
	b := onNamespaceUplink(t)
	kept := newTarget(t, b.site.DMZ, b.site.AtDMZ, "203.0.113.20")
	withdrawn := newTarget(t, b.site.DMZ, b.site.AtDMZ, "203.0.113.21")
	scope := b.via() + "targets: [203.0.113.16/28]\n"

	t.Run("amend, pause and stop", func(t *testing.T) {
		b.Open(t, "control", scope)
		run := b.stream(t, "control", kept, withdrawn)
		t.Run("amend", func(t *testing.T) {
			b.cutOffByCommand(t, withdrawn, "amend", "control", b.Scope(t, "control", scope+"exclude: ["+withdrawn.address+"]"))
			kept.awaitTraffic(t)
		})
		amended := time.Now()
		t.Run("a refused amendment changes nothing", func(t *testing.T) {
			expect(t, b.Try(t, "amend", "control", b.Scope(t, "control", "targets: [127.0.0.1]")), 1, "127.0.0.1")
			if revision := b.Status(t, "control").Revision; revision != 2 {
				t.Errorf("revision %d is in force, want 2", revision)
			}
			kept.awaitTraffic(t)
		})
		t.Run("pause", func(t *testing.T) {
			b.cutOffByCommand(t, kept, "pause", "control")
			b.Must(t, "resume", "control")
			kept.awaitTraffic(t)
		})
		t.Run("stop", func(t *testing.T) {
			b.cutOffByCommand(t, kept, "stop", "control")
			expect(t, b.Try(t, "run", "control", "--", "true"), 125, "resume")
		})
		run.Wait(t)
		b.checkRun(t, "control", engagement.RunCancelled, engagement.WasAmended, engagement.WasBlocked, engagement.WasPaused)
		b.checkProof(t, "control")
		if late := withdrawn.since(t, amended); len(late) > 0 {
			t.Errorf("resuming let %d packets reach the withdrawn host", len(late))
		}
		verdicts := map[int]string{}
		for _, f := range b.Flows(t, "control") {
			if f.Address == withdrawn.address && (f.Verdict == "allowed" || f.Verdict == "blocked") {
				verdicts[f.Revision] = f.Verdict
			}
		}
		if verdicts[1] != "allowed" || verdicts[2] != "blocked" {
			t.Errorf("by revision, the flows to the withdrawn host are %v", verdicts)
		}
	})

	t.Run("stop reaches a frozen VM", func(t *testing.T) {
		b.Open(t, "frozen", scope)
		run := b.stream(t, "frozen", kept)
		b.Must(t, "pause", "frozen")
		paused := time.Now()
		expect(t, b.Try(t, "run", "frozen", "--", "true"), 125, "paused")
		b.Must(t, "stop", "--all")
		expect(t, run.Wait(t), 125, "stopped")
		if code := b.LastRun(t, "frozen").ExitCode; code == nil {
			t.Error("the guest was not thawed to hand over its command's end")
		}
		b.Must(t, "resume", "frozen")
		expect(t, b.sh(t, "frozen", "curl -sS --max-time 20 "+withdrawn.address+" || echo resumed"), 0, "resumed")
		if late := kept.since(t, paused); len(late) > 0 {
			t.Errorf("stopped work sent %v", late)
		}
		b.checkProof(t, "frozen")
	})

	t.Run("a resume does not revive what was cancelled", func(t *testing.T) {
		b.Open(t, "cancelled", scope)
		exec := []string{"vm", "exec", strings.TrimSpace(b.Must(t, "vm", "create", "cancelled"))}
		doomed := b.streamBy(t, exec, withdrawn)
		id := b.LastRun(t, "cancelled").ID
		spared := b.streamBy(t, exec, kept)
		b.Must(t, "pause", "cancelled")
		paused := time.Now()
		b.Start(t, b.Command("cancel", id)) // which waits for an end that only a thaw can bring
		time.Sleep(time.Second)
		b.Must(t, "resume", "cancelled")
		expect(t, doomed.Wait(t), 125, "cancelled")
		kept.awaitTraffic(t)
		time.Sleep(time.Second) // for what its sockets still held to be sent again
		if late := withdrawn.since(t, paused); len(late) > 0 {
			t.Errorf("the cancelled command sent %v", late)
		}
		b.Must(t, "stop", "cancelled")
		spared.Wait(t)
		b.checkProof(t, "cancelled")
	})

	t.Run("the window", func(t *testing.T) {
		b.Open(t, "window", scope)
		run := b.stream(t, "window", kept)
		// The blackout is far enough off for the amendment to be in force first.
		closes := time.Now().Add(5 * time.Second).Truncate(time.Second)
		opens := closes.Add(6 * time.Second)
		b.Must(t, "amend", "window", b.Scope(t, "window", scope+fmt.Sprintf(
			"window: {timezone: UTC, blackouts: [{start: %s, end: %s}]}\nplan: [run: nc -z %s %s]",
			closes.UTC().Format(time.DateTime), opens.UTC().Format(time.DateTime), kept.address, streamPort)))
		kept.checkEnded(t, closes, 100*time.Millisecond)
		if len(kept.since(t, closes.Add(-2*time.Second))) == 0 {
			t.Error("the stream ended well before the window did")
		}
		if r := run.Wait(t); r.Status == 0 {
			t.Errorf("%s", r)
		}
		b.checkRun(t, "window", engagement.RunCutShort)

		// The plan's runs wait for the next opening.
		b.Must(t, "plan", "window")
		b.checkProof(t, "window")
		if next := kept.since(t, closes.Add(time.Second)); len(next) == 0 || next[0].Time.Before(opens) {
			t.Errorf("the window opened at %s, and the traffic was %v", opens, next)
		}
	})

	t.Run("the local stop", func(t *testing.T) {
		b.Open(t, "local", scope)
		run := b.stream(t, "local", kept)
		thaw := freeze(t, b.ServerPID(t))
		b.cutOffByCommand(t, kept, "worker", "stop")
		thaw()
		b.Must(t, "worker", "resume")
		kept.awaitTraffic(t)
		run.Interrupt(t)
		run.Wait(t)
		b.checkRun(t, "local", engagement.RunCancelled, engagement.WasShut)
		b.checkProof(t, "local")
	})
}

func TestFailsClosed(t *testing.T) {
	b := onNamespaceUplink(t)
	to := newTarget(t, b.site.DMZ, b.site.AtDMZ, "203.0.113.20")
	b.Open(t, "lease", b.via()+"targets: ["+to.address+"]")
	run := b.stream(t, "lease", to)
	worker, server := b.Worker(t).PID, b.ServerPID(t)

	t.Run("a frozen worker", func(t *testing.T) {
		to.cutOffBy(t, lease, func() { freeze(t, worker) })
	})
	t.Run("a silent server", func(t *testing.T) {
		to.cutOffBy(t, authority, func() { freeze(t, server) })
	})
	t.Run("a killed worker", func(t *testing.T) {
		to.cutOffBy(t, lease, func() { signal(t, worker, syscall.SIGKILL) })
	})

	b.Must(t, "resume", "lease") // which starts another, and that adopts the VM
	to.awaitTraffic(t)
	run.Interrupt(t)
	run.Wait(t)
	// Nobody recorded while the worker was dead, and the verdict must own to that.
	verdict, missing := b.Verdict(t, "lease"), int64(len(to.since(t, time.Time{})))-b.sent(t, "lease")
	if verdict.Unaccounted < missing || (verdict.Result == engagement.InScope) != (verdict.Unaccounted == 0) {
		t.Errorf("%d packets arrived that are not on record, and the verdict is %+v", missing, verdict)
	}
	b.checkRun(t, "lease", engagement.RunCancelled, engagement.WasShut, engagement.WorkerRestart, engagement.WasPaused, engagement.ServerWasSilent)
	b.site.CheckUntouched(t)
}

func signal(t *testing.T, pid int, sig syscall.Signal) {
	t.Helper()
	if pid <= 1 {
		t.Fatalf("%d is not a process of the stack", pid)
	}
	if err := syscall.Kill(pid, sig); err != nil {
		t.Fatal(err)
	}
}

// freeze stops a process until thaw is called, or the test ends.
func freeze(t *testing.T, pid int) (thaw func()) {
	t.Helper()
	signal(t, pid, syscall.SIGSTOP)
	thaw = func() { signal(t, pid, syscall.SIGCONT) }
	t.Cleanup(thaw)
	return thaw
}
