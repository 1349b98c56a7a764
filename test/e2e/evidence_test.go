package e2e_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/gopacket/gopacket/pcapgo"

	"engage/engagement"
	"engage/engagement/evidence"
	"engage/test/lab"
	"engage/test/rig"
)

func TestEvidence(t *testing.T) {
	b := onNamespaceUplink(t)
	b.Open(t, "proof", b.via()+"targets: [203.0.113.0/24]\nexclude: ["+rig.Excluded+"]\nlimits: {packets_per_second: 100000, per_target: {packets_per_second: 100000}}")
	t.Run("a scan's flows are the capture's", b.scanOnRecord)
	t.Run("a run's packets as pcap", b.pcap)
	t.Run("a living VM, and then lost packets", b.lostPackets)
	t.Run("purge", b.purge)
}

// verify exports an engagement's bundle and checks it, which must end with this status.
func (b bench) verify(t *testing.T, name string, status int, flags ...string) (report evidence.Report) {
	t.Helper()
	file := b.File(t, name+".evidence.gz", "")
	b.Must(t, "evidence", "export", name, "-o", file)
	r := b.Try(t, append([]string{"evidence", "verify", file, "--json"}, flags...)...)
	if err := json.Unmarshal([]byte(r.Stdout), &report); err != nil || r.Status != status {
		t.Fatalf("want a report and status %d, but %s", status, r)
	}
	return report
}

func (b bench) scanOnRecord(t *testing.T) {
	ports := 5000
	if lab.Long() {
		ports = 65535
	}
	early := b.File(t, "early.txt", b.Must(t, "evidence", "checkpoint", "proof"))
	b.Must(t, "run", "proof", "--detach", "--", "nmap", "-n", "-Pn", "-sS", "-T4", "-p", fmt.Sprint("1-", ports), "-oX", "out/scan.xml", rig.Web)
	// On a loaded machine the whole scan outlasts any one wait.
	for probes := 5000; probes <= ports; probes += 5000 {
		rig.Eventually(t, fmt.Sprint(probes, " probes"), func() bool { return len(b.site.AtDMZ.Packets(t)) >= probes })
	}
	verdict, arrived := b.checkProof(t, "proof"), b.site.AtDMZ.Take(t)

	type ends struct{ from, to netip.AddrPort }
	type count struct{ packets, bytes int64 }
	balance, probed := map[ends]count{}, map[uint16]bool{}
	for _, p := range arrived {
		key := ends{netip.AddrPortFrom(p.Src, p.SrcPort), netip.AddrPortFrom(p.Dst, p.DstPort)}
		balance[key], probed[p.DstPort] = count{balance[key].packets + 1, balance[key].bytes + int64(p.Length)}, true
	}
	var flows int64
	for line := range strings.Lines(b.Must(t, "flows", "proof", "--json")) {
		var f engagement.Flow
		if err := json.Unmarshal([]byte(line), &f); err != nil {
			t.Fatal(err)
		}
		if flows++; f.Verdict == engagement.Allowed {
			key := ends{netip.AddrPortFrom(f.NATAddress, uint16(f.NATPort)), netip.AddrPortFrom(f.Address, uint16(f.Port))}
			balance[key] = count{balance[key].packets - f.Packets, balance[key].bytes - f.Bytes}
		}
	}
	for key, left := range balance {
		if left != (count{}) {
			t.Fatalf("from %s to %s the capture has %+v more than the record", key.from, key.to, left)
		}
	}
	if len(probed) != ports {
		t.Errorf("%d ports were probed, want %d", len(probed), ports)
	}
	t.Logf("%d packets on %d connections, in %d flows", len(arrived), len(balance), flows)

	report := b.verify(t, "proof", 0, "--key", b.Must(t, "evidence", "key"), "--checkpoint", early)
	if report.Flows != flows || report.Verdict.Counters != verdict.Counters || !report.SignerChecked || report.Pinned == 0 || report.Files != 3 {
		t.Errorf("the bundle shows %+v; the server has %d flows and %+v", report, flows, verdict)
	}
	expect(t, b.Try(t, "evidence", "verify", filepath.Join(filepath.Dir(early), "proof.evidence.gz")), 0, "in scope", "this machine's own server", report.Signer.Fingerprint)

	// What the target's own log would hold is enough to find the run, by either end.
	p, run := arrived[len(arrived)/2], b.LastRun(t, "proof")
	for _, end := range []netip.AddrPort{netip.AddrPortFrom(p.Src, p.SrcPort), netip.AddrPortFrom(p.Dst, p.DstPort)} {
		expect(t, b.Try(t, "who", p.Time.Format(time.RFC3339), end.String()), 0, "Yes", run.ID, run.Actor, "nmap")
	}
	expect(t, b.Try(t, "who", p.Time.Add(-time.Hour).Format(time.RFC3339), rig.Web), 0, "No:")
}

func (b bench) pcap(t *testing.T) {
	captured := func(flag, script string) (packets [][]byte, run engagement.Run) {
		dir := t.TempDir()
		b.Must(t, "run", "proof", flag, "--out", dir, "--", "bash", "-c", script)
		data, err := os.ReadFile(filepath.Join(dir, engagement.PcapName))
		if err != nil {
			t.Fatal(err)
		}
		r, err := pcapgo.NewReader(bytes.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		for packet, _, err := r.ReadPacketData(); err == nil; packet, _, err = r.ReadPacketData() {
			packets = append(packets, packet)
		}
		return packets, b.LastRun(t, "proof")
	}
	packets, run := captured("--pcap", "echo forged > out/capture.pcap; curl -sS http://"+rig.Web)
	if !bytes.Contains(slices.Concat(packets...), []byte("<title>dmz")) || len(run.Conditions) > 0 || run.Artifacts[0].Name != "guest-capture.pcap" {
		t.Errorf("the capture has %d packets, and the run is %+v", len(packets), run)
	}
	packets, run = captured("--pcap=1KiB", "for i in {1..100}; do echo x > /dev/udp/"+rig.Web+"/9; done; true")
	if len(packets) == 0 || run.Artifacts[0].Size > 1024 || !slices.Contains(run.Conditions, engagement.CaptureWasCut) {
		t.Errorf("the small capture has %d packets, and the run is %+v", len(packets), run)
	}
}

// chatter starts a VM that stays, and in it a command that keeps sending.
func (b bench) chatter(t *testing.T, name, word string) (vm string) {
	t.Helper()
	b.site.AtDMZ.Take(t)
	vm = b.Must(t, "vm", "create", name)
	b.Must(t, "vm", "exec", vm, "--detach", "--", "bash", "-c", "while :; do echo "+word+" | tee /dev/stderr > /dev/udp/"+rig.Web+"/9; sleep 0.05; done")
	rig.Eventually(t, "the first packet", func() bool { return len(b.site.AtDMZ.Packets(t)) > 0 })
	return vm
}

// A worker that is killed takes the packet log with it, while the kernel goes
// on passing and counting packets until the lease runs out.
func (b bench) lostPackets(t *testing.T) {
	before := b.sent(t, "proof")
	vm := b.chatter(t, "proof", "hello")
	if v := b.verify(t, "proof", 2).Verdict; v.LiveVMs != 1 || len(v.Gaps) != 1 || !strings.Contains(v.Gaps[0].Reason, "alive") {
		t.Errorf("with a VM alive, the bundle's verdict is %+v", v)
	}

	pid := b.Worker(t).PID
	signal(t, pid, syscall.SIGSTOP)
	frozen, seen := time.Now(), len(b.site.AtDMZ.Packets(t))
	rig.Eventually(t, "packets that nobody records", func() bool { return len(b.site.AtDMZ.Packets(t)) > seen+1 })
	b.Kill(t, pid)
	b.Must(t, "resume", "proof") // starts the next worker
	b.Must(t, "vm", "rm", vm)

	verdict := b.Verdict(t, "proof")
	missing := int64(len(b.site.AtDMZ.Take(t))) - (b.sent(t, "proof") - before)
	t.Logf("%d packets arrived that are not on record; with their answers and what was shut, %d are unaccounted for", missing, verdict.Unaccounted)
	if verdict.Result != engagement.Incomplete || missing < 2 || verdict.Unaccounted < missing {
		t.Errorf("%d packets are missing, and the verdict is %+v", missing, verdict)
	}
	if v := b.verify(t, "proof", 2).Verdict; v.Result != engagement.Incomplete || v.Unaccounted != verdict.Unaccounted {
		t.Errorf("the bundle's verdict is %+v, and the server's %+v", v, verdict)
	}
	expect(t, b.Try(t, "who", frozen.Format(time.RFC3339), rig.SSH), 0, "Not known", vm, fmt.Sprint(verdict.Unaccounted))
}

// holding lists the files outside Postgres that hold a word.
func (b bench) holding(t *testing.T, word string) (paths []string) {
	t.Helper()
	// Files come and go meanwhile, so errors say nothing.
	_ = filepath.WalkDir(b.Home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == "postgres" {
			return fs.SkipDir
		}
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() < 1<<20 {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(word)) {
				paths = append(paths, path)
			}
		}
		return nil
	})
	return paths
}

func (b bench) purge(t *testing.T) {
	const word = "confidential"
	early := b.File(t, "early.txt", b.Must(t, "evidence", "checkpoint", "proof"))
	b.chatter(t, "proof", word)

	keyboard, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer keyboard.Close()
	defer terminal.Close()
	asked := b.Command("purge", "proof")
	asked.Stdin = terminal
	fmt.Fprintln(keyboard, "yes")
	expect(t, b.Start(t, asked).Wait(t), 1, "Type its name", "nothing was purged")
	if len(b.holding(t, word)) == 0 {
		t.Fatal("the search is blind: the worker's record of the command is not found")
	}

	// A worker that misses the purge still has the VM and its spool afterwards.
	// The server then waits out its authority, which takes half a minute.
	thaw := func() {}
	if lab.Long() {
		thaw = freeze(t, b.Worker(t).PID)
	}
	expect(t, b.Try(t, "purge", "proof"), 0, "proof is purged")
	thaw()
	rig.Eventually(t, "the worker to erase what it holds", func() bool { return len(b.holding(t, word))+len(b.holding(t, rig.Web)) == 0 })

	expect(t, b.Try(t, "list"), 0, "purged")
	expect(t, b.Try(t, "status", "proof"), 0, "purged", "incomplete")
	expect(t, b.Try(t, "run", "proof", "--", "true"), 125, "purged")
	if report := b.verify(t, "proof", 2, "--checkpoint", early); report.Purge == nil || report.Pinned == 0 || report.Flows+report.Files != 0 {
		t.Errorf("the bundle of a purged engagement shows %+v", report)
	}
}
