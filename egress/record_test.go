//go:build linux

package egress_test

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"

	"engage/egress"
	"engage/test/lab"
)

func (g *guest) scan(addr string, ports int, source uint16) {
	for port := 1; port <= ports; port++ {
		g.send(to(netip.AddrPortFrom(netip.MustParseAddr(addr), uint16(port)).String(), unix.IPPROTO_TCP).port(source).bytes())
	}
}

func TestAFullPortScanIsRecordedOneForOne(t *testing.T) {
	r := newRig(t)
	seen, passing := r.Host(t, "target", "203.0.113.0/24").Capture(t), r.Capture(t)
	v := r.start(revision(t, 1, twoHosts))
	began := time.Now()
	v.scan("203.0.113.7", 65535, 40000)
	v.scan("203.0.113.9", 65535, 40000)
	t.Logf("sent two scans in %s", time.Since(began))

	all := v.whole()
	sent, blocked, answers := map[[2]netip.AddrPort]uint64{}, map[uint16]bool{}, uint64(0)
	for _, f := range all.Flows {
		if f.Verdict == egress.Allowed {
			sent[[2]netip.AddrPort{f.Source, f.Target}] += f.Sent.Packets
			answers += f.Received.Packets
			continue
		}
		if f.Target.Addr().String() != "203.0.113.9" {
			t.Fatalf("this was not let through: %+v", f)
		}
		blocked[f.Target.Port()] = true
	}
	// A target need not answer every probe, so the record is held to the answers that came.
	resets := uint64(len(slices.DeleteFunc(passing.Take(t), func(p lab.Packet) bool { return p.Src.String() != "203.0.113.7" })))
	if t.Logf("the target sent %d resets", resets); resets < 60_000 {
		t.Error("that is too few to show anything")
	}
	packets := seen.Take(t)
	for _, p := range packets {
		if key := [2]netip.AddrPort{netip.AddrPortFrom(p.Src, p.SrcPort), netip.AddrPortFrom(p.Dst, p.DstPort)}; sent[key] != 1 {
			t.Fatalf("%v is recorded %d times", p, sent[key])
		}
	}
	if len(packets) != 65535 || len(sent) != 65535 || answers != resets || len(blocked) != 65535 || len(all.Summaries) > 0 {
		t.Errorf("%d arrived; %d allowed flows, %d answers, %d blocked flows, %d summaries", len(packets), len(sent), answers, len(blocked), len(all.Summaries))
	}
	var sum egress.Counters
	for i, b := range v.batches {
		data, err := json.Marshal(b)
		if sum = sum.Plus(b.Recorded()); err != nil || len(data) > 1<<19 || sum != b.Counters {
			t.Fatalf("batch %d has %d bytes (%v), and %+v after a record of %+v", i, len(data), err, b.Counters, sum)
		}
	}
}

func TestAFloodIsSummedExactly(t *testing.T) {
	v := newRig(t).start(revision(t, 1, twoHosts))
	const scans = 5
	for source := range uint16(scans) {
		v.scan("203.0.113.9", 65535, 40000+source)
	}
	all := v.whole()
	codes := map[string]bool{}
	for _, s := range all.Summaries {
		codes[s.Code] = true
	}
	if all.Counters.Blocked != (egress.Count{Packets: scans * 65535, Bytes: scans * 65535 * 40}) || len(all.Flows) > 71_000 || !codes["not_in_scope"] {
		t.Errorf("%+v in %d flows and summaries for %v", all.Counters, len(all.Flows), codes)
	}
}

func TestLostPacketsShowAsAGapWithTheirCount(t *testing.T) {
	r := newRig(t)
	r.Host(t, "target", "203.0.113.7")
	v := r.start(revision(t, 1, twoHosts))
	must(t, v.Starve(func() { v.scan("203.0.113.7", 5000, 40000) }))
	v.scan("203.0.113.7", 100, 40001)
	must(t, v.Close())
	all, told := v.all(), uint64(0)
	for _, e := range all.Events {
		told += e.Packets
	}
	gap := all.Counters.Packets() - all.Recorded().Packets()
	if all.Counters.Allowed.Packets != 2*5100 || gap != 2*5000 || told != gap {
		t.Errorf("%+v counted; %d are not recorded, and the events say %d", all.Counters, gap, told)
	}
}

// A flow that bore the time of its reading could fall after the end of the window.
func TestAFlowHasTheTimeOfItsPacketsHoweverLateTheyAreRead(t *testing.T) {
	r := newRig(t)
	r.Host(t, "target", "203.0.113.7")
	names := r.Host(t, "dns", "192.0.2.53")
	names.DNS(t, "192.0.2.53:53", "app.example.com. A 203.0.113.8")
	v := r.start(named(revision(t, 1, "targets: [203.0.113.7, app.example.com]")))
	query, err := new(dns.Msg).SetQuestion("app.example.com.", dns.TypeA).Pack()
	must(t, err)
	resolver, err := v.dial("udp", "240.0.0.1:53", 20*time.Second)
	must(t, err)
	defer resolver.Close()
	asked := names.Capture(t)

	began, resume := time.Now(), sync.OnceFunc(v.Stall())
	defer resume()
	v.send(to("203.0.113.7:7", unix.IPPROTO_TCP).bytes())
	_, err = resolver.Write(query)
	must(t, err)
	eventually(t, "the guard has asked its resolver", func() bool { return len(asked.Take(t)) > 0 })
	time.Sleep(10 * time.Millisecond)
	sent := time.Now()
	resume()
	for _, target := range []string{"203.0.113.7:7", "192.0.2.53:53"} {
		if f := v.flow(target, egress.Allowed); f.First.Before(began.Truncate(time.Microsecond)) || f.First.After(sent) {
			t.Errorf("the %s sent between %s and %s, and its flow says %s", f.Origin, began, sent, f.First)
		}
	}
}

func TestACaptureIsBoundedAndLeavesOutTheAgent(t *testing.T) {
	r := newRig(t)
	r.Host(t, "target", "203.0.113.7")
	v := r.start(revision(t, 1, twoHosts))
	var file bytes.Buffer
	c, err := v.Capture(&file, 24+10*(16+40))
	must(t, err)
	agent := to("240.0.0.1:5000", unix.IPPROTO_TCP).port(1024)
	agent.flags = ack
	v.send(agent.bytes())
	v.scan("203.0.113.7", 20, 40000)
	result, err := c.Stop()
	must(t, err)
	read := exec.Command("tcpdump", "-nr", "-")
	read.Stdin = &file
	text, err := read.Output()
	must(t, err)
	if result != (egress.CaptureResult{Packets: 10, Omitted: 30}) || strings.Count(string(text), "203.0.113.7.") != 10 ||
		!strings.Contains(string(text), "240.0.0.2.40000 > 203.0.113.7.1: Flags [S]") {
		t.Errorf("%+v:\n%s", result, text)
	}
}

func BenchmarkNetwork(b *testing.B) {
	r := newRig(b)
	rev := revision(b, 1, twoHosts)
	cycle := func(b *testing.B) {
		var opening time.Duration
		for b.Loop() {
			began := time.Now()
			n, err := r.guard.Create("timed", func(egress.Batch) error { return nil })
			must(b, err)
			must(b, n.Apply(rev))
			must(b, n.Authorize(time.Now().Add(time.Minute)))
			opening += time.Since(began)
			must(b, n.Close())
		}
		b.ReportMetric(opening.Seconds()*1000/float64(b.N), "ms/open")
	}
	b.Run("first", cycle)
	v := r.start(rev)
	b.Run("further", cycle)
	b.Run("caps", func(b *testing.B) {
		for b.Loop() {
			rev.Caps.PacketsPerSecond++
			must(b, v.Apply(rev))
		}
	})
	b.Run("authorize", func(b *testing.B) {
		for b.Loop() {
			must(b, v.authorize())
		}
	})
}
