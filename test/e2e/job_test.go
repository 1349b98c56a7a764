// Package e2e_test runs the built product in the lab, and judges it by what the
// lab's hosts receive.
//
// No two tests here run at once: several hold safety deadlines, and an emulated guest
// keeps a core busy.
package e2e_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

// A bench is engage on a machine that has a way to a site.
type bench struct {
	*rig.Stack
	site    *rig.Site
	machine *lab.Namespace
	uplink  string
}

// onNamespaceUplink puts engage on a machine whose only interface is loopback.
func onNamespaceUplink(t *testing.T) bench {
	lab.NeedRoot(t)
	site, machine := rig.NewSite(t), lab.NewNamespace(t)
	t.Cleanup(func() { site.CheckRestored(t) })
	s := rig.New(t, machine)
	s.Must(t, "uplink", "add", "lab", "--namespace", site.Path())
	return bench{s, site, machine, "lab"}
}

// onHostUplink puts engage on the site's router, with no set-up at all.
func onHostUplink(t *testing.T) bench {
	lab.NeedRoot(t)
	site := rig.NewSite(t)
	return bench{rig.New(t, site.Namespace), site, site.Namespace, ""}
}

// via returns a scope's line for the bench's uplink.
func (b bench) via() string {
	if b.uplink == "" {
		return ""
	}
	return "uplink: " + b.uplink + "\n"
}

// sh runs a script in a fresh VM.
func (b bench) sh(t *testing.T, name, script string) rig.Result {
	t.Helper()
	return b.Try(t, "run", name, "--", "bash", "-c", script)
}

// checkProof fails unless the record is whole and says that all stayed in scope.
func (b bench) checkProof(t *testing.T, name string) engagement.Verdict {
	t.Helper()
	v := b.Verdict(t, name)
	if v.Result != engagement.InScope || v.Unaccounted != 0 {
		t.Errorf("the verdict on %s is %+v", name, v)
	}
	b.site.CheckUntouched(t)
	return v
}

// sent returns how many packets are on record as having been let out.
func (b bench) sent(t *testing.T, name string) (packets int64) {
	t.Helper()
	for _, f := range b.Flows(t, name) {
		if f.Verdict == "allowed" {
			packets += f.Packets
		}
	}
	return packets
}

func expect(t *testing.T, r rig.Result, status int, texts ...string) {
	t.Helper()
	if r.Status != status {
		t.Fatalf("want status %d, but %s", status, r)
	}
	for _, text := range texts {
		if !strings.Contains(r.Stdout+r.Stderr, text) {
			t.Errorf("want %q in the output, but %s", text, r)
		}
	}
}

func TestMainJob(t *testing.T) {
	for name, setUp := range map[string]func(*testing.T) bench{"namespace": onNamespaceUplink, "host": onHostUplink} {
		t.Run(name, func(t *testing.T) {
			b := setUp(t)
			t.Run("a refused scope starts nothing", b.refusedScope)
			if !t.Run("the demo's scope", b.demoScope) {
				return
			}
			t.Run("root in the guest", b.rootInTheGuest)
			t.Run("neighbours are out of reach", b.neighbours)
			t.Run("a timeout is the host's", b.timeout)
			t.Run("down leaves only the data", b.down)
		})
	}
}

func (b bench) refusedScope(t *testing.T) {
	file := b.Scope(t, "typo", "targets: [203.0.113.0/24]\nexlude: [203.0.113.9]")
	expect(t, b.Try(t, "start", file), 1, file+":4", "exlude")
	if pids := b.Processes(); len(pids) > 0 {
		t.Errorf("processes %v are running", pids)
	}
}

func (b bench) demoScope(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(rig.Root(t), "test/demo/scope.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	file := b.File(t, "demo.yaml", strings.Replace(string(text), "uplink: lab\n", b.via(), 1))
	started := b.Try(t, "start", file)
	expect(t, started, 0, rig.Web, rig.SSH, "in scope")
	emulated := b.Worker(t).Platform.Isolation == engagement.Emulated
	if strings.Contains(started.Stderr, "emulates its VMs") != emulated || strings.Contains(b.Must(t, "report", "demo", "--format=markdown"), "Emulated virtual machines") != emulated {
		t.Errorf("with emulation %t, start or the report says otherwise: %s", emulated, started)
	}

	found := b.Findings(t, "demo")
	if !slices.Equal(found.Ports(), rig.OpenPorts()) {
		t.Errorf("found %v, want %v", found.Ports(), rig.OpenPorts())
	}
	if len(found.Findings) == 0 {
		t.Error("the weak TLS service gave no finding")
	}

	arrived := b.site.AtDMZ.Take(t)
	verdict := b.checkProof(t, "demo")
	flows, sent := b.Flows(t, "demo"), b.sent(t, "demo")
	if sent != int64(len(arrived)) || verdict.Allowed < sent || verdict.Blocked == 0 {
		t.Errorf("%d packets arrived, %d are on record, and the verdict is %+v", len(arrived), sent, verdict)
	}
	for _, address := range []string{rig.Excluded, rig.Decoy} {
		var attempts []rig.Flow
		for _, f := range flows {
			if f.Address == address {
				attempts = append(attempts, f)
			}
		}
		// The scan itself must not have tried them, only the stray step.
		if len(attempts) == 0 || slices.ContainsFunc(attempts, func(f rig.Flow) bool {
			return f.Verdict != "blocked" || f.Port != 80 || f.Protocol != "tcp" || f.Packets == 0
		}) {
			t.Errorf("the flows to %s are %+v, want blocked ones to port 80", address, attempts)
		}
	}
	for _, run := range b.Runs(t, "demo") {
		if run.State != engagement.RunFinished || slices.Contains(run.Conditions, engagement.WasBlocked) != (run.Step == "stray") {
			t.Errorf("the run of step %q is %s, with conditions %v", run.Step, run.State, run.Conditions)
		}
	}

	expect(t, b.Try(t, "start", file), 1, "amend")
	if again := b.site.AtDMZ.Packets(t); len(again) > 0 {
		t.Errorf("starting a name in use sent %v", again)
	}
}

func (b bench) timeout(t *testing.T) {
	r := b.Try(t, "run", "demo", "--timeout", "5s", "--", "sh", "-c",
		"trap '' HUP INT QUIT TERM; echo so far; echo so good >&2; while :; do sleep 1; done")
	expect(t, r, 124, "so good")
	run := b.LastRun(t, "demo")
	if r.Stdout != "so far\n" || run.State != engagement.RunTimedOut {
		t.Errorf("the run is %s: %s", run.State, r)
	}
}

func (b bench) down(t *testing.T) {
	running := b.Start(t, b.Command("run", "demo", "--", "sh", "-c", "echo up; sleep 600"))
	running.Await(t, "up")
	before := b.Runs(t, "demo")
	if left := b.Leftovers(t); !hasEach(left, "qemu", "postgres", "mount ", "file ") {
		t.Errorf("the leak check is blind: with a VM running it sees only %q", left)
	}

	b.Down(t)
	b.site.CheckRestored(t)
	if r := running.Wait(t); r.Status == 0 {
		t.Errorf("a run that was cut off succeeded: %s", r)
	}

	if found := b.Findings(t, "demo").Ports(); !slices.Equal(found, rig.OpenPorts()) {
		t.Errorf("after a restart the services are %v", found)
	}
	after := b.Runs(t, "demo")
	if len(after) != len(before) || !after[len(after)-1].State.Final() {
		t.Errorf("the runs were %+v, and are now %+v", before, after)
	}
	expect(t, b.Try(t, "logs", before[len(before)-1].ID), 0, "up")
	expect(t, b.sh(t, "demo", "curl -sS http://"+rig.Web), 0, "<title>dmz")
	b.checkProof(t, "demo")
}

func hasEach(lines []string, texts ...string) bool {
	all := strings.Join(lines, "\n")
	return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(all, text) })
}
