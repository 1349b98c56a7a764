package pacing

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"engage/egress"
	"engage/scope"
)

func parse(t *testing.T, body string) *scope.Scope {
	t.Helper()
	s, err := scope.Parse([]byte("name: test\nauthorization: {reference: SOW-1}\n" + body))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestNoLaneIsFasterThanTheCapOfAnAddress(t *testing.T) {
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		body := fmt.Sprintf("limits: {packets_per_second: %d}\ntargets:\n- 10.0.0.0/22\n", 1+r.IntN(20_000))
		for range r.IntN(1 + int(seed*seed)) {
			third, first := r.IntN(4), r.IntN(200)
			body += fmt.Sprintf("- {host: 10.0.%d.%d-%d, packets_per_second: %d}\n", third, first, first+r.IntN(2)*r.IntN(50), 1+r.IntN(900))
		}
		s := parse(t, body)
		lanes := NewLanes(s, s.OwnCaps())
		if len(lanes) > maxOwnLanes+maxSpread {
			t.Errorf("seed %d: %d lanes", seed, len(lanes))
		}
		for addr := netip.MustParseAddr("10.0.0.0"); addr.As4()[2] < 4; addr = addr.Next() {
			rate := s.Limits.PacketsPerSecond
			if l, ok := lanes.of(addr); ok {
				rate = l.cap
			}
			if most, _ := s.CapAt(addr); rate > most {
				t.Fatalf("seed %d: %s may have %d, and is sent %d", seed, addr, most, rate)
			}
		}
	}
}

func TestEachOfAFewHostsHasOneLane(t *testing.T) {
	s := parse(t, "targets: [10.0.1.1, 10.0.2.1, {host: 10.0.2.1, packets_per_second: 90}, '2001:db8::/127']")
	named := s.OwnCaps()
	named[0].PacketsPerSecond = 20
	var got []string
	for _, l := range NewLanes(s, named, s.OwnCaps()) {
		got = append(got, fmt.Sprint(l.Addr, " ", l.cap))
	}
	if want := []string{"10.0.2.1 20", "10.0.1.1 300", "2001:db8:: 300", "2001:db8::1 300"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACapIsDividedAmongThoseWhoUseIt(t *testing.T) {
	const fragile, neighbour, starting, idle = "192.0.2.7", "192.0.2.23", "starting", "idle"
	s := parse(t, "targets: [192.0.2.0/24, {host: "+fragile+", packets_per_second: 20}]")
	now := time.Now()
	use := func(what string) Use {
		var sender Sender
		sender.SetLanes(NewLanes(s, s.OwnCaps()))
		sender.Starting(now.Add(-time.Second))
		if addr, err := netip.ParseAddr(what); err == nil {
			flow := egress.Flow{Origin: egress.FromGuest, Target: netip.AddrPortFrom(addr, 9), First: now}
			flow.Verdict = egress.Allowed
			sender.Sent([]egress.Flow{flow}, now)
		}
		return sender.Use(what != idle, now)
	}
	eight := slices.Repeat([]string{fragile}, 8)
	for _, c := range []struct {
		own, to string
		others  []string
		share   float64
		want    float64
	}{
		{fragile, fragile, nil, 1, 19},
		{fragile, fragile, nil, 0.5, 9.5},
		{fragile, fragile, []string{idle, idle, idle}, 1, 19},
		{fragile, fragile, []string{neighbour, neighbour}, 1, 19},
		{fragile, fragile, []string{starting}, 1, 9.5},
		{starting, fragile, []string{fragile}, 1, 9.5},
		{fragile, fragile, append([]string{neighbour}, eight[1:]...), 1, 19.0 / 8},
		{neighbour, neighbour, eight, 1, 285},
		{neighbour, fragile, []string{fragile}, 1, 9.5},
	} {
		var others []Use
		for _, what := range c.others {
			if u := use(what); u.Any() {
				others = append(others, u)
			}
		}
		caps := egress.CapsOf(s.Limits)
		caps.TargetShare = c.share
		p := use(c.own).Pace(caps, others)
		got := float64(p.Packets)
		for _, l := range p.Lanes {
			if l.Contains(netip.MustParseAddr(c.to)) {
				got = min(got, l.Packets)
				break
			}
		}
		if math.Abs(got-c.want) > 0.001 {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestFairPartsAddUpToTheWhole(t *testing.T) {
	for _, needs := range [][]float64{{5}, {5, 10}, {5, math.Inf(1), 70}, {40, 40, 40}, {math.Inf(1), 1, 1}} {
		sum := 0.0
		for i := range needs {
			sum += fairPart(100, slices.Concat(needs[i:], needs[:i]))
		}
		if math.Abs(sum-100) > 0.001 {
			t.Errorf("%v get %v of 100", needs, sum)
		}
	}
}
