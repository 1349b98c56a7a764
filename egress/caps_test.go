//go:build linux

package egress_test

import (
	"fmt"
	"math"
	"net/netip"
	"testing"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"

	"engage/egress"
	"engage/test/lab"
)

// firstFiveSeconds sums what arrived, by destination, from the first packet on: bursts included.
func firstFiveSeconds(packets []lab.Packet, weigh func(lab.Packet) int) map[netip.Addr]float64 {
	rates := map[netip.Addr]float64{}
	for _, p := range packets {
		if p.Time.Sub(packets[0].Time) < 5*time.Second {
			rates[p.Dst] += float64(weigh(p)) / 5
		}
	}
	return rates
}

func TestRatesStayWithinTenPercentOfTheCap(t *testing.T) {
	one, length := func(lab.Packet) int { return 1 }, func(p lab.Packet) int { return p.Length }
	type row struct {
		name     string
		networks int
		targets  []string
		caps     egress.Caps
		weigh    func(lab.Packet) int
		want     float64 // for each target
		code     string
		seen     *lab.Capture
		vms      []*vm
	}
	rows := []*row{
		{name: "packets, 1 network", networks: 1, caps: egress.Caps{PacketsPerSecond: 500}, weigh: one, want: 500, code: "packets_per_second"},
		{name: "packets, 8 networks", networks: 8, caps: egress.Caps{PacketsPerSecond: 500}, weigh: one, want: 500, code: "packets_per_second"},
		{name: "bytes, 1 network", networks: 1, caps: egress.Caps{BytesPerSecond: 250_000}, weigh: length, want: 250_000, code: "bandwidth"},
		{name: "bytes, 8 networks", networks: 8, caps: egress.Caps{BytesPerSecond: 250_000}, weigh: length, want: 250_000, code: "bandwidth"},
		{name: "per target", networks: 2, targets: []string{"[2001:db8::1]:9"}, caps: egress.Caps{PerTargetPacketsPerSecond: 200}, weigh: one, want: 200, code: "per_target"},
		{name: "its own", networks: 2, targets: []string{"[2001:db8::2]:9"}, caps: egress.Caps{PerTargetPacketsPerSecond: 200}, weigh: one, want: 20, code: "per_target"},
		{name: "its own, above the default", networks: 1, caps: egress.Caps{PerTargetPacketsPerSecond: 200}, weigh: one, want: 400, code: "per_target"},
		{name: "its own, a third", networks: 1, caps: egress.Caps{TargetShare: 0.333}, weigh: one, want: 13.32, code: "per_target"},
	}
	r := newRig(t)
	s := parse(t, `targets:
- 203.0.113.0/24
- 2001:db8::/64
- {host: 203.0.113.6-8, packets_per_second: 400}
- {host: 203.0.113.6, packets_per_second: 20}
- {host: 203.0.113.8, packets_per_second: 40}
- {host: '2001:db8::2/127', packets_per_second: 20}`)
	revisionOf := func(row *row) egress.Revision {
		return egress.Revision{Engagement: row.name, Number: 1, Scope: s, Caps: row.caps}
	}
	for i, row := range rows { // all at once: each engagement has caps of its own
		row.targets = append(row.targets, fmt.Sprintf("203.0.113.%d:9", i+1))
		var owned []string
		for _, target := range row.targets {
			owned = append(owned, netip.MustParseAddrPort(target).Addr().String())
		}
		host := r.Host(t, fmt.Sprint("target", i), owned...)
		host.ListenUDP(t, ":9")
		row.seen = host.Capture(t)
		for range row.networks {
			row.vms = append(row.vms, r.start(revisionOf(row)))
		}
	}
	// The same caps again are no refill. The sender does not wait for them, or it would fall below the cap.
	applied := 0
	stopApplying := background(t, func() {
		row := rows[applied%len(rows)]
		if err := row.vms[0].Apply(revisionOf(row)); err != nil {
			t.Error(err)
		}
		applied++
		time.Sleep(5 * time.Millisecond)
	})
	for began, round := time.Now(), 0; time.Since(began) < 5500*time.Millisecond; round++ {
		time.Sleep(5 * time.Millisecond)
		for _, row := range rows {
			if row.want <= 20 && round%4 != 0 { // or these would slow the sender for the others
				continue
			}
			for i := range 16 {
				p := to(row.targets[i/8%len(row.targets)], unix.IPPROTO_UDP)
				p.payload = make([]byte, 500)
				row.vms[i%row.networks].send(p.bytes())
			}
		}
	}
	stopApplying()
	if t.Logf("the caps were applied again %d times", applied); applied < len(rows) {
		t.Error("that is not once for each")
	}
	for _, row := range rows {
		packets, allowed := row.seen.Take(t), uint64(0)
		rates := firstFiveSeconds(packets, row.weigh)
		for addr, rate := range rates {
			if t.Logf("%s: %.1f a second at %s, for a cap of %.1f", row.name, rate, addr, row.want); math.Abs(rate/row.want-1) > 0.1 {
				t.Error("that is more than 10% off")
			}
		}
		for _, v := range row.vms {
			allowed += v.whole().Counters.Allowed.Packets
		}
		last := row.vms[len(row.vms)-1].flow(row.targets[0], egress.Throttled)
		if allowed != uint64(len(packets)) || len(rates) != len(row.targets) || last.Code != row.code {
			t.Errorf("%s: %d allowed, %d arrived at %d targets, throttled for %s", row.name, allowed, len(packets), len(rates), last.Code)
		}
	}
}

// A cap of 1 lets one packet by at once, and one of 1,000 a burst of 250.
func TestACapFollowsNamesAndAmendments(t *testing.T) {
	r := newRig(t)
	target := r.Host(t, "target", "203.0.113.0/24")
	target.ListenUDP(t, ":9")
	seen := target.Capture(t)
	r.Host(t, "dns", "192.0.2.53").DNS(t, ":53", "printer.example.com. A 203.0.113.7", "www.example.com. A 198.51.100.1")
	const hosts = "targets:\n- 203.0.113.0/24\n- {host: '*.example.com', packets_per_second: 1}\n"
	rev := named(revision(t, 1, hosts))
	rev.Caps.PerTargetPacketsPerSecond = 1000
	asks, other := r.start(rev), r.start(rev)
	offer := func(address string, capped bool, line int) {
		t.Helper()
		began := time.Now()
		for range 100 {
			other.send(to(address, unix.IPPROTO_UDP).bytes())
		}
		most := 1 + int(time.Since(began).Seconds())
		if got := len(seen.Take(t)); capped && got > most || !capped && got != 100 {
			t.Fatalf("%d of 100 packets arrived at %s", got, address)
		}
		if !capped {
			return
		}
		if f := other.flow(address, egress.Throttled); f.Code != "per_target" || f.Line != line {
			t.Errorf("recorded as %+v", f)
		}
	}
	offer("203.0.113.7:9", false, 0)
	asks.ask("udp", "240.0.0.1:53", "printer.example.com", dns.TypeA)
	offer("203.0.113.7:9", true, 5)
	offer("203.0.113.8:9", false, 0)

	amend := func(number int, body string) {
		rev.Number, rev.Scope = number, parse(t, body)
		must(t, other.Apply(rev))
	}
	amend(2, hosts+"- {host: 203.0.113.8, packets_per_second: 1}")
	offer("203.0.113.8:9", true, 6) // although it has a bucket at the old rate
	offer("203.0.113.7:9", true, 5)
	amend(3, "targets: [203.0.113.0/24, '*.example.com']")
	offer("203.0.113.7:9", false, 0)
	offer("203.0.113.8:9", false, 0)
}

func TestTheByteTotalIsSharedAndNeverRefilledByAccident(t *testing.T) {
	r := newRig(t)
	target := r.Host(t, "target", "203.0.113.7")
	target.ListenUDP(t, ":9")
	seen := target.Capture(t)
	rev := revision(t, 1, twoHosts+"\nlimits:\n  total_egress: 1MiB")
	rev.Caps.RemainingBytes = new(int64(1050))
	a, b := r.start(rev), r.start(rev)
	p := to("203.0.113.7:9", unix.IPPROTO_UDP)
	p.payload = make([]byte, 100-28)
	offer := func(v *vm, packets, arrive int) {
		t.Helper()
		for range packets {
			v.send(p.bytes())
		}
		if got := len(seen.Take(t)); got != arrive {
			t.Fatalf("%d of %d packets arrived, want %d", got, packets, arrive)
		}
	}
	offer(a, 6, 6)
	rev.Caps.RemainingBytes, rev.Caps.PacketsPerSecond = new(int64(950)), 1000 // stale, and with another cap
	must(t, b.Apply(rev))
	offer(b, 10, 4)
	eventually(t, "both networks say that it has run out", func() bool { return a.saw(egress.BytesSpent) && b.saw(egress.BytesSpent) })
	if f := b.flow("203.0.113.7:9", egress.Throttled); f.Code != "total_egress" || f.Line != 5 {
		t.Errorf("recorded as %+v", f)
	}

	old := rev
	rev.Caps.Allotment = 1
	must(t, a.Apply(rev))
	offer(a, 2, 2)
	rev.Caps.RemainingBytes = new(int64(350))
	must(t, a.Apply(rev))
	must(t, b.Apply(old))
	offer(b, 10, 3)
	rev.Number, rev.Caps.RemainingBytes = 2, new(int64(0))
	must(t, a.Apply(rev))
	offer(a, 1, 0)
	rev.Number, rev.Caps.RemainingBytes = 3, nil
	must(t, a.Apply(rev))
	offer(a, 20, 20)
}

func TestOffloadedPacketsCountAsTheWireCarriesThem(t *testing.T) {
	r := newRig(t)
	target := r.Host(t, "target", "203.0.113.7")
	target.Echo(t, ":7")
	seen := target.Capture(t)
	v := r.start(revision(t, 1, twoHosts))
	must(t, echo(v.reach("203.0.113.7:7"), 4<<20))
	v.pause()
	must(t, v.Shut())
	var recorded, arrived egress.Count
	for _, f := range v.whole().Flows {
		if f.Verdict == egress.Allowed {
			recorded.Packets, recorded.Bytes = recorded.Packets+f.Sent.Packets, recorded.Bytes+f.Sent.Bytes
		}
	}
	for _, p := range seen.Take(t) {
		arrived.Packets, arrived.Bytes = arrived.Packets+1, arrived.Bytes+uint64(p.Length)
	}
	if recorded != arrived || arrived.Packets < 4<<20/1500 {
		t.Errorf("%+v recorded, and %+v arrived", recorded, arrived)
	}
}
