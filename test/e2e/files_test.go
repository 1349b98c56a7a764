package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

// report is what nmap writes of one open port, with a banner.
func report(port int, banner string) string {
	return fmt.Sprintf(`<nmaprun scanner="nmap"><host><status state="up"/><address addr="%s" addrtype="ipv4"/><ports>`+
		`<port protocol="tcp" portid="%d"><state state="open"/><service name="http" method="probed" product="%s"/></port>`+
		`</ports></host><runstats><finished exit="success"/></runstats></nmaprun>`, rig.Web, port, banner)
}

func TestNothingIsDroppedInSilence(t *testing.T) {
	lab.NeedRoot(t)
	site := rig.NewSite(t)
	b := bench{rig.New(t, site.Namespace), site, site.Namespace, ""}
	// The worker's folder is a file system of its own, so that it can be filled.
	disk := filepath.Join(b.Home, "worker")
	b.Must(t, "list")
	if err := errors.Join(os.MkdirAll(disk, 0o711), syscall.Mount("worker", disk, "tmpfs", 0, "mode=711,size=16g")); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		b.Try(t, "down")
		if err := syscall.Unmount(disk, syscall.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
	b.Open(t, "files", "targets: ["+rig.Web+"]")
	vm := b.Must(t, "vm", "create", "files")
	sh := func(t *testing.T, script string, args ...string) rig.Result {
		t.Helper()
		return b.Try(t, append([]string{"vm", "exec", vm, "--", "sh", "-ec", script, "sh"}, args...)...)
	}
	found := func(t *testing.T, port int) {
		t.Helper()
		if ports := b.Findings(t, "files").Ports(); !slices.ContainsFunc(ports, func(p string) bool { return strings.Contains(p, fmt.Sprint(":", port)) }) {
			t.Errorf("port %d is not among %v", port, ports)
		}
	}

	t.Run("names of every script", func(t *testing.T) {
		names := []string{"Screenshot 9.41.07\u202fAM.png", "no\u00a0break", "全角\u3000空白", "می\u200cخواهم", "👩\u200d💻"}
		expect(t, sh(t, `cd out; for name; do echo x >"$name"; done; ln -s /etc/passwd link`, names...), 0, "left out link: a link")
		copied, saved := filepath.Join(t.TempDir(), "copied"), filepath.Join(t.TempDir(), "saved")
		expect(t, b.Try(t, "vm", "cp", vm+":out", copied), 0, "left out link: a link")
		b.Must(t, "artifacts", b.LastRun(t, "files").ID, "--out", saved)
		for _, name := range names {
			for _, dir := range []string{copied, saved} {
				if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
					t.Error(err)
				}
			}
		}
		expect(t, sh(t, `rm out/*; mkdir odd; touch odd/plain 'odd/a\b'`), 0)
		expect(t, b.Try(t, "vm", "cp", vm+":odd", filepath.Join(t.TempDir(), "odd")), 1, `left out a\b`, "backslash")
	})

	t.Run("a file that is written again within the second", func(t *testing.T) {
		for _, n := range []string{"1", "2"} {
			expect(t, sh(t, `echo $1 >out/again; touch -d @1700000000.$1 out/again`, n), 0)
			if taken := b.LastRun(t, "files").Artifacts; len(taken) != 1 {
				t.Errorf("run %s has the artifacts %v", n, taken)
			}
		}
		expect(t, sh(t, `rm out/again`), 0)
	})

	t.Run("limits cost only what is past them", func(t *testing.T) {
		pages := 1000
		if lab.Long() {
			pages = 20_000
		}
		r := sh(t, `cd out; truncate -s 200M a-huge; seq -f b%g.html $1 | xargs touch; echo "$2" >z.xml`, fmt.Sprint(pages), report(8001, "first"))
		expect(t, r, 0, "left out a-huge: larger than the limit of 128 MiB", "more: past the limit of 500 files")
		found(t, 8001)
		run, left := b.LastRun(t, "files"), 0
		for _, o := range run.LeftOut {
			left += o.Count
		}
		if len(run.Artifacts) != 501 || left != pages-500+1 {
			t.Errorf("%d files were taken, and %d left out", len(run.Artifacts), left)
		}
		expect(t, sh(t, `rm -r out; mkdir out`), 0)
	})

	t.Run("a secret that is also a number in a report", func(t *testing.T) {
		cmd := b.Command("secret", "set", "files", "WORD")
		cmd.Stdin = strings.NewReader("8002\n")
		expect(t, b.Start(t, cmd).Wait(t), 0)
		r := b.Try(t, "run", "files", "--secret", "WORD", "--", "sh", "-c", `echo "$0" | sed "s/9999/$(cat /run/secrets/WORD)/g" >out/scan.xml`, report(9999, "password 9999"))
		expect(t, r, 0)
		found(t, 8002)
		if listed := b.Must(t, "findings", "list", "files", "--json"); !strings.Contains(listed, "password ****") {
			t.Errorf("the banner is not redacted: %s", listed)
		}
		saved := t.TempDir()
		b.Must(t, "artifacts", b.LastRun(t, "files").ID, "--out", saved)
		if kept, err := os.ReadFile(filepath.Join(saved, "scan.xml")); err != nil || strings.Contains(string(kept), "8002") {
			t.Errorf("the artifact holds %s: %v", kept, err)
		}
	})

	t.Run("the last words of a guest that dies", func(t *testing.T) {
		// The engagement has a secret, so a last word waits for what follows it.
		b.Try(t, "run", "files", "--", "sh", "-c", "printf 'last words'; sleep 1; echo b >/proc/sysrq-trigger; sleep 60")
		b.checkRun(t, "files", engagement.RunCutShort, engagement.OutputWasCut)
	})

	t.Run("the worker's disk fills", func(t *testing.T) {
		resize := func(bytes int64) error {
			return syscall.Mount("", disk, "", syscall.MS_REMOUNT, fmt.Sprint("size=", bytes))
		}
		p := b.Start(t, b.Command("vm", "exec", vm, "--timeout", "12s", "--", "bash", "-c",
			"echo begun; for ((i = 1; ; i++)); do echo line $i; echo >/dev/udp/"+rig.Web+"/9; sleep 1; done"))
		p.Await(t, "begun")
		var fs syscall.Statfs_t
		rig.Eventually(t, "a full disk", func() bool {
			return syscall.Statfs(disk, &fs) == nil && resize(int64(fs.Blocks-fs.Bfree)*fs.Bsize) == nil
		})
		rig.Eventually(t, "the worker to say so", func() bool { return strings.Contains(b.Worker(t).Unfit, "disk is full") })
		expect(t, p.Wait(t), 124, "line 4", "disk")
		if err := resize(16 << 30); err != nil {
			t.Fatal(err)
		}
		id := b.LastRun(t, "files").ID
		b.checkRun(t, "files", engagement.RunTimedOut, engagement.DiskWasFull)
		flows := b.Flows(t, "files")
		if len(flows) == 0 || slices.ContainsFunc(flows, func(f rig.Flow) bool { return f.Run != id }) {
			t.Errorf("the flows of %s are %+v", id, flows)
		}
		rig.Eventually(t, "the worker to take work", func() bool { return b.Worker(t).Unfit == "" })
		expect(t, sh(t, "echo alive"), 0, "alive")
	})

	t.Run("close collects, and names what is open", func(t *testing.T) {
		expect(t, sh(t, "echo taken >out/taken"), 0)
		b.Must(t, "vm", "cp", b.File(t, "late.xml", report(8003, "late")), vm+":out/")
		time.Sleep(50 * time.Millisecond) // a file's time of change is coarse
		running := b.Must(t, "vm", "exec", vm, "--detach", "--", "sleep", "600")
		b.Must(t, "cleanup", "add", "files", rig.Web, "made the account eve")
		rig.Eventually(t, "the run", func() bool { return b.LastRun(t, "files").State == engagement.RunRunning })
		expect(t, b.Try(t, "close", "files"), 0, running+" was still running", vm+" was still alive; it handed over 1 file", "made the account eve")
		if run := b.LastRun(t, "files"); run.State != engagement.RunFinished || len(run.Artifacts) != 1 || run.Artifacts[0].Name != "late.xml" {
			t.Errorf("the last run is %+v", run)
		}
		found(t, 8003)
		b.checkProof(t, "files")
	})
}
