package fleet_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

const (
	app = "http://" + rig.Web + ":8080"
	// logIn keeps the session in a file, and in a process that tells it to whoever reads a pipe.
	logIn = `curl -sSf -c jar ` + app + `/login && mkfifo pipe &&
		(session=$(awk '/session/ { print $7 }' jar); while :; do echo $session >pipe; sleep 0.2; done) >/dev/null 2>&1 &
		until [ -p pipe ]; do sleep 0.1; done
		head -c 1000000 /dev/urandom >loot; sha256sum loot >sum; sync`
	// goOn reads the files from the disk again, and uses both copies of the session.
	goOn = `echo 3 >/proc/sys/vm/drop_caches; sha256sum -c sum; curl -sSf -b jar ` + app + `/file; curl -sSf -b session=$(head -1 pipe) ` + app + `/process`
)

// serveApp serves an application that gives out one session, once. It counts the other requests.
func (f *fleet) serveApp(t *testing.T) *atomic.Int32 {
	var logins, pages atomic.Int32
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login" {
			http.SetCookie(w, &http.Cookie{Name: "session", Value: fmt.Sprint("s", logins.Add(1))})
		} else if cookie, err := r.Cookie("session"); err != nil || cookie.Value != "s1" {
			http.Error(w, "who?", http.StatusForbidden)
		} else {
			pages.Add(1)
			fmt.Fprintln(w, "page", r.URL.Path)
		}
	})
	f.site.DMZ.HTTP(t, rig.Web+":8080", handler)
	f.site.DMZ.HTTP(t, "203.0.113.40:80", handler)
	f.site.DMZ.DNS(t, "203.0.113.53:53", "app.example.com. A 203.0.113.40")
	return &pages
}

func (f *fleet) sh(t *testing.T, vm, script string) string {
	t.Helper()
	run := must(f.clients[0].Exec(t.Context(), vm, engagement.ExecRequest{Command: engagement.Command{Argv: []string{"sh", "-ec", script}}}))(t)
	var output strings.Builder
	run = must(f.clients[0].Follow(t.Context(), run.ID, 0, func(out engagement.Output) error {
		for _, chunk := range out.Chunks {
			output.Write(chunk.Data)
		}
		return nil
	}))(t)
	if run.ExitCode == nil || *run.ExitCode != 0 {
		t.Fatalf("%s is %s (%s), and said %s", script, run.State, run.StateReason, &output)
	}
	return output.String()
}

func (f *fleet) awaitCopy(t *testing.T, id string) (s engagement.Snapshot) {
	t.Helper()
	rig.Eventually(t, "a snapshot to be stored", func() bool {
		if s = must(f.clients[1].SnapshotInfo(t.Context(), id))(t); s.StoreProblem != "" {
			t.Fatal(s.StoreProblem)
		}
		return s.Stored
	})
	t.Logf("%s takes %d KiB on its worker, and its copy %d KiB", id, s.Bytes>>10, s.StoredBytes>>10)
	if s.StoredBytes > s.Bytes/5 { // whole, it would pack to a third
		t.Error("that is more than what it can have changed")
	}
	return s
}

// estrange gives a worker a cache of its own, with no template and, once it has started, no image.
func (f *fleet) estrange(t *testing.T, worker int) (cache string) {
	cache = lab.TempDir(t)
	copying := `cp -al "$0/images" "$1" 2>/dev/null || cp -a "$0/images" "$1"; mkdir "$1/templates"; cp "$0"/templates/trial.*.json "$1/templates" || :`
	if out, err := exec.Command("sh", "-ec", copying, rig.Cache(), cache).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	f.crew[worker].end(syscall.SIGTERM)
	f.homes[worker].Env = []string{"ENGAGE_CACHE=" + cache, "ENGAGE_POOL=0"}
	f.crew[worker].start(t)
	t.Cleanup(func() { f.crew[worker].end(syscall.SIGTERM) }) // before its cache goes
	f.awaitWorkers(t)
	if err := os.RemoveAll(filepath.Join(cache, "images")); err != nil {
		t.Fatal(err)
	}
	return cache
}

// testMoving loses w1 with all its snapshots, so it comes last.
func (f *fleet) testMoving(t *testing.T) {
	ctx, c, pages := t.Context(), f.clients[0], f.serveApp(t)
	for _, home := range f.homes {
		home.Must(t, "uplink", "add", "named", "--namespace", f.site.Path(), "--resolver", "203.0.113.53")
	}
	cache := f.estrange(t, 2)
	rig.Eventually(t, "the uplink", func() bool { return len(must(c.Workers(ctx))(t)[0].Uplinks) == 3 })
	must(c.Start(ctx, engagement.ScopeFile{Scope: "name: moving\nauthorization: {reference: LAB-1}\nuplink: named\n" +
		"targets: [" + rig.Web + ", {host: app.example.com, ports: [80], shared: true}]"}))(t)
	const secret, recorded = "a password of this test", "curl -sSf -b session=s1 http://app.example.com/recorded"
	must(c.SetSecret(ctx, "moving", "PASSWORD", engagement.SecretRequest{Value: []byte(secret)}))(t)

	f.drainAllBut(t, 0)
	vm := f.startVM(t, "moving", engagement.Machine{Record: true})
	f.sh(t, vm.ID, logIn+"; "+recorded)
	plain := f.awaitCopy(t, must(c.Snapshot(ctx, vm.ID, engagement.SnapshotRequest{}))(t).ID)
	given := must(c.Exec(ctx, vm.ID, engagement.ExecRequest{Command: engagement.Command{Argv: []string{"cp", "/run/secrets/PASSWORD", "/run/kept"}, Secrets: []string{"PASSWORD"}}}))(t)
	must(c.Follow(ctx, given.ID, 0, func(engagement.Output) error { return nil }))(t)
	sealed := must(c.Snapshot(ctx, vm.ID, engagement.SnapshotRequest{WithSecrets: true}))(t)
	must(c.RemoveVM(ctx, vm.ID))(t)

	f.drainAllBut(t, -1)
	if fork := f.startVM(t, "moving", engagement.Machine{Snapshot: plain.ID}); fork.Worker != "w1" {
		t.Errorf("a fork went to %s, though w1 has its snapshot", fork.Worker)
	} else {
		must(c.RemoveVM(ctx, fork.ID))(t)
	}
	f.drainAllBut(t, 2)
	rig.Eventually(t, "w1 to be drained", func() bool { return must(c.Workers(ctx))(t)[0].Drained })
	if err := c.DrainWorker(ctx, "w1", false); err != nil {
		t.Fatal(err)
	}

	f.crew[0].end(syscall.SIGKILL)
	defer func() { // only its next start clears up what it has left on this machine
		f.crew[0].start(t)
		f.awaitWorkers(t)
	}()
	if err := os.RemoveAll(filepath.Join(f.homes[0].Home, "worker/vm/snapshots")); err != nil {
		t.Fatal(err)
	}
	fork := f.startVM(t, "moving", engagement.Machine{Snapshot: plain.ID})
	if said := f.sh(t, fork.ID, goOn); fork.Worker != "w3" || said != "loot: OK\npage /file\npage /process\n" {
		t.Errorf("the fork on %s said %q", fork.Worker, said)
	}
	// A snapshot of that fork differs from the same template, which is all that w3 has.
	f.awaitCopy(t, must(c.Snapshot(ctx, fork.ID, engagement.SnapshotRequest{}))(t).ID)
	must(c.RemoveVM(ctx, fork.ID))(t)
	if templates, _ := filepath.Glob(filepath.Join(cache, "templates/*/memory")); len(templates) != 1 || !strings.Contains(templates[0], "foreign-") {
		t.Errorf("w3 has the templates %q", templates)
	}

	asked := pages.Load()
	fork = f.startVM(t, "moving", engagement.Machine{Snapshot: sealed.ID, Replay: true})
	if said := f.sh(t, fork.ID, "wc -c </run/kept; "+recorded); said != fmt.Sprint(len(secret), "\npage /recorded\n") || pages.Load() != asked {
		t.Errorf("the fork that held a secret said %q, and %d of its requests were not replayed", said, pages.Load()-asked)
	}
	held := filepath.Join(f.homes[2].Home, "worker/vm/snapshots")
	if files, _ := filepath.Glob(filepath.Join(held, sealed.ID, "*")); len(files) != 2 || filepath.Base(files[0]) != "encrypted" {
		t.Errorf("on its new worker it lies as %q", files)
	}

	must(c.Close(ctx, "moving", ""))(t)
	rig.Eventually(t, "w3 to destroy what it fetched", func() bool { return len(must(os.ReadDir(held))(t)) == 0 })
	if v := must(c.Status(ctx, "moving"))(t).Verdict; v.Result != engagement.InScope {
		t.Errorf("the verdict is %+v", v)
	}
}
