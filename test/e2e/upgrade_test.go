package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

// firstRelease is the commit of 0.1.0.
const firstRelease = "b3bfaa2"

// What the first release's own programs left behind is used by today's.
func TestUpgrade(t *testing.T) {
	lab.NeedLong(t)
	old := t.TempDir()
	build := exec.Command("sh", "-ec", `git archive "$1" | tar -xC "$2"; make -C "$2" image`, "sh", firstRelease, old)
	build.Dir = rig.Root(t)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the first release: %v\n%s", err, out)
	}

	lab.NeedRoot(t)
	b := bench{site: rig.NewSite(t), machine: lab.NewNamespace(t), uplink: "lab"}
	b.Stack = rig.New(t, b.machine)
	b.Replace(t, filepath.Join(old, "bin"))
	b.Env = []string{"ENGAGE_BACKEND="} // 0.1.0 does not know "any"
	b.Must(t, "uplink", "add", "lab", "--namespace", b.site.Path())
	b.Open(t, "old", b.via()+"targets: ["+rig.Web+"]")
	b.Must(t, "run", "old", "--", "nmap", "-n", "-Pn", "-p80,443", "--script=ssl-enum-ciphers", "-oX", "out/scan.xml", rig.Web)
	vm := b.Must(t, "vm", "create", "old")
	b.Must(t, "vm", "exec", vm, "--", "sh", "-c", "echo kept >note")
	snapshot := b.Must(t, "snapshot", vm)
	b.Must(t, "vm", "rm", vm)
	ids := func() (ids []string) {
		for _, f := range b.Findings(t, "old").Findings {
			ids = append(ids, f.ID)
		}
		slices.Sort(ids)
		return ids
	}
	found := ids()
	b.checkProof(t, "old")
	early := b.File(t, "early.txt", b.Must(t, "evidence", "checkpoint", "old"))
	bundle := filepath.Join(lab.TempDir(t), "old.evidence.gz")
	b.Must(t, "evidence", "export", "old", "-o", bundle)
	b.Down(t)

	b.Replace(t, rig.Programs(t))
	b.Env = nil
	b.Must(t, "resume", "old")
	expect(t, b.Try(t, "run", "old", "--snapshot", snapshot, "--", "sh", "-c", "cp note out/; cat note; curl -sSo /dev/null http://"+rig.Web), 0, "kept")
	if run := b.LastRun(t, "old"); run.State != engagement.RunFinished || len(run.Artifacts) != 1 {
		t.Errorf("the run in the old snapshot's fork is %+v", run)
	}
	// It forks from the store too.
	b.Must(t, "worker", "drain", "local", "--wait")
	if err := os.RemoveAll(filepath.Join(b.Home, "worker/vm/snapshots", snapshot)); err != nil {
		t.Fatal(err)
	}
	b.Must(t, "worker", "drain", "local", "--undo")
	expect(t, b.Try(t, "run", "old", "--snapshot", snapshot, "--", "cat", "note"), 0, "kept")
	b.Must(t, "run", "old", "--", "nmap", "-n", "-Pn", "-p80,443", "--script=ssl-enum-ciphers", "-oX", "out/scan.xml", rig.Web)
	if again := ids(); len(found) == 0 || !slices.Equal(again, found) {
		t.Errorf("the findings were %v, and after the same scan are %v", found, again)
	}
	b.checkProof(t, "old")
	b.Must(t, "evidence", "verify", bundle)
	b.Must(t, "evidence", "export", "old", "-o", bundle+".new")
	b.Must(t, "evidence", "verify", bundle+".new", "--checkpoint", early)
	b.Must(t, "report", "old", "-o", bundle+".pdf")
}
