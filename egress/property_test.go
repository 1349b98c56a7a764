//go:build linux

package egress_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"engage/egress"
	"engage/scope"
	"engage/test/lab"
)

// A draw makes a random scope, and probes that favour its edges. Every address
// is in one of two small ranges, so that entries overlap often.
type draw struct {
	*rand.Rand
	addrs []netip.Addr
	ports []uint16
}

func (d *draw) addr(v6 bool) netip.Addr {
	n := d.IntN(1024)
	if v6 {
		return netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 0, 5, 7: byte(n >> 8), 15: byte(n)})
	}
	return netip.AddrFrom4([4]byte{10, 7, byte(n >> 8), byte(n)})
}

func (d *draw) host() string {
	v6 := d.IntN(2) == 0
	first, last := d.addr(v6), d.addr(v6)
	if last.Less(first) {
		first, last = last, first
	}
	text := first.String() + "-" + last.String()
	switch d.IntN(3) {
	case 0:
		last, text = first, first.String()
	case 1:
		p, _ := first.Prefix(first.BitLen() - 1 - d.IntN(8))
		first, last, text = p.Addr(), netipx.PrefixLastIP(p), p.String()
	}
	d.addrs = append(d.addrs, first.Prev(), first, last, last.Next())
	return text
}

func (d *draw) port() uint16 {
	return []uint16{1, 255, 256, 65535, uint16(1 + d.IntN(65535)), uint16(1 + d.IntN(65535))}[d.IntN(6)]
}

func (d *draw) entry() string {
	var ports []string
	for range d.IntN(4) {
		from, until := d.port(), d.port()
		if d.IntN(2) == 0 {
			until = from
		}
		from, until = min(from, until), max(from, until)
		d.ports = append(d.ports, from-1, from, until, until+1)
		ports = append(ports, []string{"icmp", fmt.Sprintf("%d-%d", from, until), fmt.Sprintf("udp/%d-%d", from, until)}[d.IntN(3)])
	}
	if ports == nil {
		return fmt.Sprintf("- '%s'\n", d.host())
	}
	return fmt.Sprintf("- {host: '%s', ports: [%s]}\n", d.host(), strings.Join(ports, ", "))
}

func (d *draw) scope() string {
	d.addrs, d.ports = nil, []uint16{0, 65535}
	text := "targets:\n"
	for range 1 + d.IntN(12) {
		text += d.entry()
	}
	text += "exclude:\n"
	for range 1 + d.IntN(4) {
		text += d.entry()
	}
	return text
}

func (d *draw) probe() (probe, scope.Dest) {
	dest := scope.Dest{Addr: d.addrs[d.IntN(len(d.addrs))], Port: d.ports[d.IntN(len(d.ports))]}
	if d.IntN(5) == 0 {
		dest.Addr = d.addr(d.IntN(2) == 0)
	}
	if d.IntN(5) == 0 {
		dest.Port = d.port()
	}
	i := d.IntN(5) / 2
	dest.Proto = []scope.Proto{scope.TCP, scope.UDP, scope.ICMP}[i]
	return to(netip.AddrPortFrom(dest.Addr, dest.Port).String(), []uint8{unix.IPPROTO_TCP, unix.IPPROTO_UDP, unix.IPPROTO_ICMP}[i]), dest
}

// A trial sends probes under one scope after another, to a host that owns every address they aim at.
type trial struct {
	*vm
	draw
	seen            *lab.Capture
	number          int
	allowed, denied int
}

func newTrial(t *testing.T, seed uint64) *trial {
	r := newRig(t)
	target := r.Host(t, "target", "10.6.0.0/15", "2001:db8:4::/47")
	// Without answers the connections of one round are forgotten soon, and none is reset under a later probe.
	target.Run(t, "nft", "add table inet mute; add chain inet mute in { type filter hook input priority 0; policy drop; }")
	v := r.start(revision(t, 0, "targets: [10.7.0.1]"))
	return &trial{vm: v, draw: draw{Rand: rand.New(rand.NewPCG(seed, 0))}, seen: target.Capture(t)}
}

// round returns the probes on which the capture and Decide disagree.
func (tr *trial) round(probes int, tamper func()) (text string, wrong []string) {
	tr.number++
	text = tr.scope()
	rev := revision(tr.t, tr.number, text)
	// A new engagement now and then begins with an empty connection table.
	rev.Engagement = fmt.Sprint(tr.number / 20)
	must(tr.t, tr.Apply(rev))
	must(tr.t, tr.authorize())
	tamper()
	want := map[scope.Dest]int{}
	for i := range probes {
		p, dest := tr.probe()
		if dest.Proto == scope.ICMP {
			dest.Port = 0
		}
		if rev.Scope.Decide(dest).Allowed {
			want[dest]++
			tr.allowed++
		} else {
			tr.denied++
		}
		tr.send(p.port(uint16(2000 + i)).bytes())
	}
	must(tr.t, tr.Flush()) // by then the kernel has passed on all that it will
	for _, p := range tr.seen.Take(tr.t) {
		proto := map[uint8]scope.Proto{unix.IPPROTO_TCP: scope.TCP, unix.IPPROTO_UDP: scope.UDP, unix.IPPROTO_ICMP: scope.ICMP, unix.IPPROTO_ICMPV6: scope.ICMP}
		want[scope.Dest{Addr: p.Dst, Proto: proto[p.Protocol], Port: p.DstPort}]--
	}
	for dest, missing := range want {
		if missing != 0 {
			wrong = append(wrong, fmt.Sprintf("%s (%s): %+d packets", dest, rev.Scope.Decide(dest), -missing))
		}
	}
	return text, wrong
}

func TestRealPacketsAgreeWithDecide(t *testing.T) {
	rounds, probes := 30, 500
	if lab.Long() {
		rounds, probes = 500, 2000
	}
	tr := newTrial(t, 1)
	for range rounds {
		if text, wrong := tr.round(probes, func() {}); len(wrong) > 0 {
			t.Fatalf("round %d: %d destinations disagree, such as %s, under\n%s", tr.number, len(wrong), wrong[0], text)
		}
	}
	if c := tr.whole().Counters; c.Allowed.Packets != uint64(tr.allowed) || c.Blocked.Packets != uint64(tr.denied) || tr.allowed < tr.denied/10 {
		t.Errorf("%d allowed and %d denied probes were counted as %+v", tr.allowed, tr.denied, c)
	}
	t.Logf("%d probes arrived and %d did not", tr.allowed, tr.denied)
}

func TestABrokenRuleFailsTheProperty(t *testing.T) {
	tr := newTrial(t, 2)
	for name, rule := range map[string]string{
		"ports are ignored":   "ip daddr 10.7.0.0/22 udp dport 65535 goto leave",
		"IPv6 is not checked": "meta nfproto ipv6 meta l4proto tcp goto leave",
		"too much is refused": "th dport 256 drop",
	} {
		caught := false
		for i := 0; i < 20 && !caught; i++ {
			_, wrong := tr.round(500, func() { inside(t, tr.Namespace(), "nft", "insert rule inet guard from_guest "+rule) })
			caught = len(wrong) > 0
		}
		if !caught {
			t.Errorf("%s, and the property still held", name)
		}
		// The next revision finds the rule and puts it right.
		if _, wrong := tr.round(500, func() {}); len(wrong) > 0 {
			t.Errorf("after %s: %v", name, wrong)
		}
	}
}

func TestAHundredThousandEntries(t *testing.T) {
	r := newRig(t)
	seen := r.Host(t, "target", "10.0.0.0/12").Capture(t)
	nth := func(i int) netip.Addr { return netip.AddrFrom4([4]byte{10, byte(i >> 15), byte(i >> 7), byte(i << 1)}) }
	var text strings.Builder
	const entries = 100_000
	for i := range entries {
		fmt.Fprintf(&text, "- {host: %s, ports: [%d]}\n", nth(i), 1+i%1000)
	}
	rev := revision(t, 1, "targets:\n"+text.String())
	began := time.Now()
	v := r.start(rev)
	t.Logf("installed and read back in %s", time.Since(began))
	for i := entries - 1; i >= 0; i -= 333 {
		port := uint16(1 + i%1000)
		for _, aim := range []netip.AddrPort{netip.AddrPortFrom(nth(i), port), netip.AddrPortFrom(nth(i), port+1), netip.AddrPortFrom(nth(i).Next(), port)} {
			v.send(to(aim.String(), unix.IPPROTO_TCP).bytes())
		}
		if got := seen.Take(t); len(got) != 1 || got[0].Dst != nth(i) || got[0].DstPort != port {
			t.Fatalf("of three probes around entry %d, these arrived: %v", i, got)
		}
	}
}

func TestManySingleAddressesOpenOnlyThemselves(t *testing.T) {
	r := newRig(t)
	seen := r.Host(t, "target", "10.0.0.0/16", "2001:db8::/64").Capture(t)
	body := "uplink: host\ntargets:\n- 10.0.200.0/30\n"
	for i := range 1500 {
		body += fmt.Sprintf("- {host: 10.0.%d.%d, ports: [%d]}\n- 2001:db8::%x\n", i>>7, i&127*2, 80+i%3, 2*i)
	}
	rev := revision(t, 1, body)
	if !strings.Contains(egress.Render(rev.Scope), "targets_lone6") {
		t.Fatal("these are too few to get a set of their own")
	}
	v := r.start(rev)
	for address, want := range map[string]bool{
		"10.0.0.2:81": true, "10.0.0.2:80": false, "10.0.0.3:81": false, "10.0.11.182:82": true, "10.0.11.184:80": false,
		"10.0.200.3:9": true, "10.0.200.4:9": false, "[2001:db8::2]:9": true, "[2001:db8::3]:9": false,
	} {
		if got := v.arrives(seen, address); got != want {
			t.Errorf("a packet to %s arrived: %t", address, got)
		}
	}
	if f := v.flow("10.0.0.2:81", egress.Allowed); f.Received.Packets == 0 {
		t.Errorf("the answer did not come in: %+v", f)
	}
}

func TestRenderIsWhatTheKernelHolds(t *testing.T) {
	r := newRig(t)
	r.Host(t, "target", "203.0.113.7").DefaultRoute(t) // or the rules would also say where there is no route
	d := draw{Rand: rand.New(rand.NewPCG(3, 0))}
	rev := revision(t, 1, strings.Replace(d.scope(), "targets:\n", "targets:\n- {host: 203.0.113.0/28, packets_per_second: 20}\n- {host: '2001:db8::7', critical: true}\n", 1)+
		"limits: {packets_per_second: 2000, bandwidth: 10Mbit, total_egress: 5GiB, per_target: {packets_per_second: 200}}")
	rev.Caps = egress.CapsOf(rev.Scope.Limits)
	v := r.create()
	must(t, v.Apply(rev))
	hubs, err := filepath.Glob(filepath.Join(r.dir, "hubs", "*", "ns"))
	must(t, err)
	installed := inside(t, v.Namespace(), "nft", "list", "ruleset") + inside(t, hubs[0], "nft", "list", "ruleset")

	file := filepath.Join(t.TempDir(), "rules.nft")
	must(t, os.WriteFile(file, []byte(egress.Render(rev.Scope)), 0o600))
	loaded := lab.NewNamespace(t).Run(t, "sh", "-c", "nft -f $0 && nft list ruleset", file)

	// A seat is drawn at random, and nft lists things in the order of their making.
	seat := regexp.MustCompile(`vm\d+|group \d+|250\.[\d.]+|fd65:6e67:6167:\w+::\w+`)
	blocks := func(text string) []string {
		list := regexp.MustCompile(`(?s)\n\t\w.*?\n\t}`).FindAllString(seat.ReplaceAllString(text, "SEAT"), -1)
		slices.Sort(list)
		return list
	}
	if diff := cmp.Diff(blocks(loaded), blocks(installed)); diff != "" || len(blocks(loaded)) < 40 {
		t.Errorf("-rendered +installed:\n%s", diff)
	}
}
