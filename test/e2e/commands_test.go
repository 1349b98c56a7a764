package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"engage/engagement"
	"engage/test/rig"
)

// Programs rely on these statuses, and on what goes to which output.
func TestCommands(t *testing.T) {
	b := onHostUplink(t)
	b.Open(t, "shop", "objective: Count the doors.\ntargets: [203.0.113.10, 203.0.113.11]")

	t.Run("without a plan nothing is sent", func(t *testing.T) {
		if runs, sent := b.Runs(t, "shop"), b.site.AtDMZ.Packets(t); len(runs)+len(sent) > 0 {
			t.Errorf("runs %+v, packets %v", runs, sent)
		}
	})

	t.Run("init gives a scope that starts", func(t *testing.T) {
		file := b.File(t, "init.yaml", b.Must(t, "init", rig.SSH))
		b.Must(t, "scope", "check", file)
		expect(t, b.Try(t, "scope", "explain", file, rig.SSH+":22/tcp"), 0)
		expect(t, b.Try(t, "scope", "explain", file, rig.Decoy+":22/tcp"), 1)
		expect(t, b.Try(t, "start", file), 0, rig.SSH, "ssh", "in scope")
	})

	t.Run("amend reads a file that Windows saved", func(t *testing.T) {
		text := "name: shop\r\nauthorization: {reference: LAB-1, client: Müller}\r\nobjective: Count the doors.\r\ntargets: [203.0.113.10]\r\n"
		saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		b.Must(t, "amend", "shop", b.File(t, "windows.yaml", saved))
		if status := b.Status(t, "shop"); status.Client != "Müller" || status.Revision != 2 {
			t.Errorf("the status is %+v", status)
		}
	})

	t.Run("list", func(t *testing.T) {
		var listed []engagement.Engagement
		b.JSON(t, &listed, "list")
		if len(listed) == 0 || listed[0].State != engagement.Open || listed[0].Revision == 0 {
			t.Errorf("listed %+v", listed)
		}
		expect(t, b.Try(t, "list"), 0, "shop")
		expect(t, b.Try(t, "status", "shop"), 0, "open")
	})

	t.Run("run keeps the outputs and the status", func(t *testing.T) {
		r := b.sh(t, "shop", `printf 'a\0\377b'; echo warning >&2; exit 3`)
		expect(t, r, 3)
		if r.Stdout != "a\x00\xffb" || !strings.Contains(r.Stderr, "warning\n") {
			t.Errorf("%s", r)
		}
		run := b.LastRun(t, "shop")
		if run.State != engagement.RunFinished || run.ExitCode == nil || *run.ExitCode != 3 || run.Platform == nil {
			t.Errorf("recorded as %+v", run)
		}
		if logs := b.Try(t, "logs", run.ID); logs.Stdout != r.Stdout || !strings.Contains(logs.Stderr, "warning\n") {
			t.Errorf("%s", logs)
		}
	})

	t.Run("run takes files in and out", func(t *testing.T) {
		words, out := b.File(t, "words.txt", "admin\n"), filepath.Join(t.TempDir(), "out")
		r := b.Try(t, "run", "shop", "--file", words, "--env", "WHO=a b=c", "--label", "try=1", "--out", out, "--", "sh", "-c",
			`set -e; cd /engage; cat targets.txt objective.txt; grep -q shop scope.json; echo "$WHO"; mkdir out/deep; cp words.txt out/deep/copy`)
		expect(t, r, 0, rig.Web, "Count the doors.", "a b=c")
		if got, err := os.ReadFile(filepath.Join(out, "deep/copy")); err != nil || string(got) != "admin\n" {
			t.Errorf("the artifact holds %q: %v", got, err)
		}
		if labels := b.LastRun(t, "shop").Labels; labels["try"] != "1" {
			t.Errorf("the labels are %v", labels)
		}
	})

	t.Run("a run says what was blocked", func(t *testing.T) {
		r := b.sh(t, "shop", "echo >/dev/udp/"+rig.Decoy+"/161")
		if r.Status != 0 || r.Stdout != "" || !strings.Contains(r.Stderr, rig.Decoy) {
			t.Errorf("%s", r)
		}
	})

	t.Run("engage's own failures are 125", func(t *testing.T) {
		expect(t, b.Try(t, "run", "nobody", "--", "true"), 125, "nobody")
		expect(t, b.Try(t, "run", "shop", "--toolkit", "nothing", "--", "true"), 125, "nothing")
		expect(t, b.Try(t, "run", "shop", "--no-such-flag", "--", "true"), 125, "no-such-flag")
		expect(t, b.Try(t, "run", "shop", "--", "no-such-program"), 127, "no-such-program")
	})

	t.Run("detach, follow and cancel", func(t *testing.T) {
		id := b.Must(t, "run", "shop", "--detach", "--", "sh", "-c", "echo begun; sleep 600")
		follower := b.Start(t, b.Command("logs", id, "-f"))
		follower.Await(t, "begun")
		b.Must(t, "cancel", id)
		follower.Wait(t)
		if run := b.LastRun(t, "shop"); run.ID != id || run.State != engagement.RunCancelled {
			t.Errorf("run %s is %s", run.ID, run.State)
		}
	})

	t.Run("Ctrl-C cancels", func(t *testing.T) {
		p := b.Start(t, b.Command("run", "shop", "--", "sh", "-c", "echo begun; sleep 600"))
		p.Await(t, "begun")
		p.Interrupt(t)
		if r := p.Wait(t); r.Status == 0 {
			t.Errorf("%s", r)
		}
		b.checkProof(t, "shop")
		if run := b.LastRun(t, "shop"); run.State != engagement.RunCancelled {
			t.Errorf("the run is %s", run.State)
		}
	})
}
