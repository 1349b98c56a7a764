package e2e_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

func TestLimits(t *testing.T) {
	b := onNamespaceUplink(t)
	t.Run("a capped plan finds what an uncapped one does", b.cappedPlan)
	t.Run("a plain tool is slowed and loses nothing", b.paced)
	t.Run("the packet cap, shared by 1", func(t *testing.T) { b.packetCap(t, 1) })
	t.Run("the packet cap, shared by 8", func(t *testing.T) {
		lab.NeedLong(t)
		b.packetCap(t, 8)
	})
	t.Run("a fragile host and its neighbour", b.fragile)
	t.Run("total bytes", b.totalBytes)
}

func (b bench) cappedPlan(t *testing.T) {
	var want []string
	for port := 2003; port < 2200; port += 7 {
		address := fmt.Sprintf("203.0.113.%d:%d", 30+port%2, port)
		b.site.DMZ.Sink(t, address)
		want = append(want, address+"/tcp")
	}
	slices.Sort(want)
	for name, rate := range map[string]int{"capped": 100, "uncapped": 100_000} {
		b.Open(t, name, b.via()+fmt.Sprintf("targets: [{host: 203.0.113.30/31, watch: false}]\nlimits: {packets_per_second: %d, per_target: {packets_per_second: %[1]d}}\nplan: [nmap: {ports: 2000-2200}]", rate))
		if got := b.Findings(t, name).Ports(); !slices.Equal(got, want) {
			t.Errorf("%s, it found %v, want %v", name, got, want)
		}
		b.checkProof(t, name)
	}
}

func (b bench) paced(t *testing.T) {
	const ports = 600
	to := newTarget(t, b.site.DMZ, b.site.AtDMZ, "203.0.113.42")
	b.site.DMZ.Sink(t, to.address+":2599")
	b.Open(t, "paced", b.via()+fmt.Sprintf("targets: [%s]\nlimits: {packets_per_second: 100}", to.address))
	// The burst is still in the guest's queue when its command ends.
	const burst = `python3 -c 'import socket
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
for port in range(3000, 3100): s.sendto(b"x", ("%[1]s", port))'`
	expect(t, b.sh(t, "paced", fmt.Sprintf("nmap -n -Pn -p 2000-2599 %[1]s && "+burst, to.address)), 0, "2599/tcp open")
	arrived := map[uint16]bool{}
	for _, p := range rig.To(to.address, b.site.AtDMZ.Packets(t)) {
		arrived[p.DstPort] = true
	}
	if v := b.checkProof(t, "paced"); len(arrived) != ports+100 || v.Throttled > 0 {
		t.Errorf("%d of %d ports were reached, and %d packets were throttled", len(arrived), ports+100, v.Throttled)
	}

	// This one dies with seconds of packets in the queue.
	vm := strings.TrimSpace(b.Must(t, "vm", "create", "paced"))
	b.Try(t, "vm", "exec", vm, "--", "python3", "-c", fmt.Sprintf(`import os, socket
for _ in range(5):
    s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    for _ in range(200): s.sendto(b"x", ("%s", %s))
os.kill(os.getpid(), 9)`, to.address, streamPort))
	ended := time.Now()
	time.Sleep(time.Second)
	if late := len(to.since(t, ended)); late > 0 || len(to.since(t, time.Time{})) == 0 {
		t.Errorf("%d packets of a killed command came after its end, of %d", late, len(to.since(t, time.Time{})))
	}
	b.Must(t, "stop", "paced")
}

func (b bench) packetCap(t *testing.T, vms int) {
	const rate, span = 200, 5 * time.Second
	name := "rate-" + strconv.Itoa(vms)
	to := newTarget(t, b.site.DMZ, b.site.AtDMZ, "203.0.113.40")
	b.Open(t, name, b.via()+fmt.Sprintf("targets: [%s]\nlimits: {packets_per_second: %d}", to.address, rate))
	// Root in each guest undoes its pace. Together they offer four times the cap, however slowly each is scheduled.
	load := fmt.Sprintf(`
import os, socket, time
os.system("tc qdisc del dev eth0 root")
s, start, sent = socket.socket(socket.AF_INET, socket.SOCK_DGRAM), time.monotonic(), 0
print("sending", flush=True)
while True:
    while sent < (time.monotonic() - start) * %d:
        s.sendto(b"x", ("%s", %s))
        sent += 1
    time.sleep(0.02)
`, 4*rate/vms, to.address, streamPort)
	var runs []*rig.Process
	for range vms {
		runs = append(runs, b.Start(t, b.Command("run", name, "--", "python3", "-c", load)))
	}
	for _, run := range runs {
		run.Await(t, "sending")
	}
	from := time.Now().Add(time.Second) // by then the first burst is spent
	time.Sleep(time.Until(from.Add(span)))
	b.Must(t, "stop", name)

	got := float64(len(to.since(t, from))-len(to.since(t, from.Add(span)))) / span.Seconds()
	t.Logf("%.1f packets a second arrived, under a cap of %d", got, rate)
	if got < 0.9*rate || got > 1.1*rate {
		t.Error("that is not within 10%")
	}
	b.checkProof(t, name)
	b.checkRun(t, name, engagement.RunCancelled, engagement.WasThrottled)
}

// fragile has guests send as fast as they can, with their pace left as it is: three, or in make test-long eight.
func (b bench) fragile(t *testing.T) {
	const span = 5 * time.Second
	frail, neighbour := newTarget(t, b.site.DMZ, b.site.AtDMZ, "203.0.113.43"), newTarget(t, b.site.DMZ, b.site.AtDMZ, "203.0.113.44")
	b.Open(t, "fragile", b.via()+fmt.Sprintf("targets: [203.0.113.0/24, {host: %s, packets_per_second: 20}]\nlimits: {}", frail.address))
	flood := func(vm, address string) *rig.Process {
		return b.Start(t, b.Command("vm", "exec", vm, "--", "python3", "-ISc", fmt.Sprintf(`import _socket as socket
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
print("sending", flush=True)
while True: s.sendto(b"x", ("%s", %s))`, address, streamPort)))
	}
	// A guest's part follows its record, which takes a moment.
	settlesAt := func(what string, want map[*target]float64) {
		t.Helper()
		for began := time.Now(); ; time.Sleep(500 * time.Millisecond) {
			until, off, got := time.Now(), false, map[string]float64{}
			for to, rate := range want {
				got[to.address] = float64(len(to.since(t, until.Add(-span)))-len(to.since(t, until))) / span.Seconds()
				if off = off || got[to.address] < 0.9*rate; got[to.address] > 1.1*rate {
					t.Fatalf("%s, these arrived in a second: %v", what, got)
				}
			}
			if !off && until.Sub(began) > span {
				t.Logf("%s, these arrived in a second: %v", what, got)
				return
			} else if until.Sub(began) > rig.Patience {
				t.Fatalf("%s, only these arrive in a second: %v", what, got)
			}
		}
	}
	want := map[*target]float64{&frail: 20, &neighbour: 300}
	count := 3
	if lab.Long() {
		count = 8
	}
	var vms []string
	for range count {
		vms = append(vms, strings.TrimSpace(b.Must(t, "vm", "create", "fragile")))
	}
	flood(vms[0], neighbour.address).Await(t, "sending")
	flood(vms[0], frail.address).Await(t, "sending")
	settlesAt("from one VM beside idle ones", want)
	if v := b.Status(t, "fragile").Verdict; v.Throttled > 0 {
		t.Errorf("%d of its packets were throttled", v.Throttled)
	}

	var runs []*rig.Process
	for _, vm := range vms[1:] {
		runs = append(runs, flood(vm, frail.address))
	}
	for _, run := range runs {
		run.Await(t, "sending")
	}
	settlesAt(fmt.Sprintf("from %d VMs", count), want)
	b.Must(t, "stop", "fragile")
	v := b.checkProof(t, "fragile")
	t.Logf("%d packets were throttled", v.Throttled)
}

func (b bench) totalBytes(t *testing.T) {
	const total = 300 << 10
	to := newTarget(t, b.site.DMZ, b.site.AtDMZ, "203.0.113.41")
	scope := func(total int) string {
		return b.via() + fmt.Sprintf("targets: [%s]\nlimits: {per_target: {packets_per_second: 1000}, total_egress: %dKiB}\n", to.address, total>>10)
	}
	upload := func(size int) []string {
		return []string{"run", "bytes", "--", "sh", "-c", fmt.Sprintf("head -c %d /dev/zero | nc -N %s %s", size, to.address, streamPort)}
	}
	arrived := func() (bytes int) {
		for _, p := range to.since(t, time.Time{}) {
			bytes += p.Length
		}
		return bytes
	}

	b.Open(t, "bytes", scope(total))
	b.Must(t, upload(total*2/3)...)
	// Neither of these may hand back what was spent.
	b.Must(t, "amend", "bytes", b.Scope(t, "bytes", scope(total)+"objective: The same again."))
	b.Down(t)

	second := b.Start(t, b.Command(upload(total*2/3)...))
	rig.Eventually(t, "the engagement to pause", func() bool {
		if second.Ended() {
			t.Fatalf("%d bytes arrived: %s", arrived(), second.Wait(t))
		}
		return b.Status(t, "bytes").State == engagement.Paused
	})
	t.Logf("%d bytes of %d arrived", arrived(), total)
	if got := arrived(); got > total || got < total*9/10 {
		t.Error("want nearly all of them, and no more")
	}
	expect(t, b.Try(t, "resume", "bytes"), 1, "total_egress")

	b.Must(t, "amend", "bytes", b.Scope(t, "bytes", scope(2*total)))
	b.Must(t, "resume", "bytes")
	expect(t, second.Wait(t), 0)
	b.checkProof(t, "bytes")
	if sent := b.Status(t, "bytes").BytesSent; sent != int64(arrived()) {
		t.Errorf("%d bytes are on record, and %d arrived", sent, arrived())
	}
}
